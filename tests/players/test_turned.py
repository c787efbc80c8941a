"""`turned:K:AGENT`, and the last moves that an agent sees."""

import shlex
import sys

import numpy as np
import pytest

from support import FIXTURES, first_legal, random_game
from uttt_agents import Turned, evaluate, make_agent
from uttt_env import (
    Agent,
    Batch,
    Game,
    Games,
    OptionError,
    UltimateTicTacToeVectorEnv,
    transform_actions,
    transform_masks,
)
from uttt_env.engine.symmetries import turned_states
from uttt_env.players.wrapper import Wrapper
from uttt_env.symmetry import INVERSE

pytestmark = pytest.mark.kernels
each_symmetry = pytest.mark.parametrize("k", range(8))


def twins(k, rules="standard"):
    """Each unfinished position of some games, with the same game played under symmetry k."""
    for seed in range(4):
        moves = random_game(seed, rules).moves
        turned = transform_actions(moves, k).tolist()
        for count in range(len(moves)):
            yield Game(rules, "X").after(moves[:count]), Game(rules, "X").after(turned[:count])


@each_symmetry
@pytest.mark.parametrize("rules", ["standard", "super"])
def test_a_turned_row_is_that_of_the_turned_game(k, rules):
    states, expected = (
        np.stack([g.state for g in side]) for side in zip(*twins(k, rules), strict=True)
    )
    assert np.array_equal(turned_states(states, k), expected)


@each_symmetry
@pytest.mark.parametrize("name", ["cpu", "line-builder", "mcts:5", first_legal])
def test_a_turned_agent_plays_its_inner_agents_move_of_the_turned_game(k, name):
    agent, turned = make_agent(name), Turned(name, k)
    for game, twin in twins(k):
        assert transform_actions(turned.choose(game), k) == agent.choose(twin)


@each_symmetry
def test_a_turned_agents_opinion_is_turned_back(k):
    game, twin = list(twins(k))[30]
    actions, said = make_agent(f"turned:{k}:mcts:50").act_with_opinion(Batch.of(game))
    expected = make_agent("mcts:50").opinion(Batch.of(twin))
    assert np.allclose(said.probabilities, transform_masks(expected.probabilities, INVERSE[k]))
    assert (said.values, actions) == (expected.values, said.probabilities.argmax())
    alone = Turned("mcts:50", k).opinion(Batch.of(game))
    assert np.array_equal(alone.probabilities, said.probabilities)


def observations_against(opponent):
    envs = UltimateTicTacToeVectorEnv(16, opponent=opponent, agent="O")
    info = envs.reset(seed=0)[1]
    rng, seen = np.random.default_rng(0), []
    for _ in range(60):
        actions = (info["action_mask"] * (1 + rng.random((16, 81)))).argmax(axis=1)
        observations, *_, info = envs.step(actions)
        seen.append(observations.copy())
    return np.stack(seen)


@each_symmetry
@pytest.mark.parametrize("name", ["cpu", "line-builder"])
def test_the_compiled_step_plays_the_same_moves_by_itself(k, name, monkeypatch):
    expected = observations_against(Wrapper(Turned(name, k)))
    monkeypatch.setattr(Turned, "act", None)
    assert np.array_equal(observations_against(f"turned:{k}:{name}"), expected)


def test_two_turns_combine():
    twice, once = (
        observations_against("turned:1:turned:1:cpu"),
        observations_against("turned:2:cpu"),
    )
    assert np.array_equal(twice, once)


@pytest.mark.parametrize("answer", [81, -5, 200])
def test_an_answer_that_is_no_cell_stays_illegal(answer):
    result = evaluate(Turned(lambda *_: answer, 1), "random", games=2)
    assert [each["reason"] for each in result.forfeits] == [f"illegal move {answer}"] * 2


def test_an_outside_bot_is_turned_too():
    bot = "exec:" + shlex.join([sys.executable, str(FIXTURES / "bot.py"), "none"])
    outside, inside = [], []
    evaluate("random", f"turned:5:{bot}", games=2, on_game=outside.append)
    evaluate("random", Turned(first_legal, 5), 2, 0, 0, "codingame", on_game=inside.append)
    assert [game.moves for game in outside] == [game.moves for game in inside]


def test_a_forfeit_leaves_the_other_games_their_turned_moves(tmp_path):
    (tmp_path / "shy.py").write_text(
        "def play(planes, mask):\n"
        "    assert planes[:2].sum() != 5\n"  # which only O meets
        "    return int(mask.argmax())\n"
    )
    (tmp_path / "bold.py").write_text("play = lambda planes, mask: int(mask.argmax())\n")
    result = evaluate("turned:3:isolated:shy.py:play", "random", games=6)
    assert [each["game"] for each in result.forfeits] == [1, 3, 5]
    assert result.by_seat["X"] == evaluate("turned:3:bold.py:play", "random", 6).by_seat["X"]


@pytest.mark.parametrize(
    "name",
    ["turned:8:cpu", "turned:-1:cpu", "turned:1.5:cpu", "turned:cpu", "turned:3", "turned:3:"],
)
def test_a_bad_name_is_explained(name):
    with pytest.raises(OptionError, match="turned takes a symmetry from 0 to 7 and an agent"):
        make_agent(name)


@pytest.mark.parametrize("symmetry", [8, -1, 1.0, True])
def test_a_bad_symmetry_is_explained(symmetry):
    with pytest.raises(OptionError, match="from 0 to 7"):
        Turned("cpu", symmetry)


def test_a_batch_has_the_last_moves():
    assert Batch.of(Game()).last_moves.tolist() == [-1]
    assert Batch.of(Game().after([40, 30])).last_moves.tolist() == [30]
    assert Batch.of(Game.from_position(Game().after([40]).position())).last_moves.tolist() == [-1]
    games = Games(3, seed=0)
    games.play([0, 40, 80])
    assert Batch.of(games).last_moves.tolist() == [0, 40, 80]


def test_a_turned_agent_sees_the_turned_last_move():
    class Listening(Agent):
        def act(self, batch):
            self.heard = batch.last_moves.tolist()
            return batch.observe()[1].argmax(axis=1)

    Turned(agent := Listening(), 4).choose(Game().after([0]))
    assert agent.heard == [8]
