import copy
import pickle

import numpy as np
import pytest

from naive import NaiveGame
from support import Counting, assert_same, random_game
from uttt_env import (
    PRESETS,
    Agent,
    Game,
    GameOverError,
    Games,
    IllegalMoveError,
    InvalidActionError,
    OptionError,
    UltimateTicTacToeEnv,
    UtttError,
    make_agent,
    sample_legal_actions,
)
from uttt_env.spaces import OBSERVATION_KINDS, pick

pytestmark = pytest.mark.kernels


def positions(games):
    return [game.position() for game in games]


@pytest.mark.parametrize("rules", PRESETS)
def test_games_agree_with_the_naive_rules(rules):
    games, rng, finished = Games(12, rules, seed=1), np.random.default_rng(0), 0
    naives = [NaiveGame(games.rules, "XO"[mover]) for mover in games.to_move]
    for _ in range(200):
        planes, masks = games.observe()
        assert planes.reshape(12, 6, 81).tolist() == [n.planes(n.to_move) for n in naives]
        assert ["XO"[mover] for mover in games.to_move] == [n.to_move for n in naives]
        actions = sample_legal_actions(masks, rng)
        rewards, ended = games.play(actions)
        for naive, action in zip(naives, actions, strict=True):
            naive.play(action)
        assert ended.tolist() == games.ended.tolist() == [bool(n.result) for n in naives]
        assert rewards.tolist() == [{n.waiting: 1, n.to_move: -1}.get(n.result, 0) for n in naives]
        assert games.results.tolist() == [{"X": 1, "O": -1}.get(n.result, 0) for n in naives]
        assert not games.observe()[1][ended].any()
        games.restart(ended)
        for index in np.flatnonzero(ended):
            naives[index], finished = NaiveGame(games.rules, games.game(index).first), finished + 1
    assert finished > 24


@pytest.mark.parametrize("kind", OBSERVATION_KINDS)
@pytest.mark.parametrize("dtype", [np.int8, np.float32, bool])
def test_observing_into_buffers(kind, dtype):
    games = Games(5, random_opening=30, seed=0)
    expected, masks = games.observe(kind)
    assert_same(pick(expected, 3), games.game(3).observe(kind)[0])

    def buffer(like):
        if isinstance(like, dict):
            return {key: buffer(part) for key, part in like.items()}
        return np.ones(like.shape, dtype)

    out = buffer(expected), buffer(masks)
    assert games.observe(kind, out=out) is out
    np.testing.assert_equal(out, (expected, masks))


def test_observing_into_tensors():
    torch = pytest.importorskip("torch")
    games, out = Games(3, random_opening=9), (torch.ones(3, 6, 9, 9), torch.ones(3, 81).bool())
    games.observe("box", out)
    np.testing.assert_equal([each.numpy() for each in out], games.observe("box"))


def test_copies_write_back_and_are_independent():
    games = Games(4, random_opening=2, seed=0)
    before, children = positions(games), games[[1, 1, 3]]
    children.play(sample_legal_actions(children.observe()[1], 0))
    assert positions(games) == before
    games[[0, 2]] = children[:2]
    assert positions(games) == [
        *positions(children)[:1],
        before[1],
        positions(children)[1],
        before[3],
    ]
    for twin in copy.copy(games), pickle.loads(pickle.dumps(games)):
        twin.restart(random_opening=0)
        assert len(set(positions(games))) == 4


def test_restarts_take_openings_and_positions():
    games, given = Games(3, seed=0), random_game(1, plies=20)
    games.restart([2, 0], random_opening=[5, 2])
    assert games.observe()[0][:, :2].sum(axis=(1, 2, 3)).tolist() == [2, 0, 5]
    games.restart(np.array([False, True, True]), positions=[given, Game().position()])
    assert positions(games)[1:] == [given.position(), Game().position()]
    assert Games.of([random_game(0, "super")]).rules == PRESETS["super"]


