import copy
import multiprocessing

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from gymnasium.wrappers.vector import RecordEpisodeStatistics

from platforms import windows_lacks
from support import ENV_ID, SUPER_ID, Counting, assert_same, first_legal, random_game
from uttt_env import (
    AgentError,
    GameOverError,
    IllegalMoveError,
    InvalidActionError,
    OptionError,
    UltimateTicTacToeVectorEnv,
    UtttError,
    sample_legal_actions,
)

VARIED = {"agent": "random", "random_opening": 3}
SETUPS = {
    "default": (ENV_ID, {}),
    "baselines": (SUPER_ID, {"opponent": ["cpu", "random"], "observation": "dict", **VARIED}),
    "outsiders": (ENV_ID, {"opponent": ["mcts:4", Counting(), first_legal, "random"], **VARIED}),
    "flat": (ENV_ID, {"opponent": "random", "observation": "flat", "render_mode": "ansi"}),
}
pytestmark = pytest.mark.kernels


def run(envs, steps, seed=0):
    _, info = envs.reset(seed=seed)
    rng = np.random.default_rng(seed)
    for _ in range(steps):
        *results, info = envs.step(sample_legal_actions(info["action_mask"], rng))
    return *results, info


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("setup", SETUPS)
def test_the_vector_environment_equals_sync_vector_env(mode, setup):
    env_id, options = SETUPS[setup]
    ours = gymnasium.make_vec(env_id, 6, autoreset_mode=mode, **options)
    theirs = gymnasium.make_vec(env_id, 6, "sync", {"autoreset_mode": mode}, **options)
    assert isinstance(ours, UltimateTicTacToeVectorEnv)
    assert ours.metadata["autoreset_mode"] is mode
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    assert_same(ours.reset(seed=3), theirs.reset(seed=3))
    rng, endings = np.random.default_rng(0), 0
    for _ in range(120):
        actions = sample_legal_actions(ours.action_masks(), rng)
        actions[rng.random(6) < 0.01] = 40  # now and then an illegal one
        results = ours.step(actions)
        assert_same(results, theirs.step(actions))
        assert results[0] in ours.observation_space
        endings += results[2].sum()
        if mode is AutoresetMode.DISABLED and results[2].any():
            wanted = {"reset_mask": results[2]}
            observations, info = theirs.reset(options=dict(wanted))
            info["action_mask"] = np.array(theirs.call("action_masks"), np.int8)
            info["_action_mask"] = np.ones(6, bool)
            assert_same(ours.reset(options=wanted), (observations, info))
            assert "reset_mask" in wanted
    assert endings > 15
    if ours.render_mode:
        assert ours.render() == theirs.render()
    again = {"seed": [9, None, 2**70, 1, None, 0], "options": {"position": "0" * 90 + "290"}}
    assert_same(ours.reset(**again), theirs.reset(**again))


def test_the_masks_of_a_partial_reset_lead_to_no_illegal_move():
    envs = gymnasium.make_vec(ENV_ID, 64, autoreset_mode="Disabled", illegal_move="raise")
    (_, info), rng, endings = envs.reset(seed=0), np.random.default_rng(0), 0
    for _ in range(100):
        *_, terminated, _, info = envs.step(sample_legal_actions(info["action_mask"], rng))
        _, info = envs.reset(options={"reset_mask": terminated})
        endings += terminated.sum()
    assert endings > 100


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_no_step_changes_what_an_earlier_one_returned(mode):
    envs, rng = gymnasium.make_vec(ENV_ID, 8, autoreset_mode=mode), np.random.default_rng(0)
    envs.reset(seed=0)
    results, kept = [], []
    for _ in range(60):
        results.append(envs.step(sample_legal_actions(envs.action_masks(), rng)))
        kept.append(copy.deepcopy(results[-1]))
    assert_same(results, kept)


def test_the_step_after_the_end_ignores_its_action():
    envs = UltimateTicTacToeVectorEnv(1, illegal_move="raise")
    position = random_game(0, plies=10).position()
    _, info = envs.reset(options={"position": position})
    while info["action_mask"].any():
        *_, info = envs.step(info["action_mask"].argmax(axis=1))
    assert envs.game(0).at(0).position() == position
    _, rewards, ended, _, info = envs.step([999])
    assert (rewards[0], ended[0], info["action_mask"].sum()) == (0, False, 81)
    assert envs.game(0).position() == "0" * 90 + "190"


def test_without_autoreset_an_ended_game_is_refused():
    envs = UltimateTicTacToeVectorEnv(2, "Disabled")
    envs.reset()
    envs.step([40, 40])
    envs.step([0, 40])
    with pytest.raises(GameOverError, match=r"actions\[1\]"):
        envs.step([3, 0])


