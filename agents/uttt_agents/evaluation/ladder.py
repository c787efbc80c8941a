"""The published ladder, and placing one agent on it."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uttt_agents.evaluation.evaluate import Evaluation, game_numbers, play_match, sample_of
from uttt_agents.evaluation.match import Match, PlayedGame, rules_for
from uttt_agents.evaluation.statistics import Rating, Sample, fit_elo
from uttt_env import checks
from uttt_env.errors import OptionError
from uttt_env.opponents import AgentLike, make_agent
from uttt_env.rules import Rules

_PROBES, _PROBE_GAMES = 3, 20
_NEAREST = 2
_RATED = ""  # the agent's name in the fit: no rung has it


@dataclass(frozen=True)
class Placement:
    agent: str
    rules: str
    elo: float
    interval: tuple[float, float]  # including the uncertainty of the rungs' own Elo
    match_interval: tuple[float, float]  # without it: for comparing agents on the same rungs
    matches: list[Evaluation]  # against the nearest rungs

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"matches": [match.to_json() for match in self.matches]}


def ladder(rules: Rules) -> dict[str, Rating]:
    """The rungs under a preset, best first. docs/ladder.md has the command that measured them."""
    ladders = json.loads(Path(__file__).with_name("ladder.json").read_text())
    if str(rules) not in ladders:
        raise OptionError(f"there are ladders for {', '.join(ladders)}, but none for {rules}")
    return {name: Rating.around(*rung) for name, rung in ladders[str(rules)].items()}


def rate(
    agent: AgentLike,
    games: int = 200,
    seed: int = 0,
    rules: str | Rules | None = None,
    observation: str = "planes",
    on_game: Callable[[PlayedGame], None] = lambda _game: None,
) -> Placement:
    """An agent's Elo on the ladder, from `games` games against each of the two nearest rungs."""
    player = make_agent(agent, observation)
    seed, rules = checks.integer("seed", seed, 0), rules_for([player], rules)
    rungs = ladder(rules)
    games = len(game_numbers(games))

    def play(rung: str, count: int, match_seed: int) -> tuple[Evaluation, Sample]:
        match = Match.between(player, make_agent(rung), rules, seed=match_seed)
        played = play_match(match, count, on_game)
        return Evaluation.of(match, played), sample_of(match, played)

    def fit(results: list[tuple[str, Sample]]) -> Rating:
        anchors = {rung: rungs[rung].elo for rung, _ in results}
        return fit_elo([(_RATED, rung, sample) for rung, sample in results], anchors)[_RATED]

    def nearest(elo: float) -> list[str]:
        return sorted(rungs, key=lambda rung: abs(rungs[rung].elo - elo))[:_NEAREST]

    # The probes only choose the rungs. Counting them too would bias the rating towards that choice.
    probes: list[tuple[str, Sample]] = []
    guess = max(rung.elo for rung in rungs.values()) / 2
    for probe in range(_PROBES):
        rung = nearest(guess)[0]
        probes.append((rung, play(rung, _PROBE_GAMES, seed + _NEAREST + probe)[1]))
        guess = fit(probes).elo
    matches = {rung: play(rung, games, seed + n) for n, rung in enumerate(nearest(guess))}
    rating = fit([(rung, sample) for rung, (_, sample) in matches.items()])
    rung_margin = sum(rungs[rung].margin for rung in matches) / _NEAREST
    overall = Rating.around(rating.elo, math.hypot(rating.margin, rung_margin))
    evaluations = [evaluation for evaluation, _ in matches.values()]
    return Placement(player.name, str(rules), *overall, rating.interval, evaluations)


def games_in_a_rating(games: int) -> int:
    return _PROBES * _PROBE_GAMES + _NEAREST * games
