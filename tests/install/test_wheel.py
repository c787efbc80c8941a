import json
import re
import shutil
import zipfile
from pathlib import Path

from support import ENV_ID, FIXTURES, ROOT, readme_script, score_in

USER_SCRIPT = f"""
import gymnasium
import uttt_agents
from uttt_env import Game, UltimateTicTacToeEnv

env = gymnasium.make("{ENV_ID}", opponent="mcts:10")
env.reset(seed=0)
env.step(40)
moves: list[int] = Game(rules="super").legal_moves()
score: float = uttt_agents.evaluate("cpu", games=10).score
UltimateTicTacToeEnv(opponent=["cpu", "random"], agent="O").action_masks()
"""


def check_the_core(environment, **variables):
    Path("user.py").write_text(USER_SCRIPT)
    environment.run("python", "user.py", **variables)
    report = environment.run("uttt", "eval", "champion", "--games", 10, "--json", **variables)
    assert json.loads(report)["wins"] == 10
    assert "wins the game" in environment.run("uttt", "watch", "line-builder", **variables)
    assert "No module named 'torch'" in environment.run("python", "-c", "import torch", status=1)


def check_the_script_of_the_readme(environment):
    Path("script.py").write_text(readme_script())
    assert score_in(environment.run("python", "script.py")) >= 0.93


def check_the_commands_for_rl_zoo(environment):
    source = Path(shutil.copy(ROOT / "examples/rl_zoo.py", ".")).read_text().replace("\\\n", "")
    training, scoring = map(str.split, re.findall("^(?:python|uttt) .*", source, re.M))
    environment.run(*training, "--seed", 0, HF_HUB_OFFLINE="1")  # it imports the hub's client
    assert score_in(environment.run(*scoring, "--opponent", "mcts:100")) > 0.6


def test_the_wheel_holds_two_typed_packages(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {"uttt_env/py.typed", "uttt_agents/py.typed"} <= set(names)
    folders = {name.split("/")[0] for name in names if "dist-info" not in name}
    assert folders == {"uttt_env", "uttt_agents"}


def test_the_wheel_beside_openai_agents_then_typed_then_with_each_extra(environment, wheel):
    environment.install(wheel, "openai-agents", "mypy")
    check_the_core(environment)
    environment.run("python", "-c", "from agents import Agent, Runner")
    environment.run("mypy", "--strict", "user.py")
    Path("wrong.py").write_text("from uttt_env import Game\ntext: str = Game().legal_moves()\n")
    assert "list[int]" in environment.run("mypy", "wrong.py", status=1)
    assert '".[train]"' in environment.run("uttt", "train", "--out", "run", status=1)

    model = FIXTURES / "export-v1.onnx"
    assert '".[onnx]"' in environment.run("uttt", "eval", model, status=1)
    environment.install(f"{wheel}[onnx]")
    assert "super rules" in environment.run("uttt", "exam", model)
    assert "No module named 'torch'" in environment.run("python", "-c", "import torch", status=1)

    environment.install(f"{wheel}[train]")
    environment.run("uttt", "train", "--steps", 10_000, "--out", "run")
    assert ", 0 illegal moves" in environment.run("uttt", "eval", "run", "--games", 10)
    assert "Saved" in environment.run("uttt", "export", "run", "run.onnx")
    check_the_script_of_the_readme(environment)
    environment.install("rl-zoo3", pinned=False)
    check_the_commands_for_rl_zoo(environment)


def test_a_git_url_installed_where_nothing_can_be_written(environment):
    environment.install(f"git+{ROOT.as_uri()}")
    # A file where each cache folder would go stops even root, who ignores permissions.
    for marker in environment.folder.glob("lib/*/site-packages/uttt_*/**/__init__.py"):
        marker.with_name("__pycache__").touch()
    Path("home").touch()
    nowhere = str(Path("home/cache").absolute())
    check_the_core(environment, HOME=nowhere, XDG_CACHE_HOME=nowhere)
    assert not list(environment.folder.rglob("*.nbi"))
