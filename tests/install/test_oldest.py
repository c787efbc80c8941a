import re
from pathlib import Path

from support import ROOT


def test_the_suite_passes_at_the_lowest_versions_allowed(environment, wheel):
    """With every extra but those that bring torch or Ray."""
    bounds = re.findall(r'"([\w-]+)>=([\d.]+)', (ROOT / "pyproject.toml").read_text())
    Path("lowest.txt").write_text("".join(f"{name}=={lowest}\n" for name, lowest in bounds))
    extras = "tui,gif,plot,pettingzoo,onnx,test"
    environment.install("--constraint", "lowest.txt", f"{wheel}[{extras}]", "onnx", pinned=False)
    assert environment.run("python", "-c", "import numpy; print(numpy.__version__)") == "2.0.0\n"
    assert " passed" in environment.run(
        "pytest", "--numprocesses", 2, ROOT / "tests", ROOT / "tests/examples"
    )
