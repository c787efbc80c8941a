"""A run's configuration is the same by every route, and a stored one is read strictly."""

import dataclasses
import inspect
import json
import shutil
from pathlib import Path

import pytest

import uttt_agents
from support import FIXTURES, ROOT, contents, settings_of_a_new_run
from uttt_agents import KlentHyperparameters, train
from uttt_agents.storage.archives import read_arrays, write_arrays
from uttt_agents.training.algorithms import ALGORITHMS

pytest.importorskip("sb3_contrib")
pytestmark = pytest.mark.usefixtures("quickly")

CHECKPOINT = Path("run/checkpoint.npz")
STORED = json.loads((FIXTURES / "run-v3-klent/settings.json").read_text())["settings"]


@pytest.mark.parametrize("policy", ["board", f"{FIXTURES}/valued.py:Valued"], ids=["board", "own"])
@pytest.mark.parametrize(
    ("algorithm", "kind"),
    [("ppo", "Ppo"), ("klent", "Klent"), ("alphazero", "AlphaZero"), ("imitation", "Imitation")],
)
def test_a_field_that_is_left_out_gets_the_same_value_by_every_route(algorithm, kind, policy):
    given = getattr(uttt_agents, f"{kind}Hyperparameters")(batch_size=32)
    by_keyword = settings_of_a_new_run(algorithm, policy=policy, batch_size=32)
    for route in given, dataclasses.replace(given), dataclasses.asdict(given), {"batch_size": "32"}:
        assert settings_of_a_new_run(algorithm, policy=policy, hyperparameters=route) == by_keyword


def test_a_dataclass_trains_the_network_with_messages():
    settings = settings_of_a_new_run("klent", hyperparameters=KlentHyperparameters(beta=1))
    values = settings["hyperparameters"]
    assert (values["beta"], values["messages"], values["blocks"], settings["opening"]) == (
        1,
        1,
        2,
        30,
    )


def test_a_runs_stored_hyperparameters_can_be_given_to_the_next():
    policy = f"{FIXTURES}/valued.py:Valued"
    first = settings_of_a_new_run("klent", policy=policy)
    again = settings_of_a_new_run("klent", policy=policy, hyperparameters=first["hyperparameters"])
    assert again == first


def values_in(text):
    pairs = (line.split()[0].split("=") for line in text.splitlines() if line.startswith(" "))
    return {name: float(value) for name, value in pairs}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_help_gives_the_values_of_a_run_without_options(algorithm):
    described = values_in(ALGORITHMS[algorithm].hyperparameters.__doc__)
    assert described == settings_of_a_new_run(algorithm)["hyperparameters"]


@pytest.mark.parametrize(
    "options",
    [{}, {"minutes": 20, "threads": 2}, {"policy": f"{ROOT}/examples/textbook_resnet.py:ResNet"}],
    ids=["default", "long", "own"],
)
def test_show_settings_prints_what_the_run_would_get_and_writes_nothing(uttt, options):
    flags = (f"--{name}={value}" for name, value in options.items())
    shown = uttt("train", "--algorithm", "klent", "--out", "run", "--show-settings", *flags).out
    assert not Path("run").exists()
    settings = settings_of_a_new_run("klent", **options)
    assert values_in(shown) == settings["hyperparameters"]
    assert f" --opening {settings['opening']} " in shown


def test_only_show_settings_needs_no_folder(uttt):
    assert "--opponent self" in uttt("train", "--show-settings").out
    assert "Missing option '--out'" in uttt("train").error
    assert "Missing option '--out'" in uttt("train", "--show-settings", "--resume").error


def test_the_help_is_short(uttt):
    assert len(uttt("train", "--help").out.splitlines()) <= 40
    assert len(str(inspect.signature(train))) < 800


def refusal_of_a_damaged_run(uttt, damage):
    shutil.copytree(FIXTURES / "run-v3-klent", "run")
    about, arrays = read_arrays(CHECKPOINT, "uttt-run")
    damage(about["settings"])
    write_arrays(CHECKPOINT, about, arrays)
    before = contents("run")
    line = uttt("train", "--out", "run", "--resume", "--steps", 999).error
    assert contents("run") == before
    return line


def holder(settings, name):
    return settings if name in settings else settings["hyperparameters"]


@pytest.mark.parametrize("name", [*STORED, *STORED["hyperparameters"]])
def test_a_missing_setting_is_named(uttt, name):
    line = refusal_of_a_damaged_run(uttt, lambda settings: holder(settings, name).pop(name))
    assert f'"{name}" is missing' in line


@pytest.mark.parametrize(
    ("name", "value"),
    [(name, [7]) for name in STORED]
    + [("steps", None), ("seed", -1), ("opening", True), ("algorithm", "dqn"), ("policy", "rnn")]
    + [("kept", {"cpu": 1}), ("teacher", "cpu"), ("beta", None), ("games", 1.5), ("alpha", "high")],
)
def test_a_damaged_setting_is_named(uttt, name, value):
    def damage(settings):
        holder(settings, name)[name] = value

    assert name in refusal_of_a_damaged_run(uttt, damage)


@pytest.mark.parametrize("beside", ["seed", "beta"])
def test_an_unknown_setting_is_named(uttt, beside):
    line = refusal_of_a_damaged_run(
        uttt, lambda settings: holder(settings, beside).update(colour=1)
    )
    assert "colour" in line
