import copy
import pickle
import warnings
from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from naive import NaiveGame
from support import ENV_ID, SUPER_ID, Counting, assert_same, first_legal, python, random_game
from uttt_env import (
    AgentError,
    Game,
    GameOverError,
    IllegalMoveError,
    InvalidActionError,
    NotationError,
    OptionError,
    UltimateTicTacToeEnv,
    sample_legal_actions,
)

pytestmark = pytest.mark.kernels


def play_out(env, seed=0):
    """Every step's results, with random legal moves from where `env` stands."""
    rng, steps = np.random.default_rng(seed), []
    while not (steps and steps[-1][2]):
        steps.append(env.step(sample_legal_actions(env.unwrapped.action_masks(), rng)))
    return steps


@pytest.mark.parametrize("env_id", [ENV_ID, SUPER_ID])
@pytest.mark.parametrize("seat", ["X", "O"])
@pytest.mark.parametrize("opponent", ["cpu", "random", "line-builder"])
@pytest.mark.parametrize("observation", ["planes", "flat", "dict"])
def test_gymnasiums_checker_has_no_complaint(env_id, seat, opponent, observation):
    env = gymnasium.make(env_id, agent=seat, opponent=opponent, observation=observation)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env.unwrapped)


@pytest.mark.parametrize("rules", ["standard", "super", "codingame"])
@pytest.mark.parametrize("seat", ["X", "O", "random"])
def test_rewards_and_observations_are_from_the_agents_seat(rules, seat):
    env = UltimateTicTacToeEnv(rules=rules, agent=seat, opponent="random", random_opening=3)
    rewards = set()
    for seed in range(30):
        env.reset(seed=seed)
        *earlier, (planes, reward, _, truncated, info) = play_out(env, seed)
        naive = NaiveGame(env.rules, env.game.first, env.game.moves)
        assert seat in (env.seat, "random")
        assert reward == {env.seat: 1, "draw": 0}.get(naive.result, -1)
        assert planes.reshape(6, 81).tolist() == naive.planes(env.seat)
        assert (info["is_success"], info["illegal_move"], truncated) == (reward > 0, False, False)
        assert not info["action_mask"].any()
        assert not any(step[1] for step in earlier)
        rewards.add(reward)
    assert rewards >= {1, -1}


def test_by_default_the_cpu_plays_o():
    env = gymnasium.make(ENV_ID)
    env.reset()
    env.step(40)
    assert env.unwrapped.game.moves == [40, 30]


@pytest.mark.parametrize("action", [40, np.int8(40), np.uint64(40), np.array(40)])
def test_steps_return_the_documented_types(action):
    env = UltimateTicTacToeEnv()
    env.reset()
    planes, reward, terminated, truncated, info = env.step(action)
    assert list(map(type, (reward, terminated, truncated))) == [float, bool, bool]
    assert (planes.dtype, info["action_mask"].dtype) == (np.int8, np.int8)
    assert env.action_masks().dtype == bool
    assert np.flatnonzero(env.action_masks()).tolist() == env.game.legal_moves()


def test_a_step_returns_new_arrays_and_dicts():
    env = UltimateTicTacToeEnv(observation="dict")
    observation, info = env.reset()
    kept = copy.deepcopy((observation, info))
    env.step(40)
    assert_same((observation, info), kept)
    assert not np.shares_memory(observation["action_mask"], info["action_mask"])
    env.action_masks()[:] = False
    env.game.play(0)
    assert (env.action_masks().sum(), env.game.moves) == (9, [40, 30])


def test_an_unseeded_reset_matches_the_vector_environments():
    env = UltimateTicTacToeEnv(opponent="random", agent="random", random_opening=3)
    batch = gymnasium.make_vec(ENV_ID, 1, opponent="random", agent="random", random_opening=3)
    env.reset(seed=5), batch.reset(seed=5)
    for _ in range(20):
        assert_same(env.reset()[0], batch.reset()[0][0])


