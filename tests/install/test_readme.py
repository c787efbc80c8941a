"""The README as a user follows it, in the system's shell. `make test-windows` runs this."""

import re
import shutil
import subprocess

from support import ROOT, python, readme_script, score_in


def test_the_readmes_commands_run():
    shutil.copytree(ROOT / "examples", "examples")
    printed = {}
    for command in re.findall("^uttt .*", (ROOT / "README.md").read_text("utf-8"), re.M):
        done = subprocess.run(command, shell=True, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"{command}\n{done.stderr}"
        printed.setdefault(command.split()[1], done.stdout)
    assert score_in(printed["eval"]) > 0.95
    assert "wins the game" in printed["watch"]


def test_the_readmes_script_reaches_its_score():
    assert score_in(python("-c", readme_script())) >= 0.93
