import csv
import json
import random
import shutil
import zipfile
from collections import Counter
from importlib.metadata import version
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from platforms import ON_WINDOWS, Command
from support import ENV_ID, FIXTURES, SUPER_ID, wait_until
from uttt_agents import evaluate, make_agent
from uttt_env import AgentError, FileError, OptionError, transform_actions, transform_observations

pytest.importorskip("sb3_contrib")
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO

from uttt_agents.execution.distributed.group import Group
from uttt_agents.sb3 import BoardPolicy, ppo_settings
from uttt_agents.storage.checkpoints import Checkpoint
from uttt_agents.training.configuring import Request, resolve
from uttt_agents.training.ppo.learner import PpoLearner

RUN = Path("run")


def learner_of(config):
    agents = {name: make_agent(name) for name in config.evaluation_opponents}
    return PpoLearner(config, None, agents, Group())


def test_a_boosted_entropy_bonus_decays_to_the_usual_one():
    request = Request(minutes=2, hyperparameters={"n_envs": 8, "n_steps": 2, "channels": 4})
    learner, bonuses = learner_of(resolve(request)[0]), []
    for progress in 0, 0.5, 1:
        learner.learn(iter([progress, None]).__next__)
        bonuses.append(learner.model.ent_coef)
    assert bonuses == pytest.approx([0.12, 0.09, 0.06])


def logged_steps():
    with (RUN / "progress.csv").open() as file:
        return [int(row["steps"]) for row in csv.DictReader(file)]


@pytest.mark.long
def test_a_run_learns_and_writes_all_its_files(uttt):
    options = "--steps", 250_000, "--rules", "super", "--policy", "mlp"
    assert uttt("train", *options, "--out", RUN).status == 0
    names = "best.zip learning-curve.png model.zip progress.csv settings.json snapshots tensorboard"
    assert sorted(path.name for path in RUN.iterdir()) == names.split()
    assert next((RUN / "tensorboard").iterdir()).stat().st_size > 1000
    stored = json.loads((RUN / "settings.json").read_text())
    assert stored["settings"]["opponents"] == ["cpu", "random"]
    assert stored["versions"]["torch"] == version("torch")
    report = uttt("eval", RUN, "--opponent", "random", "--json").json
    assert (report["rules"], report["illegal_moves"]) == ("super", 0)
    assert report["interval"][0] > 0.6


def test_a_run_is_never_overwritten_unasked_and_resumes(uttt):
    uttt("train", "--steps", 1, "--seed", 3, "--out", RUN)
    (RUN / "notes.txt").write_text("mine")
    assert "--resume" in uttt("train", "--steps", 1, "--out", RUN).error
    assert "unknown agent" in uttt("train", "--opponent", "x", "--out", RUN, "--overwrite").error
    assert "began with seed 3" in uttt("train", "--seed", 4, "--out", RUN, "--resume").error
    assert uttt("train", "--steps", 8000, "--out", RUN, "--resume").status == 0
    assert logged_steps() == [4096, 8192]
    uttt("train", "--steps", 1, "--out", RUN, "--overwrite")
    assert (logged_steps(), (RUN / "notes.txt").read_text()) == ([4096], "mine")


def test_the_default_run_has_the_settings_of_the_readmes_script():
    config = resolve(Request())[0]
    model = learner_of(config).model
    assert (config.minutes, config.opponents, config.fixed_opponents) == (1, ("self",), [])
    assert (type(model.policy), model.env.random_opening) == (BoardPolicy, (0, 30))
    assert {name: getattr(model, name) for name in ppo_settings(512)} == ppo_settings(512)
    script = MaskablePPO(BoardPolicy, model.env, seed=0, device="cpu", **ppo_settings(512))
    torch.testing.assert_close(script.policy.state_dict(), model.policy.state_dict())
    assert script.policy.optimizer.defaults == model.policy.optimizer.defaults


def test_fewer_environments_get_the_settings_that_suit_them():
    model = learner_of(resolve(Request(hyperparameters={"n_envs": 24}))[0]).model
    assert {name: getattr(model, name) for name in ppo_settings(24)} == ppo_settings(24)


@pytest.mark.parametrize(
    ("name", "asked"), [("ppo", {"policy": "cnn"}), ("self", {"policy": "cnn", "opponent": "self"})]
)
def test_the_older_policies_get_what_a_released_run_resumes_with(name, asked):
    released = resolve(Request(), Checkpoint.read(FIXTURES / f"run-v3-{name}/model.zip"))[0]
    new = resolve(Request(**asked))[0]
    assert (new.steps, new.minutes, new.opening) == (400_000, None, 4)
    assert (new.opponents, new.evaluation_opponents) == (
        released.opponents,
        released.evaluation_opponents,
    )
    sizes = {"n_envs": 512, "n_steps": 16, "batch_size": 1024, "learning_rate": 3e-3}
    assert vars(new.hyperparameters) == vars(released.hyperparameters) | sizes


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize(
    ("opponents", "names"),
    [(["cpu"], {"cpu": 1}), (["self", "cpu"], {"sample:self": 9, "cpu": 1})],
)
def test_a_named_opponent_is_met(opponents, names):
    learner = learner_of(resolve(Request(opponent=opponents, hyperparameters={"n_envs": 64}))[0])
    learner.learn(lambda: None if learner.steps else 0.0)
    met = learner.model.env.unwrapped._episodes.options.opponents
    assert Counter(agent.name for agent in met) == names


