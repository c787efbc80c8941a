"""`isolated:AGENT`: an agent in a process of its own, whose accidents only lose it a game.

The two sides exchange lines of JSON. `Isolated` is our end, and `serve` the child's.
"""

import contextlib
import json
import os
import re
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from typing import IO, Any, NoReturn

import numpy as np

from uttt_agents.execution.processes import AnsweringChild, python_calling, take_pipes
from uttt_agents.execution.seeding import drawing_from, own_process, process_seed
from uttt_agents.loading.source import users_traceback
from uttt_env.arrays import Array
from uttt_env.engine.state import NO_MOVE
from uttt_env.errors import AgentError, ForfeitError, OptionError, PartialForfeitError, UtttError
from uttt_env.game import Game
from uttt_env.players.agent import Agent, Batch, checked_answers
from uttt_env.players.baselines import RandomAgent
from uttt_env.players.make_agent import make_agent
from uttt_env.players.names import AgentName
from uttt_env.rules import Rules
from uttt_env.support import checks
from uttt_env.support.threads import allowed_threads, lock_for, thread_limit

DEFAULT_SECONDS = 2.0
LOADING_SECONDS = 300
_GRACE_SECONDS = 1.0  # lets the child interrupt a slow move itself, which avoids a restart

Message = dict[str, Any]
_LONGEST_TEXT = 4000


class Isolated(Agent):
    """An agent in a process of its own, whose faults forfeit the game. This is no sandbox.

    Args:
        name, observation: As for `make_agent`.
        seconds: The limit for each move.
    """

    can_forfeit = True
    caveats: list[str]

    def __init__(
        self, name: str, seconds: float = DEFAULT_SECONDS, observation: str = "planes"
    ) -> None:
        self.seconds = checks.number("the time limit in seconds", seconds, 0.001, 1e6)
        text = name if isinstance(name, str) else str(AgentName.parse(name))
        self.name = f"isolated:{text}"
        self._order = {"name": text, "observation": observation, "seconds": self.seconds}
        self._order |= {"threads": allowed_threads(), "seed": process_seed()}
        self._folder = os.getcwd()
        self._connection: AnsweringChild | None = None
        self._prepared: Rules | None = None
        about = self._start()
        self.rules = about["rules"] and Rules.from_json(about["rules"])
        self.caveats, self.takes_openings = about["caveats"], about["takes_openings"]
        self.one_game_at_a_time = about["one_game_at_a_time"]

    def prepare(self, rules: Rules) -> None:
        with lock_for(self):
            if self._connection is None:
                self._start()
            if self._prepared != rules:
                # In place, for wrappers that share the list.
                self.caveats[:] = self._load({"prepare": rules.to_json()})["caveats"]
                self._prepared = rules

    def act(self, batch: Batch) -> Array:
        actions, forfeits = np.full(len(batch), NO_MOVE), dict[int, ForfeitError]()
        with lock_for(self):
            answered = 0
            while answered < len(batch):
                answered = self._ask_from(answered, batch, actions, forfeits)
        if forfeits:
            raise PartialForfeitError(actions, forfeits)
        return actions

    def release(self, states: Array) -> None:
        with lock_for(self):
            if self._connection and len(states):
                self._send({"release": states.tolist()})

    def close(self) -> None:
        """End the process. It starts again if the agent is asked again."""
        if self._connection:
            self._connection.close()
        self._connection = self._prepared = None

    def __deepcopy__(self, _memo: object) -> "Isolated":
        return self  # one process serves every match

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_connection": None, "_prepared": None}

    def _ask_from(
        self, row: int, batch: Batch, actions: Array, forfeits: dict[int, ForfeitError]
    ) -> int:
        """Get answers from `row` on, until the process fails. Returns the next row to ask for."""
        try:
            self.prepare(batch.rules)
            rest = {"states": batch.states[row:].tolist(), "streams": batch.streams[row:].tolist()}
            child = self._send(rest)
            while row < len(batch):
                answer = json.loads(child.receive(self.seconds, _GRACE_SECONDS))
                if "action" in answer:
                    actions[row], batch.streams[row] = answer["action"], answer["stream"]
                else:
                    forfeits[row] = ForfeitError(answer["failure"], answer["traceback"])
                row += 1
        except AgentError as error:
            self.close()
            forfeits[row] = ForfeitError(str(error))
            return row + 1
        except BaseException:
            self.close()  # or a late answer would be read as the next one
            raise
        return row

    def _start(self) -> Message:
        command = python_calling(__name__, "serve")
        self._connection = AnsweringChild(command, _whole_lines, cwd=self._folder)
        return self._load(self._order | {"path": sys.path})

    def _send(self, message: Message) -> AnsweringChild:
        assert self._connection
        self._connection.send(json.dumps(message).encode() + b"\n")
        return self._connection

    def _load(self, order: Message) -> Message:
        try:
            answer: Message = json.loads(self._send(order).receive(LOADING_SECONDS))
        except ForfeitError as error:
            answer = {"failure": f"{error} while it was loading"}
        if "failure" in answer:
            self.close()
            raise AgentError(f"{self.name}: {answer['failure']}")
        return answer


def _whole_lines(output: IO[bytes]) -> Iterator[str]:
    return (line.decode() for line in output if line.endswith(b"\n"))  # a kill may cut one off


def isolated_from_name(rest: str, observation: str) -> Agent:
    limit = re.match(r"([0-9]{1,12}(?:\.[0-9]+)?)(ms|s):", rest)
    name = rest[limit.end() :] if limit else rest
    if not name or re.match(r"[0-9.]+(ms|s)?(:|$)", name):
        raise OptionError(
            f"isolated takes an agent, as in isolated:500ms:bot.py:play, not {rest!r}"
        )
    seconds = float(limit[1]) / (1000 if limit[2] == "ms" else 1) if limit else DEFAULT_SECONDS
    return Isolated(name, seconds, observation)


class _OutOfTime(BaseException):
    """Not an `Exception`, which the agent might catch."""


def serve() -> None:
    lines, answers = take_pipes()
    try:
        first = next(orders := map(json.loads, lines))
        with own_process(first.get("seed", 0)):  # an older pickle names none
            for answer in _answers(first, orders):
                print(json.dumps(answer), file=answers, flush=True)
    except (Exception, SystemExit) as error:
        print(json.dumps(_failure(error)), file=answers, flush=True)


def _answers(first: Message, orders: Iterator[Message]) -> Iterator[Message]:
    sys.path[:] = first["path"]
    with thread_limit(first.get("threads")):  # an older pickle names none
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
            with contextlib.suppress(Exception):  # the games are over, so none can be forfeited
                agent.release(np.array(order["release"], np.int16))
        else:
            states = np.array(order["states"], np.int16)[:, None]
            streams = np.array(order["streams"], np.uint64)[:, None]
            for state, stream in zip(states, streams, strict=True):
                yield _answer(agent, Batch(rules, state, stream), first["seconds"])


def _load_kernels(rules: Rules) -> None:
    """Load the kernels that agents often use, before any move is timed."""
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
