"""Both ends of the protocol: `exec:COMMAND` plays an outside bot, and `uttt engine` is one."""

import itertools
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np

from uttt_agents.execution.processes import AnsweringChild
from uttt_env.arrays import Array
from uttt_env.engine.state import LAST_MOVE, NO_MOVE
from uttt_env.errors import AgentError, ForfeitError, NotationError, OptionError
from uttt_env.game import Game
from uttt_env.players.agent import Agent, Batch, prepare, warn_of_caveats
from uttt_env.position import cell_digits
from uttt_env.rules import PRESETS, Rules
from uttt_env.support.threads import lock_for

MOST_PROCESSES = 64
_LONGEST_LINE = 4096
_MOST_LINES = 1000  # blank ones included; a game needs 41


class ExecBot(Agent):
    """An outside program that speaks the CodinGame protocol: the agent `exec:COMMAND`.

    Args:
        command: Run once for each game. It is split into words, and never given to a shell.
        first_seconds, later_seconds: The limits of its first turn and of the others. They only
            catch a bot that hangs, far above CodinGame's 1 s and 100 ms, so that a busy machine
            decides no game. Reports give the time that the bot really took.
    """

    rules = PRESETS["codingame"]
    one_game_at_a_time = True
    takes_openings = False
    can_forfeit = True

    def __init__(self, command: str, first_seconds: float = 10, later_seconds: float = 2) -> None:
        try:
            self.words = split_command(command)
        except ValueError as error:
            raise OptionError(f"cannot split the command {command!r}: {error}") from error
        if not self.words or "\0" in command:
            raise OptionError("exec takes a command, as in exec:./bot")
        if not shutil.which(self.words[0]):
            raise AgentError(f"cannot run {self.words[0]!r}: no such executable")
        self.name = f"exec:{command}"
        self.first_seconds, self.later_seconds = first_seconds, later_seconds
        # A game is recognised by its position, so callers need not say which game they mean.
        self._playing: list[tuple[Game, AnsweringChild]] = []

    def act(self, batch: Batch) -> list[int]:
        if len(batch) > MOST_PROCESSES:
            raise AgentError(
                f"{self.name} needs a process a game, so at most {MOST_PROCESSES} games"
            )
        return [self._move(game) for game in batch.games()]

    def release(self, states: Array) -> None:
        for state in states:
            if process := self._take_process(state, or_level=True):
                process.close()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_playing": []}  # a process cannot be copied

    def _move(self, game: Game) -> int:
        process, seconds = self._take_process(game.state), self.later_seconds
        if process is None:
            marks = np.count_nonzero(cell_digits(game.state))
            if marks != (0 if game.last_move is None else 1):
                raise AgentError(f"{self.name} can only play a game from the empty board")
            process = AnsweringChild(self.words, _lines, stderr=subprocess.DEVNULL, bufsize=0)
            seconds = self.first_seconds
        try:
            if not process.lines.empty():
                raise ForfeitError(f"wrote {process.receive(seconds)[:40]!r} out of turn")
            process.send(_question(game).encode())
            action = _read_answer(process.receive(seconds), game)
        except BaseException:
            process.close()
            raise
        self._playing.append((game.after([action]), process))
        return action

    def _take_process(self, state: Array, or_level: bool = False) -> AnsweringChild | None:
        """The process that is one move behind `state`, or with `or_level` one that is level."""
        with lock_for(self):
            for index, (known, _) in enumerate(self._playing):
                if _follows(state, known) or (or_level and _same_marks(state, known.state)):
                    return self._playing.pop(index)[1]
        return None


def bot_from_name(argument: str | None) -> Agent:
    return ExecBot(argument or "")


def split_command(command: str, windows: bool = os.name == "nt") -> list[str]:
    """Split as a shell would, except that on Windows a backslash belongs to a path."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if windows:
        lexer.escape = ""
    return list(lexer)


def _lines(output: IO[bytes]) -> Iterator[str]:
    """The bot's lines that are not blank."""
    for _ in range(_MOST_LINES):
        if not (line := output.readline(_LONGEST_LINE)):
            return
        if len(line) == _LONGEST_LINE:
            break
        if text := line.decode("utf-8-sig", errors="replace").strip():
            yield text
    raise ForfeitError("flooded its output")


def _same_marks(state: Array, other: Array) -> bool:
    return np.array_equal(cell_digits(state), cell_digits(other))


def _follows(state: Array, earlier: Game) -> bool:
    last = int(state[LAST_MOVE])
    return last in earlier.legal_moves() and _same_marks(earlier.after([last]).state, state)


def coordinates(action: int) -> str:
    return "-1 -1" if action == NO_MOVE else f"{action // 9} {action % 9}"


def _question(game: Game) -> str:
    legal = game.legal_moves()
    last = NO_MOVE if game.last_move is None else game.last_move
    return "\n".join([coordinates(last), str(len(legal)), *map(coordinates, legal), ""])


def read_coordinates(text: str) -> int | None:
    pair = re.fullmatch(r"([0-8])\s+([0-8])", text)
    return 9 * int(pair[1]) + int(pair[2]) if pair else None


def _read_answer(line: str, game: Game) -> int:
    action = read_coordinates(" ".join(line.split()[:2]))
    if action is None:
        raise ForfeitError(f"answered {line[:40]!r}, not `row col`")
    if action not in game.legal_moves():
        raise ForfeitError(f"answered {coordinates(action)}, which is illegal")
    return action


def serve(agent: Agent, rules: Rules, lines: Iterable[str], seed: int = 0) -> Iterator[str]:
    """Play one game: read the referee's lines, and yield an answer for each turn."""
    prepare(agent, rules)
    warn_of_caveats(agent, rules)
    game = Game(rules)
    stripped = (line.removeprefix("\ufeff").strip() for line in lines)
    told = filter(None, stripped)
    try:
        for line in told:
            last = _action(line)
            if last != NO_MOVE or game.moves:
                game.play(last)
            if _legal_moves(told) != game.legal_moves():
                raise NotationError(
                    f"after {len(game.moves)} moves the referee's legal moves are not those of "
                    f"{rules} rules; the game has to start from the empty board"
                )
            game.play(agent.choose(game, seed))
            yield coordinates(game.moves[-1])
    finally:
        agent.release(game.state[None])


def _legal_moves(lines: Iterator[str]) -> list[int]:
    count = next(lines, "")
    if not re.fullmatch("[0-9]{1,2}", count):
        raise NotationError(f"expected the number of legal moves, not {count[:40]!r}")
    actions = sorted(map(_action, itertools.islice(lines, int(count))))
    if len(actions) < int(count):
        raise NotationError(f"the input ended after {len(actions)} of {count} legal moves")
    return actions


def _action(line: str) -> int:
    if line.split() == ["-1", "-1"]:
        return NO_MOVE
    action = read_coordinates(line)
    if action is None:
        raise NotationError(f"expected a move as `row col`, each from 0 to 8, not {line[:40]!r}")
    return action