def test_only_ppo_has_a_cnn_and_released_runs_of_that_name_resume_as_board():
    with pytest.raises(OptionError, match="unknown policy 'cnn' for klent; choose from board,"):
        resolve(Request(algorithm="klent", policy="cnn"))
    released = Checkpoint.read(FIXTURES / "run-v3-klent/checkpoint.npz")
    assert {resolve(Request(policy=name), released)[0].policy for name in (None, "board")} == {
        "board"
    }


def test_the_seed_fixes_the_weights(uttt):
    for name in "ab":
        uttt("train", "--steps", 1, "--opponent", "self", "--out", name)
    first, second = (make_agent(name).model.parameters_to_vector() for name in "ab")
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
@pytest.mark.long
def test_an_interrupted_run_resumes(how):
    with Command("train", "--steps", 200_000, "--out", RUN) as process:
        wait_until((RUN / "progress.csv").exists)
        process.stop(how)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == {"SIGINT": 130, "SIGKILL": 1 if ON_WINDOWS else -9}[how]
    assert logged_steps()[-1] <= MaskablePPO.load(RUN / "model.zip").num_timesteps < 200_000


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--policy rnn", "board, cnn, mlp"),
        ("--policy mlp --set muon=1", "do not apply to mlp"),
        ("--policy cnn --set channels=8", "does not apply to cnn"),
        ("--steps 0", "steps must be"),
        ("--device abacus", "device 'abacus' is not available"),
    ],
)
def test_bad_options_leave_no_folder(uttt, options, cause):
    assert cause in uttt("train", "--out", RUN, *options.split()).error
    assert not RUN.exists()


@pytest.mark.long
@pytest.mark.usefixtures("evaluate_once")
def test_self_play_learns_and_resumes(uttt):
    uttt("train", "--policy", "cnn", "--opponent", "self", "--steps", 140_000, "--out", RUN)
    assert uttt("train", "--steps", 150_000, "--out", RUN, "--resume").status == 0
    assert "score vs mcts:100" in (RUN / "progress.csv").read_text()
    assert evaluate(RUN, "random").interval[0] > 0.65


def test_augmented_samples_are_symmetries_of_what_was_played():
    model = learner_of(resolve(Request(opponent="self", policy="cnn"))[0]).model.learn(1)
    buffer, rows = model.rollout_buffer, np.arange(200)
    samples, used = buffer._get_samples(rows), set()
    for row in rows:
        seen, action = samples.observations[row].numpy(), samples.actions[row].item()
        assert samples.action_masks[row].tolist() == seen[2].ravel().tolist()
        used.add(
            next(
                k
                for k in range(8)
                if (transform_observations(buffer.observations[row], k) == seen).all()
                and transform_actions(int(buffer.actions[row, 0]), k) == action
            )
        )
    assert used == set(range(8))


@pytest.mark.parametrize("observation", ["planes", "flat", "dict"])
def test_a_users_own_model_brings_its_rules_and_observation(observation):
    env = gymnasium.make(SUPER_ID, observation=observation)
    model = MaskablePPO("MultiInputPolicy" if observation == "dict" else "MlpPolicy", env)
    model.save("mine")
    live, saved = evaluate(model, games=20), evaluate("mine", games=20)
    assert (saved.rules, saved.illegal_moves, saved.by_seat) == ("super", 0, live.by_seat)
    envs = gymnasium.make_vec(ENV_ID, 4, opponent="mine.zip", agent="O")
    assert envs.reset()[0][:, 1].sum() == 4


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_a_model_without_masks_has_its_illegal_moves_counted(algorithm):
    algorithm("MlpPolicy", gymnasium.make(ENV_ID), seed=0).save("plain")
    assert evaluate("plain.zip", games=10).illegal_moves == 10


def test_loading_leaves_the_global_random_states_alone():
    MaskablePPO("MlpPolicy", gymnasium.make(ENV_ID), seed=1).save("mine")

    def draws(action):
        random.seed(5), np.random.seed(5), torch.manual_seed(5)
        action()
        return random.random(), np.random.random(), torch.rand(1).item()

    assert draws(lambda: evaluate("mine.zip", games=2)) == draws(lambda: None)


def test_damaged_and_foreign_models():
    PPO("MlpPolicy", "CartPole-v1").save("cartpole")
    with pytest.raises(AgentError, match="not trained on this environment"):
        make_agent("cartpole.zip")
    Path("cut.zip").write_bytes(Path("cartpole.zip").read_bytes()[:9000])
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.writestr("readme.txt", "no model")
    for name in "cut.zip", "other.zip":
        with pytest.raises(FileError, match=f"^{name}: damaged model"):
            make_agent(name)


@pytest.mark.usefixtures("quickly")
def test_self_play_warns_of_a_run_called_self(uttt):
    shutil.copytree(FIXTURES / "run-v2-self", "self")
    told = uttt("train", "--opponent", "self", "--steps", 1, "--set", "n_envs=64", "--out", RUN).err
    assert "write ./self" in told
