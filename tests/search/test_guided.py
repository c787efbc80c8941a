"""`Search`, with guides whose opinions are known."""

import copy
import pickle
import re
import tracemalloc
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from support import ENV_ID, FIXTURES, endgame, random_game
from uttt_agents import Search, evaluate, exam_positions, make_agent, solve
from uttt_agents.search import forest
from uttt_agents.search.guided import MOST_SIMULATIONS
from uttt_env import (
    PRESETS,
    Agent,
    AgentError,
    Batch,
    Game,
    GameOverError,
    Games,
    Opinion,
    UtttWarning,
)

pytestmark = pytest.mark.kernels


class Ignorant(Agent):
    """Likes all cells alike, legal or not, and notes the size of each batch."""

    def __init__(self, value=0.0):
        self.value, self.batches = value, []

    def act(self, batch):
        raise NotImplementedError

    def opinion(self, batch):
        self.batches.append(len(batch))
        values = None if self.value is None else np.full(len(batch), self.value)
        return Opinion(np.ones((len(batch), 81)), values)


class Misled(Ignorant):
    """Prefers the first cells, but values a position by who has the very centre."""

    def opinion(self, batch):
        planes = batch.observe()[0]
        values = 0.5 * (planes[:, 0, 4, 4] - planes[:, 1, 4, 4])
        return Opinion(np.tile(np.linspace(2, 1, 81), (len(batch), 1)), values)


def middle_games(count, seed=0):
    return Games(count, random_opening=12, seed=seed)


@pytest.mark.parametrize("rules", PRESETS)
@pytest.mark.parametrize("explore", [False, True])
def test_a_guide_that_knows_nothing_finds_the_solvers_moves(rules, explore):
    games = [endgame(seed, rules, 4 + seed % 6) for seed in range(60)]
    found = Search(Ignorant(), 5000).run(Games.of(games, seed=0), explore)
    for game, action, policy, value in zip(games, *found, strict=True):
        values = {move: -solve(game.after([move])) for move in game.legal_moves()}
        best = [move for move in values if values[move] == max(values.values())]
        assert (action in best, policy[best].sum()) == (True, pytest.approx(1))
        assert value == pytest.approx(max(values.values()))


def test_a_last_move_that_loses_counts_as_a_loss():
    ended = (random_game(seed, "codingame") for seed in range(150))
    games = [game for game in ended if game.result == game.to_move]
    assert len(games) >= 5
    for plies_left in 1, 2:
        before = [game.history()[-1 - plies_left] for game in games]
        values = Search(Ignorant(), 200).run(Games.of(before)).values
        assert values.tolist() == pytest.approx([solve(game) for game in before])
        assert (-1) ** plies_left in values


def test_values_outweigh_priors_and_have_the_movers_sign():
    game = Game().after([31, 13])
    actions, policies, values = Search(Misled(), 32).run(game)
    assert (actions.tolist(), policies[0, 40] > 0.99) == ([40], True)
    assert values[0] == pytest.approx(0.5, abs=0.1)


def test_the_policy_is_the_guides_where_the_search_learns_nothing():
    class Flat(Misled):
        def opinion(self, batch):
            return Opinion(super().opinion(batch).probabilities ** 8, np.zeros(len(batch)))

    games = Games.of([Game().after([40])] * 3000, seed=0)
    prior = Flat().opinion(Batch.of(games)).probabilities[0] * games.observe()[1][0]
    found = Search(Flat(), 4).run(games, explore=True)
    assert found.policies[0] == pytest.approx(prior / prior.sum(), abs=1e-6)
    assert np.bincount(found.actions, minlength=81) / 3000 == pytest.approx(
        found.policies[0], abs=0.03
    )
    assert set(Search(Flat(), 4).run(games).actions) == {prior.argmax()}


