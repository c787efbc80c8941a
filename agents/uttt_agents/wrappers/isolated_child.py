"""The process of an `isolated:` agent."""

import contextlib
import json
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from typing import NoReturn

import numpy as np

from uttt_agents.execution.processes import take_pipes
from uttt_agents.execution.seeding import drawing_from, own_process
from uttt_agents.loading.source import users_traceback
from uttt_agents.wrappers.isolated import Message
from uttt_env.errors import UtttError
from uttt_env.game import Game
from uttt_env.players.agent import Agent, Batch, checked_answers
from uttt_env.players.baselines import RandomAgent
from uttt_env.players.make_agent import make_agent
from uttt_env.rules import Rules
from uttt_env.support.threads import core_count, thread_limit

_LONGEST_TEXT = 4000


class _OutOfTime(BaseException):
    """Not an `Exception`, which the agent might catch."""


def main() -> None:
    lines, answers = take_pipes()
    try:
        first = next(orders := map(json.loads, lines))
        with own_process(first.get("seed", 0)):  # an older pickle names none
            for answer in _serve(first, orders):
                print(json.dumps(answer), file=answers, flush=True)
    except (Exception, SystemExit) as error:
        print(json.dumps(_failure(error)), file=answers, flush=True)


def _serve(first: Message, orders: Iterator[Message]) -> Iterator[Message]:
    sys.path[:] = first["path"]
    with thread_limit(first.get("threads", core_count())):  # an older pickle names none
        agent, rules = make_agent(first["name"], first["observation"]), Rules()
    yield {
        "rules": agent.rules and agent.rules.to_json(),
        "caveats": list(agent.caveats),
        "takes_openings": agent.takes_openings,
        "one_game_at_a_time": agent.one_game_at_a_time,
    }
    for order in orders:
        if "prepare" in order:
            rules = Rules.from_json(order["prepare"])
            agent.prepare(rules)
            _load_kernels(rules)
            yield {"caveats": list(agent.caveats)}
        elif "release" in order:
            with contextlib.suppress(Exception):  # those games are over, so there is none to lose
                agent.release(np.array(order["release"], np.int16))
        else:
            states = np.array(order["states"], np.int16)[:, None]
            streams = np.array(order["streams"], np.uint64)[:, None]
            for state, stream in zip(states, streams, strict=True):
                yield _answer(agent, Batch(rules, state, stream), first["seconds"])


def _load_kernels(rules: Rules) -> None:
    """Those that an agent is likely to use, so that loading them is not on its clock."""
    game, chance = Game(rules), RandomAgent()
    for _ in range(2):
        game.play(chance.choose(game))
    game.legal_moves()
    games = Batch.of(game).as_games()
    games.play(chance.choose_each(games))


def _answer(agent: Agent, batch: Batch, seconds: float) -> Message:
    try:
        with drawing_from(batch), _time_limit(seconds):
            action = checked_answers(agent, batch).item()
        return {"action": action, "stream": batch.streams.item()}
    except BaseException as error:
        return _failure(error)


@contextlib.contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Where there is no alarm, or code ignores it, the parent ends this process instead."""

    def ring(*_signal: object) -> NoReturn:
        raise _OutOfTime(f"no answer within {seconds:g} s")

    began = time.perf_counter()
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, ring)
        signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_REAL, 0)
    if time.perf_counter() - began > seconds:
        ring()


def _failure(error: BaseException) -> Message:
    ours = isinstance(error, UtttError | _OutOfTime)
    reason = str(error) if ours else f"{type(error).__name__}: {error}"
    trace = users_traceback(error) or "".join(traceback.format_exception(error))
    return {"failure": " ".join(reason.split())[:500], "traceback": trace[-_LONGEST_TEXT:]}
