import re
from pathlib import Path

import pytest

from support import ROOT


def write_lowest(**instead):
    bounds = dict(re.findall(r'"([\w-]+)>=([\d.]+)', (ROOT / "pyproject.toml").read_text()))
    lines = (f"{name}=={version}\n" for name, version in (bounds | instead).items())
    Path("lowest.txt").write_text("".join(lines))


def test_the_suite_passes_at_the_lowest_versions_allowed(environment, wheel):
    """With every extra but those that bring torch or Ray."""
    write_lowest()
    extras = "tui,gif,plot,pettingzoo,onnx,test"
    environment.install("--constraint", "lowest.txt", f"{wheel}[{extras}]", "onnx", pinned=False)
    assert environment.run("python", "-c", "import numpy; print(numpy.__version__)") == "2.0.0\n"
    assert " passed" in environment.run("pytest", "--numprocesses", 2, ROOT / "tests")


@pytest.mark.parametrize("torch", ["pinned_torch", "lowest_torch"])
def test_networks_export_at_the_lowest_versions_allowed(environment, wheel, torch):
    pinned = re.search(r"^torch==(.*)", (ROOT / "constraints.txt").read_text(), re.M)[1]
    write_lowest(**{"torch": pinned} if torch == "pinned_torch" else {})
    environment.install("--constraint", "lowest.txt", f"{wheel}[train,test]", pinned=False)
    names = "exporting/test_modules", "training/test_latest_weights", "test_layers"
    tests = (ROOT / f"tests/{name}.py" for name in names)
    assert "skipped" not in environment.run("pytest", "--numprocesses", 2, *tests)