def test_more_simulations_answer_more_of_the_exam():
    questions = exam_positions()[::5]
    games = Games.of([game for game, _ in questions], seed=0)

    def accuracy(simulations):
        pairs = zip(Search("champion:1", simulations).run(games).actions, questions, strict=True)
        return np.mean([values[move] == max(values.values()) for move, (_, values) in pairs])

    assert accuracy(1) + 0.02 < accuracy(32) < accuracy(512) - 0.02


def test_the_search_beats_its_guide():
    assert evaluate("search:32:champion:1", "champion:1", 200).interval[0] > 0.7


def test_randomness_follows_the_seed_and_not_the_batch(monkeypatch):
    def found(seed, rows=slice(None)):
        games = middle_games(40)
        streams = Games(40, seed=seed).draw_streams()
        batch = Batch(games.rules, games.states[rows], streams[rows])
        return Search("mcts:2", 100).run(batch, explore=True)

    whole = found(1)
    assert (found(2).actions != whole.actions).any()
    np.testing.assert_equal(found(1, slice(7, 8)), [column[7:8] for column in whole])
    monkeypatch.setattr(forest, "_MOST_GAMES", 3)
    np.testing.assert_equal(found(1), whole)


@pytest.mark.parametrize(("count", "simulations", "most_calls"), [(100, 32, 16), (1, 800, 110)])
def test_leaves_reach_the_guide_together_and_within_the_budget(count, simulations, most_calls):
    search = Search(guide := Ignorant(), simulations)
    search.act(Batch.of(middle_games(count)))
    assert len(guide.batches) <= most_calls
    assert sum(guide.batches) == count * (1 + simulations)


@pytest.mark.parametrize(("count", "simulations"), [(5000, 40), (3, MOST_SIMULATIONS)])
def test_memory_keeps_to_its_limit(count, simulations):
    search, batch = Search(guide := Ignorant(), simulations), Batch.of(Games(count))
    search.prepare(batch.rules)
    tracemalloc.start()
    search.act(batch)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (peak < 160e6, max(guide.batches) <= 2048) == (True, True)


def test_a_guide_without_values_gets_rollouts_and_says_so():
    result = evaluate(Search(Ignorant(None), 64), "random", 100)
    assert result.interval[0] > 0.75
    assert ["random rollouts" in warning for warning in result.warnings] == [True]
    with pytest.warns(UtttWarning, match="random rollouts"):
        Search(Ignorant(None)).run(Game())


class Changed(Agent):
    """The champion's policy, with other values."""

    def __init__(self, change):
        self.champion, self.change = make_agent("champion:1"), change

    def act(self, batch):
        raise NotImplementedError

    def opinion(self, batch):
        probabilities, values = self.champion.opinion(batch)
        return Opinion(probabilities, self.change(values))


@pytest.mark.parametrize(
    ("change", "faults"),
    [
        (lambda values: 0.8 + values / 5, ["expect whichever side is to move to win"]),
        (lambda values: values / 5 - 0.8, ["expect whichever side is to move to lose"]),
        (lambda values: np.sin(1000 * values), ["say little about who is winning"]),
        (lambda values: -values, ["say little about who is winning", "just moved"]),
    ],
)
def test_rollouts_replace_misleading_values(change, faults):
    search = Search(guide := Changed(change), 8)
    ours, without = (
        evaluate(s, "mcts:10", 20) for s in (search, Search(Changed(lambda _: None), 8))
    )
    assert ours.by_seat == without.by_seat
    assert all(fault in warning for fault, warning in zip(faults, ours.warnings, strict=True))
    game = random_game(0, plies=20)
    assert search.choose(game) == Search(Changed(lambda _: None), 8).choose(game)
    guide.change = lambda values: values
    assert evaluate(search, games=2).warnings == []


def test_one_simulation_already_improves_the_policy():
    """The move that is tried gains or loses against the root's own value."""
    game = Game().after([31, 13])
    guide = Misled()
    guide.opinion = lambda batch: Opinion(
        np.tile(1 + (np.arange(81) == 40), (len(batch), 1)), Misled().opinion(batch).values
    )
    assert Search(guide, 1).run(game).policies[0, 40] > 0.99


