"""The searches' speed and strength beside OpenSpiel's MCTS, on one core."""

import time
from typing import Any

from benchmarks import openspiel
from benchmarks.timing import compare
from uttt_agents import Champion, Evaluation, Mcts, TimedChampion
from uttt_agents.evaluation.matches.match import Match
from uttt_env import Agent, Game

SIMULATIONS = 20_000


def simulations() -> dict[str, float]:
    def ours(agent: Agent) -> float:
        started = time.perf_counter()
        agent.choose(Game())
        return SIMULATIONS / (time.perf_counter() - started)

    def theirs() -> float:
        state = openspiel.GAME.new_initial_state()
        bot, started = openspiel.new_bot(SIMULATIONS), time.perf_counter()
        bot.step(state)
        return SIMULATIONS / (time.perf_counter() - started)

    mcts, champion = Mcts(SIMULATIONS, threads=1), Champion(SIMULATIONS, threads=1)
    rates = {"OpenSpiel": theirs, "mcts": lambda: ours(mcts), "champion": lambda: ours(champion)}
    return compare("simulations/s", rates)


def mcts_match() -> dict[str, Any]:
    return _match(Mcts(1000, threads=1), simulations=1000, games=400)


def champion_match() -> dict[str, Any]:
    return _match(Champion(threads=1), simulations=10_000, games=200)


def _match(agent: Agent, simulations: int, games: int) -> dict[str, Any]:
    peer = openspiel.OpenSpielMcts(simulations)
    match = Match.between(agent, peer, "standard")
    agent.choose(Game())  # loads its kernels
    result = Evaluation.of(match, list(match.play(range(games), peer.follow)))
    keys = "agent", "opponent", "wins", "draws", "losses", "score", "interval", "distinct_games"
    times = {f"{side}, ms a move": 1000 * s for side, s in result.seconds_per_move.items()}
    return {key: getattr(result, key) for key in keys} | times


def latency(games: int = 6) -> dict[str, float]:
    """The slowest answer of `champion:90ms` in whole games against `champion`."""
    timed, opponent, times = TimedChampion(90), Champion(threads=1), []
    for number in range(games):
        game = Game("codingame").after([13 * number])
        timed.prepare(game.rules)
        while not game.result:
            on_the_clock = len(game.moves) % 2 == number % 2
            started = time.perf_counter()
            game.play((timed if on_the_clock else opponent).choose(game))
            times += [1000 * (time.perf_counter() - started)] * on_the_clock
    return {"moves": len(times), "slowest, ms": max(times)}
