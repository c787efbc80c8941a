"""The examples, the notebook and the walk-through run as they are written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from platforms import needs_rust
from support import ROOT, python

pytestmark = pytest.mark.long
EXAMPLES = ROOT / "examples"


def score_in(output):
    return float(re.findall(r"score (\d\.\d+)", output)[-1])


def test_random_episode():
    assert re.search(
        r"(wins the game|a draw).*reward -?[01]", python(EXAMPLES / "random_episode.py"), re.S
    )


@pytest.mark.parametrize("name", ["evaluate_policy.py", "custom_opponent.py"])
def test_examples_that_evaluate(name):
    assert ", 0 illegal moves" in python(EXAMPLES / name)


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("torch_ppo.py", 150_000),
        ("train_maskable_ppo.py", 80_000),
        ("masked_dqn.py", 80_000),
        ("shaped_reward.py", 80_000),
    ],
)
def test_examples_that_learn(name, steps):
    pytest.importorskip("sb3_contrib")
    assert score_in(python(EXAMPLES / name, steps)) > 0.62


def test_one_network_learns_both_sides():
    pytest.importorskip("sb3_contrib")
    assert score_in(python(EXAMPLES / "two_sided_selfplay.py", 50)) > 0.58


def test_a_batched_search_beats_the_network_that_guides_it():
    assert score_in(python(EXAMPLES / "batched_search.py", "champion:1", 24)) > 0.6


@pytest.mark.parametrize("name", ["two_sided_selfplay.py", "batched_search.py"])
def test_examples_of_games_are_short_and_public(name):
    source = (EXAMPLES / name).read_text()
    assert len(source.splitlines()) < 100
    assert re.findall(r"uttt_\w+\.\w+", source) == []


def test_a_custom_network_from_another_script_is_an_agent(uttt):
    pytest.importorskip("sb3_contrib")
    score = score_in(python(EXAMPLES / "custom_training.py", 2000))
    report = uttt("eval", "trusted:custom/best_model.zip", "--opponent", "random", "--json").json
    assert report["score"] == pytest.approx(score, abs=1e-3)


def test_the_commands_of_the_textbook_network(uttt, monkeypatch):
    """As its docstring gives them, but with a few steps and games."""
    pytest.importorskip("sb3_contrib")
    monkeypatch.setattr("uttt_agents.training.loop._EVALUATIONS", 2)
    source = Path(shutil.copy(EXAMPLES / "textbook_resnet.py", ".")).read_text()
    commands = [shlex.split(line) for line in re.findall("^uttt (.*)", source, re.M)]
    assert len(commands) == 5
    for command in commands:
        outcome = uttt(*command, *(("--steps", 256) if command[0] == "train" else ("--games", 2)))
        assert (outcome.status, bool(outcome.out)) == (0, True), outcome.err


def test_the_walk_through(uttt, monkeypatch):
    """As it is written, but with runs of a few steps and one evaluation each."""
    pytest.importorskip("sb3_contrib")
    monkeypatch.setattr("uttt_agents.training.loop._EVALUATIONS", 1)
    page = (ROOT / "docs/walkthrough.md").read_text("utf-8")
    Path("net.py").write_text(re.findall(r"```python\n(.*?)```", page, re.S)[0])
    commands = "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).splitlines()
    assert len(commands) > 10
    for command in commands:
        outcome = uttt(*shlex.split(command.replace("--minutes 1", "--steps 9000"))[1:])
        assert (outcome.status, bool(outcome.out)) == (0, True), command + outcome.err


@needs_rust
def test_the_notebook_runs_and_frames_replace_each_other():
    pytest.importorskip("sb3_contrib")
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(ROOT / "examples/tour.ipynb", 4)
    human = """
import gymnasium
env = gymnasium.make("uttt_env:UltimateTicTacToe-v0", render_mode="human")
env.reset(), env.step(40);
"""
    notebook.cells.append(nbformat.v4.new_code_cell(human))
    NotebookClient(notebook, timeout=600).execute()
    *_, watched, rendered = (cell.outputs for cell in notebook.cells if cell.cell_type == "code")
    assert [output.output_type for output in watched] == ["display_data", "execute_result"]
    assert re.search("wins the game|is a draw", watched[0].data["text/html"])
    assert "<table" in watched[1].data["text/html"]
    assert ["action 30" in output.data["text/plain"] for output in rendered] == [True]