@pytest.mark.parametrize(
    ("actions", "error", "cause"),
    [
        ([0, 0], InvalidActionError, r"shape \(3,\)"),
        (np.zeros((3, 1), int), InvalidActionError, r"shape \(3,\)"),
        (np.zeros(3), InvalidActionError, "float64"),
        (np.zeros(3, bool), InvalidActionError, "bool"),
        ([0, True, 0], InvalidActionError, r"actions\[1\]"),
        ([0, 0, 2**70], InvalidActionError, r"actions\[2\]"),
        (np.array([0, 81, -1]), InvalidActionError, r"actions\[1\].*81"),
        (np.array([0, 0, 2**63], np.uint64), InvalidActionError, r"actions\[2\]"),
        ([0, 0, 40], IllegalMoveError, r"actions\[2\]"),
    ],
)
def test_bad_actions_change_no_game(actions, error, cause):
    envs = UltimateTicTacToeVectorEnv(3, illegal_move="raise")
    envs.reset()
    envs.step([40] * 3)
    with pytest.raises(error, match=cause):
        envs.step(actions)
    assert [envs.game(index).moves for index in range(3)] == [[40, 30]] * 3


def test_a_faulty_opponent_changes_no_game():
    def stubborn(observation, mask):
        return 30

    envs = UltimateTicTacToeVectorEnv(2, opponent=stubborn)
    envs.reset()
    for _ in range(2):
        with pytest.raises(AgentError, match=r"'stubborn'.*illegal move 30"):
            envs.step([40, 0])
        assert envs.game(0).moves == envs.game(1).moves == []


def test_an_opponent_is_asked_once_a_batch():
    opponent = Counting()
    run(UltimateTicTacToeVectorEnv(64, opponent=[opponent, opponent], **VARIED), 50)
    assert len(opponent.batches) == 1 + 50


def threaded_run(threads):
    return run(UltimateTicTacToeVectorEnv(5000, threads=threads, opponent="random"), 40)


def test_threads_change_nothing():
    assert_same(threaded_run(2), threaded_run(1))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@windows_lacks("fork")
def test_threads_still_work_in_a_forked_child():
    expected = threaded_run(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same(pool.apply_async(threaded_run, [2]).get(120), expected)


@pytest.mark.parametrize("num_envs", [0, 4_000_001, 10**12, 2.0])
def test_the_size_is_limited(num_envs):
    with pytest.raises(OptionError, match="1 to 4,000,000"):
        UltimateTicTacToeVectorEnv(num_envs)


def test_a_copy_plays_the_same_steps():
    envs = UltimateTicTacToeVectorEnv(4, opponent="random")
    actions = sample_legal_actions(run(envs, 5)[-1]["action_mask"], 0)
    assert_same(copy.deepcopy(envs).step(actions), envs.step(actions))


def test_gymnasiums_wrappers_accept_the_vector_environment():
    envs = RecordEpisodeStatistics(gymnasium.make_vec(ENV_ID, 8))
    run(envs, 60)
    assert envs.episode_count >= 8
    assert set(envs.return_queue) <= {-1, 0, 1}


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_replaced_moves_are_flagged_as_in_gymnasiums_own(mode):
    options = {"illegal_move": "random", "observation": "torchrl", "agent": "random"}
    ours = gymnasium.make_vec(ENV_ID, 3, autoreset_mode=mode, **options)
    theirs = gymnasium.make_vec(ENV_ID, 3, "sync", {"autoreset_mode": mode}, **options)
    assert_same(ours.reset(seed=1), theirs.reset(seed=1))
    for step in range(90):
        actions = np.array([step % 81, 40, 7 * step % 81])
        assert_same(ours.step(actions), theirs.step(actions))


def test_each_game_takes_a_start_position_of_its_own():
    envs = gymnasium.make_vec(ENV_ID, 3, random_opening=2)
    starts = [random_game(1, plies=20).position(), None, random_game(2, plies=10).position()]
    envs.reset(options={"position": starts})
    expected = [starts[0], "0" * 90 + "190", starts[2]]
    assert [envs.game(index).at(0).position() for index in range(3)] == expected
    for bad, cause in (starts[:2], "2 positions for 3"), ([None, "0", None], r"position\[1\]"):
        with pytest.raises(UtttError, match=cause):
            envs.reset(options={"position": bad})
    assert envs.game(2).position() == starts[2]


@pytest.mark.parametrize("kind", ["planes", "tianshou"])
def test_a_large_batch_has_gymnasiums_space_without_its_memory(kind):
    envs = gymnasium.make_vec(ENV_ID, 4097, observation=kind)
    assert envs.observation_space == batch_space(envs.single_observation_space, 4097)
