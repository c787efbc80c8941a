"""What users stored with a release opens in every later one. These fixtures never change."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import pytest

from platforms import words_of
from support import FIXTURES
from uttt_agents import make_agent
from uttt_agents.champion.weights import load_checkpoint, load_network
from uttt_env import PRESETS, Batch, Game, Record


def test_a_saved_game_of_format_1(uttt):
    record = Record.load(FIXTURES / "game-v1.json")
    assert (record.game.rules, record.game.first) == (PRESETS["super"], "O")
    assert record.game.moves == [40, 30, 10, 31, 13, 32, 15]
    assert (record.players, record.seed) == ({"X": "human", "O": "mcts:100"}, 7)
    assert (record.clocks, record.score) == ({"X": 12.5, "O": 0.25}, {"X": 1, "O": 2, "draw": 0})
    assert uttt("play", "--resume", FIXTURES / "game-v1.json", "--save", "copy.json").status == 0


def test_a_ppo_run_of_format_1(uttt):
    pytest.importorskip("sb3_contrib")
    shutil.copytree(FIXTURES / "run-v1", "run")
    agent, game = make_agent("run"), Game("codingame")
    for _ in range(6):
        game.play(agent.choose(game))
    assert (str(agent.rules), game.moves) == ("codingame", [67, 40, 39, 29, 16, 32])
    assert uttt("train", "--out", "run", "--resume", "--steps", 50_000).status == 0
    assert (
        Path("run/progress.csv")
        .read_text()
        .startswith((FIXTURES / "run-v1/progress.csv").read_text())
    )


@pytest.mark.parametrize(
    ("version", "rules", "seed", "moves"),
    [(1, "super", 5, [40, 49, 67, 48, 64, 50]), (2, "codingame", 6, [46, 57, 18, 73, 75, 54])],
)
def test_weights_of_each_format(version, rules, seed, moves):
    path = FIXTURES / f"weights-v{version}.npz"
    assert (load_network(path).rules, load_network(path).settings["seed"]) == (PRESETS[rules], seed)
    agent, game = make_agent(f"{path}:1"), Game(rules)
    for _ in range(6):
        game.play(agent.choose(game))
    assert game.moves == moves


@pytest.mark.parametrize(("version", "seed"), [(1, 5), (2, 6)])
def test_a_selfplay_checkpoint_of_each_format(uttt, version, seed):
    pytest.importorskip("sb3_contrib")
    Path("run").mkdir()
    shutil.copy(FIXTURES / f"checkpoint-v{version}.npz", "run/checkpoint.npz")
    old, old_arrays = load_checkpoint(Path("run/checkpoint.npz"))
    history = old.settings["history"]
    minutes = history[-1]["minutes"] + 0.01
    assert uttt("selfplay", "--out", "run", "--resume", "--minutes", minutes).status == 0
    new, new_arrays = load_checkpoint(Path("run/checkpoint.npz"))
    assert (new.settings["seed"], new.settings["history"][: len(history)]) == (seed, history)
    assert len(new.settings["history"]) > len(history)
    assert new_arrays["bias.step"] > old_arrays["bias.step"] > 0


@pytest.mark.parametrize("version", [1, 2])
def test_a_tournament_with_games_of_each_format(uttt, version):
    shutil.copytree(FIXTURES / f"tournament-v{version}", "event")
    options = "--games", 22, "--out", "event", "--json"
    resumed = uttt("tournament", "cpu", "random", *options, "--resume").json
    assert (
        resumed["table"]
        == uttt("tournament", "cpu", "random", *options, "--overwrite").json["table"]
    )


def test_an_export_of_format_1():
    pytest.importorskip("onnxruntime")
    agent, game = make_agent(FIXTURES / "export-v1.onnx"), Game("super")
    for _ in range(6):
        game.play(agent.choose(game))
    assert (str(agent.rules), game.moves) == ("super", [1, 4, 3, 0, 19, 58])


@pytest.mark.parametrize("name", ["klent", "own"])
def test_runs_of_format_2(uttt, name):
    pytest.importorskip("sb3_contrib")
    shutil.copytree(FIXTURES / f"run-v2-{name}", "run")
    shutil.copy(FIXTURES / "tiny.py", "tiny.py")
    command = "train", "--out", "run", "--resume", *["--policy", "tiny.py:Tiny"] * (name == "own")
    assert uttt(*command).status == 0
    position = Batch.of(Game("super").after([40, 30, 10, 31]))
    probabilities, values = make_agent("run").opinion(position)
    if name == "klent":
        assert (probabilities[0, 4], values[0]) == pytest.approx((0.11409, -0.01167), abs=1e-4)
    else:
        expected = make_agent(FIXTURES / "export-v1.onnx").opinion(position).probabilities
        assert probabilities == pytest.approx(expected, abs=1e-5)
    old = (FIXTURES / f"run-v2-{name}/progress.csv").read_text()
    assert uttt(*command, "--steps", int(old.splitlines()[-1].split(",")[0]) + 1).status == 0
    new = Path("run/progress.csv").read_text()
    assert (new.startswith(old), new.count("\n")) == (True, old.count("\n") + 1)


def likes(agent):
    """One move's probability, and the value, in a position for which fixtures have both."""
    probabilities, values = make_agent(agent).opinion(Batch.of(Game().after([40, 30, 10, 31])))
    return probabilities[0, 4], values[0]


