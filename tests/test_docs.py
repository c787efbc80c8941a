"""The Python of the README and the docs runs as it is written, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

from support import ROOT
from uttt_agents.training.algorithms import ALGORITHMS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCKS = [
    pytest.param(code, id=f"{page.stem}-{index}")
    for page in PAGES
    for index, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
]


@pytest.mark.parametrize("code", BLOCKS)
def test_documented_code(code):
    for package, sign in ("sb3_contrib", "sb3"), ("pettingzoo", "aec"), ("torch", "torch"):
        if sign in code:
            pytest.importorskip(package)
    # The README's script runs for its whole minute in tests/install.
    exec(code.replace("450_000", "2048"), {"__name__": "documented"})


def tree_of(page):
    """The names that the page's tree lists in each folder that it opens."""
    listed, parents = {}, {}
    for line in page.read_text("utf-8").split("```\n")[1].splitlines():
        depth = (len(line) - len(line.lstrip())) // 2
        names = [name.rstrip("/") for name in line.strip().split("  ")[0].split()]
        folder = parents[depth - 1] if depth else ROOT
        parents[depth] = folder / names[-1]
        if depth:
            listed.setdefault(folder, set()).update(names)
    return listed


def test_each_folder_that_the_tree_opens_holds_exactly_what_it_lists():
    listed = tree_of(ROOT / "docs/architecture.md")
    assert {ROOT / "uttt_env", ROOT / "agents/uttt_agents"} <= listed.keys()
    for folder, names in listed.items():
        packages = (path.parent for path in folder.glob("*/__init__.py"))
        assert names == {path.name for path in [*folder.glob("[a-z]*.py"), *packages]}, folder


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = Path(page.parent, name or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_help_agrees_with_the_table_of_learners(uttt):
    page, shown = (ROOT / "docs/training.md").read_text("utf-8"), uttt("--help").out
    rows = re.findall(r"^\| `(train --algorithm \w+|selfplay)` \| (.*?) \|", page, re.M)
    assert {learner.split()[-1] for learner, _ in rows} == {*ALGORITHMS, "selfplay"}
    assert " ".join(shown.split()).endswith(" ".join(" ".join(row) for row in rows))