def test_the_observation_formats_hold_the_same_planes():
    planes, flat, both = (
        UltimateTicTacToeEnv(observation=kind, random_opening=30).reset(seed=1)[0]
        for kind in ("planes", "flat", "dict")
    )
    assert_same(flat, planes.ravel())
    assert_same(both, {"observation": planes, "action_mask": planes[2].ravel()})


def test_an_illegal_move_loses_or_raises():
    losing, raising = (UltimateTicTacToeEnv(illegal_move=mode) for mode in ("lose", "raise"))
    for env in losing, raising:
        env.reset()
        env.step(40)
    _, reward, terminated, _, info = losing.step(40)
    assert (reward, terminated, info["illegal_move"], losing.game.result) == (-1, True, True, "O")
    assert not losing.action_masks().any()
    with pytest.raises(GameOverError, match="reset"):
        losing.step(0)
    with pytest.raises(IllegalMoveError, match="legal moves are"):
        raising.step(40)
    assert (raising.game.moves, raising.game.result) == ([40, 30], None)


@pytest.mark.parametrize("action", [-1, 81, 2**64, 1.0, True, None, np.array([1])])
def test_an_invalid_action_changes_nothing(action):
    env = UltimateTicTacToeEnv()
    env.reset()
    with pytest.raises(InvalidActionError, match="0 to 80"):
        env.step(action)
    assert (env.game.moves, env.game.result) == ([], None)


def test_a_step_needs_a_reset():
    with pytest.raises(gymnasium.error.ResetNeeded):
        UltimateTicTacToeEnv().step(0)


@pytest.mark.parametrize(
    ("options", "choices"),
    [
        ({"opponent": "cpv"}, "cpu, first-open-line, random, line-builder, champion, exec, mcts"),
        ({"opponent": []}, "number of opponents"),
        ({"opponent": 3}, "is no agent"),
        ({"rules": "x"}, "standard, super, codingame"),
        ({"agent": "Z"}, "X, O, random"),
        ({"random_opening": 41}, "0 to 40"),
        ({"random_opening": True}, "0 to 40"),
        ({"observation": "image"}, "planes, flat, dict"),
        ({"illegal_move": "skip"}, "lose, raise"),
        ({"render_mode": "svg"}, "ansi, human, rgb_array"),
        ({"seat": "O"}, "unknown environment option 'seat'; choose from opponent, rules, agent"),
    ],
)
def test_a_bad_option_names_the_choices(options, choices):
    with pytest.raises(OptionError, match=choices):
        UltimateTicTacToeEnv(**options)


@pytest.mark.parametrize("opponent", ["random", "mcts:5", Counting(), ["cpu", "random"]])
def test_the_seed_covers_the_opponent_and_copies_go_on_alike(opponent):
    def begun(seed):
        env = gymnasium.make(SUPER_ID, opponent=opponent, agent="random", random_opening=2)
        _, info = env.reset(seed=seed)
        env.step(info["action_mask"].argmax())
        return env

    env = begun(5)
    twins = begun(5), copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = play_out(env), env.reset()
    for twin in twins:
        assert_same((play_out(twin), twin.reset()), expected)
    assert begun(6).unwrapped.game.moves != begun(5).unwrapped.game.moves


def test_starter_seat_and_opponent_are_drawn_independently():
    env = UltimateTicTacToeEnv(rules="super", agent="random", opponent=["cpu", lambda _, __: 80])
    seen = Counter()
    for seed in range(800):
        env.reset(seed=seed)
        seen.update([(env.game.first, env.seat, *env.game.moves)])
    assert all(160 < seen[player, player] < 240 for player in "XO")
    assert all(70 < seen[a, b, move] < 130 for a, b in ("XO", "OX") for move in (0, 80))


def test_the_longest_opening_always_leaves_the_agent_a_move():
    env = UltimateTicTacToeEnv(rules="super", opponent="random", random_opening=40)
    assert all(env.reset(seed=seed)[1]["action_mask"].any() for seed in range(3000))
    assert len(env.game.moves) in (40, 41)