@pytest.mark.parametrize(
    ("name", "options", "opinion"),
    [
        ("finished", (), (0.11114, -0.00877)),
        ("valued", ("--policy", "valued.py:Valued"), (0.12032, 0.13795)),
        ("self", (), (0.10641, 0.03066)),
    ],
)
def test_finished_runs_of_the_second_release_play_and_go_on(uttt, name, options, opinion):
    pytest.importorskip("sb3_contrib")
    shutil.copytree(FIXTURES / f"run-v2-{name}", "run")
    shutil.copy(FIXTURES / "valued.py", "valued.py")
    before = likes("run")
    assert (before, list(make_agent("run").caveats)) == (pytest.approx(opinion, abs=1e-4), [])
    old = Path("run/progress.csv").read_text()
    steps = int(old.splitlines()[-1].split(",")[0]) + 1
    assert uttt("train", "--out", "run", "--resume", "--steps", steps, *options).status == 0
    assert Path("run/progress.csv").read_text().startswith(old)
    assert likes("run") != before


def test_a_stopped_run_of_the_second_release_says_what_it_plays(uttt):
    pytest.importorskip("sb3_contrib")
    shutil.copytree(FIXTURES / "run-v2-stopped", "run")
    shutil.copy(FIXTURES / "valued.py", "valued.py")
    stale = likes("run")
    (warning,) = uttt("eval", "run", "--games", 2, "--json").json["warnings"]
    assert "plays earlier weights than its checkpoint" in warning
    advice = words_of(warning.split("`")[1])[1:]
    assert "--policy valued.py:Valued" in uttt(*advice).error
    assert uttt(*advice, "--policy", "valued.py:Valued").status == 0
    assert (likes("run") != stale, make_agent("run").caveats) == (True, [])


@pytest.mark.parametrize(
    ("name", "steps", "opinion"),
    [("imitation", 256, (0.11375, 0.07436)), ("alphazero", 85, (0.11364, 0.06600))],
)
def test_runs_of_format_3(uttt, name, steps, opinion):
    pytest.importorskip("sb3_contrib")
    shutil.copytree(FIXTURES / f"run-v3-{name}", "run")
    shutil.copy(FIXTURES / "valued.py", "valued.py")
    assert likes("run") == pytest.approx(opinion, abs=1e-4)
    old = Path("run/progress.csv").read_text()
    command = "train", "--out", "run", "--resume", "--policy", "valued.py:Valued", "--steps"
    assert "taught by champion:16" in uttt(*command, steps + 1).out
    assert Path("run/progress.csv").read_text().startswith(old)
    first = likes(f"run/snapshots/step-{steps}.onnx")
    assert likes("run") != first == pytest.approx(opinion, abs=1e-4)


def test_a_run_of_the_network_with_messages(uttt):
    pytest.importorskip("sb3_contrib")
    shutil.copytree(FIXTURES / "run-v3-klent", "run")
    assert uttt("train", "--out", "run", "--resume").status == 0
    assert likes("run") == pytest.approx((0.11149, -0.01704), abs=1e-4)
    assert uttt("train", "--out", "run", "--resume", "--steps", 65).status == 0
    assert likes("run") != pytest.approx((0.11149, -0.01704), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "opinion"), [("ppo", (0.09928, 0.04281)), ("self", (0.10641, 0.03066))]
)
def test_ppo_runs_of_the_third_release(uttt, name, opinion):
    contrib = pytest.importorskip("sb3_contrib")
    shutil.copytree(FIXTURES / f"run-v3-{name}", "run")
    assert likes("run") == pytest.approx(opinion, abs=1e-4)
    old, steps = (
        Path("run/progress.csv").read_text(),
        contrib.MaskablePPO.load("run/model").num_timesteps,
    )
    assert uttt("train", "--out", "run", "--resume", "--steps", steps + 1).status == 0
    assert Path("run/progress.csv").read_text().startswith(old)
    assert contrib.MaskablePPO.load("run/model").num_timesteps == 2 * steps


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize("threads", [1, pytest.param(2, marks=pytest.mark.long)])
def test_a_run_that_two_threads_trained_on_shared_weights(uttt, threads):
    pytest.importorskip("sb3_contrib")
    shutil.copytree(FIXTURES / "run-v3-two-threads", "run")
    command = "train", "--out", "run", "--resume", "--threads", threads
    assert uttt(*command, "--steps", 320).status == 0
    with np.load("run/checkpoint.npz") as arrays:
        assert arrays["adam.0.step"] == 8 + 2 // threads
    old = (FIXTURES / "run-v3-two-threads/progress.csv").read_text()
    assert Path("run/progress.csv").read_text().startswith(old)


