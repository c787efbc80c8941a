"""Every public class and function says what it is and what it takes, and its examples run."""

import doctest
import importlib
import inspect
import pkgutil
import re

import pytest

NAMES = [
    f"{package}.{name}"
    for package in ("uttt_env", "uttt_agents")
    for name in importlib.import_module(package).__all__
    if getattr(pkgutil.resolve_name(f"{package}.{name}"), "__module__", "").startswith(package)
] + ["uttt_env.sb3.make_vec_env", "uttt_env.aec.env", "uttt_agents.layers.Tactics"]
WITH_EXAMPLES = {
    *("UltimateTicTacToeEnv", "UltimateTicTacToeVectorEnv", "make_vec_env"),
    *("Game", "Games", "Rules", "Record", "Agent", "make_agent", "transform_actions"),
    *("train", "evaluate", "exam", "compare", "rate", "tournament", "Search", "Tactics"),
}
NEEDS = dict.fromkeys(["make_vec_env", "train", "Tactics"], "sb3_contrib") | {"env": "pettingzoo"}


def public(name):
    if needed := NEEDS.get(name.rpartition(".")[2]):
        pytest.importorskip(needed)
    return pkgutil.resolve_name(name)


def parameters(thing):
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return []
    listed = inspect.signature(thing).parameters.values()
    return [each.name for each in listed if each.kind is not each.VAR_KEYWORD]


@pytest.mark.parametrize("name", NAMES)
def test_a_public_name_is_described_with_its_arguments(name):
    thing = public(name)
    text = thing.__doc__
    assert text
    assert not text.startswith(f"{thing.__name__}("), "Python made this one up"
    # An argument is named in backquotes, or at the start of a line of a list.
    pattern = r"`{0}`|^ +(\w+, )*{0}(, \w+)*[:=]"
    assert [p for p in parameters(thing) if not re.search(pattern.format(p), text, re.M)] == []
    members = vars(thing) if inspect.isclass(thing) else ()
    methods = [
        member
        for member in members
        if not member.startswith("_")
        and (inspect.isroutine(members[member]) or isinstance(members[member], property))
    ]
    assert [method for method in methods if not inspect.getdoc(getattr(thing, method))] == []


@pytest.mark.parametrize("name", [n for n in NAMES if n.rpartition(".")[2] in WITH_EXAMPLES])
def test_a_docstrings_example_runs(name):
    example = doctest.DocTestParser().get_doctest(public(name).__doc__, {}, name, None, None)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert (failed, attempted > 0) == (0, True)