@pytest.mark.parametrize(("seat", "replies"), [("X", 0), ("O", 1)])
def test_starting_from_a_position(seat, replies):
    position = random_game(2, plies=20).position()
    env = UltimateTicTacToeEnv(agent=seat, random_opening=4)
    env.reset(options={"position": position})
    assert (env.game.at(0).position(), len(env.game.moves)) == (position, replies)
    env.reset()
    assert len(env.game.moves) == 4 + replies


def test_a_refused_reset_leaves_the_game():
    finished = random_game(0)
    last = finished.at(len(finished.moves) - 1)
    env = UltimateTicTacToeEnv(agent=finished.to_move, opponent=first_legal)
    env.reset()
    moves = env.game.moves
    with pytest.raises(NotationError, match="game is over"):
        env.reset(options={"position": finished.position()})
    with pytest.raises(OptionError, match="reset option 'postion'"):
        env.reset(options={"postion": last.position()})
    env.set_opponent(lambda _, __: finished.moves[-1])
    with pytest.raises(OptionError, match="ends the game"):
        env.reset(options={"position": last.position()})
    assert env.game.moves == moves


@pytest.mark.parametrize("answer", [40, 81, -1, 2**70, 30.0, True, None])
def test_a_faulty_opponent_is_an_error_and_never_a_win(answer):
    def faulty(observation, mask):
        return answer

    env = UltimateTicTacToeEnv(opponent=faulty)
    env.reset()
    with pytest.raises(AgentError, match="'faulty'"):
        env.step(40)
    assert env.game.moves == []
    env.set_opponent("cpu")
    env.step(40)
    assert env.game.moves == [40, 30]


def test_a_function_sees_the_board_from_its_own_side():
    seen = []
    env = UltimateTicTacToeEnv(observation="flat", opponent=lambda *args: seen.append(args) or 30)
    env.reset()
    env.step(40)
    ((flat, mask),) = seen
    assert (flat[:81].sum(), flat[81 + 40], mask.dtype, mask.sum()) == (0, 1, bool, 8)


def test_the_id_works_in_a_fresh_process_without_torch_or_the_agents():
    code = f"""
import sys, gymnasium
gymnasium.make("{ENV_ID}").reset()
print({{"torch", "uttt_agents"}} & set(sys.modules))
gymnasium.make("{ENV_ID}", opponent="mcts:5")
print({{"torch", "uttt_agents"}} & set(sys.modules))
"""
    assert python("-c", code).splitlines() == ["set()", "{'uttt_agents'}"]


def test_an_illegal_move_can_be_replaced_and_is_flagged():
    env, played = UltimateTicTacToeEnv(illegal_move="random", observation="box"), set()
    for seed in range(100):
        assert env.reset(seed=seed)[1]["illegal_move"] is False
        assert env.step(40)[4]["illegal_move"] is False
        observation, _, ended, _, info = env.step(40)
        assert (ended, info["illegal_move"], observation.dtype) == (False, True, np.float32)
        played.add(env.game.moves[2])
    assert sorted(played) == Game().after([40, 30]).legal_moves()
    while not ended:
        ended = env.step(40)[2]
    assert (env.game.forfeit_reason, bool(env.game.result)) == (None, True)


@pytest.mark.parametrize("kind", ["box", "torchrl", "tianshou"])
def test_the_observation_formats_of_other_trainers(kind):
    env = UltimateTicTacToeEnv(observation=kind, illegal_move="random", random_opening=9)
    check_env(env, skip_render_check=True)
    observation, info = env.reset(seed=0)
    planes = env.game.observe()[0].astype(np.float32)
    mask = info["action_mask"].astype(bool)
    forms = {
        "box": planes,
        "torchrl": {"observation": planes, "action_mask": mask},
        "tianshou": {"obs": planes, "mask": mask},
    }
    assert_same(observation, forms[kind])