def test_values_beyond_one_are_clipped_with_a_warning():
    with pytest.warns(UtttWarning, match="outside -1 to 1"):
        assert abs(Search(Ignorant(7.0)).run(middle_games(5)).values).max() <= 1
    search = Search(guide := Ignorant(1.0))
    search.run(Game())
    guide.value = -1.1
    with pytest.warns(UtttWarning, match="outside -1 to 1"):
        search.run(Game())


def test_the_caveat_reaches_a_report_through_other_wrappers(uttt):
    source = """
import numpy as np, uttt_env
class Guide(uttt_env.Agent):
    def act(self, batch): ...
    def opinion(self, batch): return uttt_env.Opinion(np.ones((len(batch), 81)))
"""
    Path("guide.py").write_text(source)
    name = "noisy:0.1:isolated:search:4:guide.py:Guide"
    assert "random rollouts" in uttt("tournament", name, "cpu", "--games", 2).err


@pytest.mark.parametrize(
    "opinion",
    [
        lambda n: Opinion(np.zeros((n, 81)), np.zeros(n)),
        lambda n: Opinion(np.full((n, 81), np.nan), np.zeros(n)),
        lambda n: Opinion(np.full((n, 81), np.inf), np.zeros(n)),
        lambda n: Opinion(np.tile([3.0, 3.0, -1.0], (n, 27)), np.zeros(n)),
        lambda n: Opinion(np.ones((n, 81)), np.full(n, np.nan)),
        lambda n: Opinion(np.ones((n, 80)), np.zeros(n)),
    ],
)
def test_a_malformed_opinion_is_refused_by_name(opinion):
    guide = Ignorant()
    guide.opinion = lambda batch: opinion(len(batch))
    with pytest.raises(AgentError, match="agent 'Ignorant'"):
        Search(guide).run(Game())


def test_no_games_and_finished_games():
    assert [column.shape for column in Search(Ignorant()).run(Games(0))] == [(0,), (0, 81), (0,)]
    with pytest.raises(GameOverError, match="game 1 is over"):
        Search(Ignorant()).run(Games.of([Game(), random_game(0)]))


def test_every_command_takes_a_search(uttt):
    name, two = "search:4:champion:1", ("--games", 2)
    commands = [
        ("eval", f"sample:{name}", "--rules", "super", *two),
        ("eval", f"search:2:legal:{name}", *two),
        ("exam", name),
        ("compare", name, "cpu", *two),
        ("rate", name, *two),
        ("tournament", name, "cpu", *two),
        ("analyze", Game().position(), "--agent", name, "--seconds", 0),
    ]
    assert [uttt(*command).status for command in commands] == [0] * len(commands)
    assert "X to move" in uttt("play", "--opponent", name, keys="2 2 2 2").out
    first_turn = "-1 -1\n81\n" + "".join(f"{cell // 9} {cell % 9}\n" for cell in range(81))
    assert re.fullmatch(r"\d \d\n", uttt("engine", name, keys=first_turn).out)


def test_a_search_is_an_opponent_that_can_be_copied():
    envs = gymnasium.make_vec(ENV_ID, 4, opponent="search:8:champion:1", agent="O")
    assert envs.reset(seed=0)[0][:, 1].sum() == 4
    search, game = make_agent("search:8:champion:1"), random_game(0, plies=9)
    twins = copy.deepcopy(search), pickle.loads(pickle.dumps(search))
    assert {twin.choose(game) for twin in twins} == {search.choose(game)}


@pytest.mark.filterwarnings("ignore::uttt_env.UtttWarning")
@pytest.mark.parametrize(
    "guide", ["export-v1.onnx", "run-v1", "run-v2-finished", "valued.py:Valued"]
)
def test_every_kind_of_network_guides_a_search(guide):
    pytest.importorskip("sb3_contrib")
    assert evaluate(f"search:48:{FIXTURES / guide}", f"legal:{FIXTURES / guide}", 20).score > 0.5
