import os
import subprocess
import sys

import pytest

from support import ROOT


class Environment:
    """A new virtual environment outside the checkout."""

    def __init__(self, folder):
        self.folder = folder
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)

    def run(self, program, *arguments, status=0, **variables):
        command = [self.folder / "bin" / program, *map(str, arguments)]
        done = subprocess.run(
            command, capture_output=True, text=True, check=False, env=os.environ | variables
        )
        assert done.returncode == status, (done.stdout + done.stderr)[-6000:]
        return done.stdout + done.stderr

    def install(self, *requirements, pinned=True):
        pins = ["--constraint", ROOT / "constraints.txt"] if pinned else []
        self.run("python", "-m", "pip", "install", "--quiet", "--no-compile", *pins, *requirements)


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path / "venv")


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Built from the sdist, so it shows that both are whole."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))
