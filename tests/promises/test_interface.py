"""A program that follows a release's manual, examples and `help()` keeps working.

fixtures/interface.txt lists what those offer. Change or drop a line only with an upgrade step in
docs/changelog.md.
"""

import dataclasses
import importlib
import inspect
import re
from importlib.metadata import entry_points

import gymnasium
import pytest
import typer

import uttt_env
from support import FIXTURES
from uttt_agents.cli.app import app
from uttt_env.options import ILLEGAL_MOVES, Options
from uttt_env.players.names import FILE_GROUP, WRAPPER_GROUP, agent_names
from uttt_env.spaces import OBSERVATION_KINDS


def describe_call(name, function):
    """A line for each parameter, so that adding one later changes no promised line."""
    for index, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = index if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else "-"
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        shown = "" if callable(parameter.default) else default
        if parameter.name != "self" and parameter.kind is not parameter.VAR_POSITIONAL:
            yield f"{name}({place}: {parameter.name}{shown})"


def members(kind):
    """Those that `help` explains. What an agent overrides is promised once, under `Agent`."""
    is_an_agent = uttt_env.Agent in kind.__mro__[1:]
    for base in (each for each in kind.__mro__ if each.__module__.startswith("uttt_")):
        for name, member in vars(base).items():
            is_code = inspect.isroutine(member) or isinstance(member, property)
            is_explained = is_code or re.search(rf"\b{name}\b", kind.__doc__)
            is_overridden = is_an_agent and hasattr(uttt_env.Agent, name)
            if is_explained and not (name.startswith("_") or is_overridden):
                yield name


def describe(name, thing):
    yield name
    if inspect.isclass(thing) and not issubclass(thing, Exception):
        yield from describe_call(name, thing.__init__)
        fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
        yield from (f"{name}.{field.name}" for field in fields)
        for member in members(thing):
            yield from describe(f"{name}.{member}", getattr(thing, member))
    elif inspect.isfunction(thing) or inspect.ismethod(thing):
        yield from describe_call(name, thing)


def interface():
    from uttt_agents.layers import BoardNetwork, Tactics

    for package in "uttt_env", "uttt_agents", "uttt_agents.sb3":
        module = importlib.import_module(package)
        for name in module.__all__:
            yield from describe(f"{package}.{name}", getattr(module, name))
    yield from describe("uttt_env.sb3.make_vec_env", uttt_env.sb3.make_vec_env)
    yield from describe("uttt_env.aec.env", uttt_env.aec.env)
    yield from describe("uttt_agents.layers.Tactics", Tactics)
    yield from describe("uttt_agents.layers.BoardNetwork", BoardNetwork)
    yield from describe_call("options", Options.checked)
    yield from (f"id {name}" for name in gymnasium.registry if "TicTacToe" in name)
    yield from (f"agent {name}" for name in agent_names())
    for group in FILE_GROUP, WRAPPER_GROUP:
        yield from (f"{group} {entry.name}" for entry in entry_points(group=group))
    yield from (f"observation {kind}" for kind in OBSERVATION_KINDS)
    yield from (f"illegal_move {choice}" for choice in ILLEGAL_MOVES)
    yield f"uttt_env.symmetry.INVERSE = {uttt_env.symmetry.INVERSE.tolist()}"
    for name, command in typer.main.get_command(app).commands.items():
        for parameter in command.params:
            for flag in parameter.opts + parameter.secondary_opts:
                yield f"uttt {name} {flag} = {parameter.default!r}"


def test_the_interface_is_what_was_promised():
    pytest.importorskip("sb3_contrib"), pytest.importorskip("pettingzoo")
    promised, present = set((FIXTURES / "interface.txt").read_text().splitlines()), set(interface())
    assert promised - present == set(), "these promises are broken"
    assert present - promised == set(), "add these to interface.txt"