def test_a_run_of_format_5(uttt):
    pytest.importorskip("sb3_contrib")
    shutil.copytree(FIXTURES / "run-v5-workers", "run")
    assert likes("run") == pytest.approx((0.11175, -0.02120), abs=1e-4)
    outcome = uttt("train", "--out", "run", "--resume", "--steps", 129)
    assert ("steps 192, " in outcome.err, "score vs minimax:1" in outcome.err) == (True, True)


def test_a_run_of_format_4(uttt):
    contrib = pytest.importorskip("sb3_contrib")
    shutil.copytree(FIXTURES / "run-v4-board", "run")
    assert likes("run") == pytest.approx((0.11160, -0.02740), abs=1e-4)
    assert uttt("train", "--out", "run", "--resume", "--steps", 65).status == 0
    assert contrib.MaskablePPO.load("run/model").num_timesteps == 128


@pytest.mark.parametrize(
    ("name", "opinion"),
    [
        ("board-policy", (0.11112, 0.02045)),
        ("masked-dqn", (0.03060, 0.01468)),
        ("masked-dqn-mlp", (0, 0.62402)),
    ],
)
def test_models_of_a_users_script(name, opinion):
    contrib = pytest.importorskip("sb3_contrib")
    from uttt_agents.sb3 import MaskedDQN
    from uttt_env.sb3 import make_vec_env

    path = FIXTURES / f"sb3-{name}.zip"
    kind = MaskedDQN if "dqn" in name else contrib.MaskablePPO
    model = kind.load(path, make_vec_env(4), device="cpu")
    assert likes(path) == likes(model) == pytest.approx(opinion, abs=1e-4)
    assert likes(model.learn(256)) != likes(path)


@pytest.mark.parametrize(
    ("name", "trust", "probability"), [("board", "", 0.11098), ("layers", "trusted:", 0.10554)]
)
def test_a_model_that_holds_a_ready_made_module(name, trust, probability):
    """The built-in network's first layer was frozen before the model was made."""
    contrib = pytest.importorskip("sb3_contrib")
    from uttt_env.sb3 import make_vec_env

    def liking(agent):
        position = Batch.of(Game().after([40, 30, 10, 31]))
        return make_agent(agent).opinion(position).probabilities[0, 4]

    stored = (FIXTURES / f"sb3-ready-made-{name}.zip.gz").read_bytes()
    Path("model.zip").write_bytes(gzip.decompress(stored))
    model = contrib.MaskablePPO.load("model.zip", make_vec_env(4), device="cpu")
    assert liking(f"{trust}model.zip") == liking(model) == pytest.approx(probability, abs=1e-5)
    state = model.policy.optimizer.state
    assert set(state) <= {each for each in model.policy.parameters() if each.requires_grad}
    assert all(each.shape in ((), key.shape) for key in state for each in state[key].values())
    assert len(state) > 10
    assert liking(model.learn(64)) != liking(f"{trust}model.zip")


def test_a_model_of_a2c_keeps_its_optimiser():
    sb3 = pytest.importorskip("stable_baselines3")
    model = sb3.A2C.load(FIXTURES / "sb3-a2c.zip", device="cpu")
    expected = pytest.approx((0.11162, 0.04819), abs=1e-4)
    assert (likes(FIXTURES / "sb3-a2c.zip"), likes(model)) == (expected, expected)
    assert all("square_avg" in each for each in model.policy.optimizer.state.values())


def test_a_best_model_with_its_statistics():
    pytest.importorskip("sb3_contrib")
    best = FIXTURES / "sb3-best/best_model.zip"
    assert likes(best) == pytest.approx((0.11119, 0.12334), abs=1e-4)


def test_exported_weights_of_the_fourth_release():
    pytest.importorskip("sb3_contrib")
    from uttt_agents.layers import BoardNetwork

    network = BoardNetwork.load(FIXTURES / "export-v1.pt")
    assert likes(network) == pytest.approx((0.11098, 0.01766), abs=1e-4)