def test_the_seed_covers_openings_whatever_else_is_asked():
    first, second = Games(9, "super", 6, seed=3), Games(9, "super", 6, seed=3)
    make_agent("random").choose_each(second[:4])
    first.restart(), second.restart()
    assert positions(first) == positions(second) != positions(Games(9, "super", 6, seed=4))
    assert set(first.to_move) == {0, 1}


def test_keys_are_equal_for_transpositions_only():
    one, other = Game().after([30, 10, 40, 32, 16]), Game().after([30, 10, 32, 16, 40])
    assert one.position_key() != other.position_key()
    one, other = Game().after([30, 10, 32, 16, 40]), Game().after([32, 16, 30, 10, 40])
    assert (one.position_key(), one == other) == (other.position_key(), False)
    listed = [game for seed in range(60) for game in random_game(seed).history()]
    keys = Games.of(listed).position_keys().tolist()
    assert keys == [game.position_key() for game in listed]
    assert len(set(keys)) == len(set(positions(listed)))


@pytest.mark.parametrize("agent", ["random", "mcts:5", "champion:1", Counting()])
def test_any_agent_answers_for_games(agent):
    games = Games(40, seed=0)
    actions = make_agent(agent).choose_each(games)
    assert (len(set(actions)) > 5) == (agent != "champion:1")
    assert not games.play(actions)[1].any()


def test_an_agent_gets_its_batch_as_games():
    class Lowest(Agent):
        def act(self, batch):
            return batch.as_games().observe()[1].argmax(axis=1)

    assert Lowest().choose(Game().after([40])) == 30


def test_a_refused_move_names_its_index_and_changes_no_game():
    games = Games.of([Game(), Game().after([40]), random_game(0)])
    before = positions(games)
    for actions, error, cause in [
        ([0, 0, 0], IllegalMoveError, r"actions\[1\].*outside the board"),
        ([0, 30, 0], GameOverError, r"actions\[2\]"),
        ([81, 30, 0], InvalidActionError, r"actions\[0\]"),
        ([0, 30], InvalidActionError, "shape"),
    ]:
        with pytest.raises(error, match=cause):
            games.play(actions)
        assert positions(games) == before
    with pytest.raises(GameOverError, match="game 2"):
        make_agent("cpu").choose_each(games)


@pytest.mark.parametrize(
    "call",
    [
        lambda games: games[3],
        lambda games: games[np.array([True])],
        lambda games: games[[0.5]],
        lambda games: games.game(-4),
        lambda games: games.restart(random_opening=41),
        lambda games: games.restart([0], positions=["0"]),
        lambda games: games.restart([0], positions=[Game("super")]),
        lambda games: games.__setitem__([0], Games(2)),
        lambda games: games.__setitem__([0], Games(1, "super")),
        lambda games: games.observe(out=(np.empty((2, 6, 9, 9)), np.empty((3, 81)))),
        lambda games: games.observe("flat", (np.empty((486, 3)).T, np.empty((3, 81)))),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(UtttError):
        call(Games(3))


@pytest.mark.parametrize("opponent", [None, "self", ["cpu", "self"]])
def test_an_environment_without_an_opponent_recommends_games(opponent):
    with pytest.raises(OptionError, match=r"uttt_env\.Games"):
        UltimateTicTacToeEnv(opponent=opponent)


@pytest.mark.parametrize("count", [2, 5])
def test_out_may_be_one_array_for_the_observations(count):
    games, buffer = Games(count, random_opening=9, seed=0), np.empty((count, 6, 9, 9), np.float32)
    observations, masks = games.observe(out=buffer)
    assert observations is buffer
    assert (buffer.tolist(), masks.tolist()) == tuple(each.tolist() for each in games.observe())
    with pytest.raises(OptionError, match="or the pair"):
        games.observe(out=(buffer,))


def test_restarting_by_a_mask_equals_restarting_by_indices():
    by_mask, by_indices = (Games(9, "super", random_opening=20, seed=1) for _ in range(2))
    chosen = np.arange(9) % 3 == 1
    by_mask.restart(chosen)
    by_indices.restart(np.flatnonzero(chosen))
    np.testing.assert_array_equal(by_mask.states, by_indices.states)
