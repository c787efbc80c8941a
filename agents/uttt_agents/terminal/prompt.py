"""The plain front: typed moves and commands, line by line."""

import io
import sys
import textwrap
from collections import deque
from collections.abc import Iterator

from uttt_agents.terminal.session import (
    Session,
    announce_starter,
    describe_clock,
    describe_player,
    rules_page,
)
from uttt_env.errors import NotationError, UtttError
from uttt_env.move_text.notation import TypedEntry
from uttt_env.move_text.words import read_numbers, read_words
from uttt_env.render.text import describe_move, draw_frame, wants_colour
from uttt_env.rules import PLAYERS
from uttt_env.support.files import best_reading, user_path
from uttt_env.support.printing import counted, printable

COMMANDS = "undo, restart, save [FILE], hint, rules, quit"
_LONGEST_LINE = 100_000


def play_at_prompt(session: Session) -> None:
    """Play until `quit` or the end of the input."""
    _Prompt(session).run()


class _Prompt:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.lines = _input_lines()
        self.entry = TypedEntry()
        self.numbers: deque[int] = deque()  # typed ahead and not used yet

    def run(self) -> None:
        print(f"Type moves as `row col`, each 1 to 3. Commands: {COMMANDS}.")
        self._announce()
        while True:
            if self.session.agent_to_move:
                self.session.accept(self.session.agent_turn(self.session.game))
                self._show()
            elif self.numbers and self.session.game.result:
                print(f"The game is over, with {counted(len(self.numbers), 'number')} left unused.")
                self.numbers.clear()
            elif len(self.numbers) >= 2:
                self._enter(self.numbers.popleft(), self.numbers.popleft())
            elif not self._read_line():
                return

    def _read_line(self) -> bool:
        print(self._question(), end="", flush=True)
        line = next(self.lines, "")
        if not line or not sys.stdin.isatty():
            print()
        words = read_words(line)
        command = words[0].lower() if words else ""
        if not line or command in ("quit", "exit", "q"):
            return False
        try:
            if not self._obey(command, line):
                self.numbers += [n for word in words for n in read_numbers(word, "typed")]
        except NotationError as error:
            self.numbers.clear()
            print(f"{printable(str(error))}. Commands: {COMMANDS}.")
        except UtttError as error:
            print(printable(str(error)))
        return True

    def _obey(self, command: str, line: str) -> bool:
        session = self.session
        if command == "undo":
            if self.entry.picked_board is None:
                session.undo()
            self._forget_typing()
            self._show()
        elif command == "restart":
            session.restart()
            self._forget_typing()
            self._announce()
        elif command == "save":
            name = "".join(line.strip().split(maxsplit=1)[1:]).strip("\"'")
            path = user_path(name.replace("\0", "")) if name else None
            print(f"Saved to {printable(str(session.save(path)))}")
        elif command == "hint":
            print(f"Hint: {describe_move(session.hint(session.game))}")
        elif command in ("rules", "help", "?"):
            print(*map(textwrap.fill, rules_page(session.game.rules)), sep="\n\n")
        else:
            return False
        return True

    def _enter(self, row: int, column: int) -> None:
        try:
            action = self.entry.enter(self.session.game, row, column)
        except UtttError as error:
            print(f"Refused: {error}.")
            return
        if action is not None:
            self.session.play(action)
            self._show()

    def _forget_typing(self) -> None:
        self.entry = TypedEntry()
        self.numbers.clear()

    def _question(self) -> str:
        game = self.session.game
        if game.result:
            return "restart, undo, save or quit> "
        board = self.entry.board_in_play(game)
        wanted = "board" if board is None else f"cell in board {board + 1}"
        begun = f"{self.numbers[0]} " if self.numbers else ""
        return f"{game.to_move}, {wanted} (row col)> {begun}"

    def _announce(self) -> None:
        if not self.session.game.moves:
            print(announce_starter(self.session))
        self._show()

    def _show(self) -> None:
        session = self.session
        clocks = (
            f"{describe_player(session, p)} {describe_clock(session.seconds(p))}" for p in PLAYERS
        )
        print("", "   ".join(clocks), sep="\n")
        print(
            draw_frame(session.game, session.record.score, sys.stdout.isatty() and wants_colour())
        )
        if session.save_problem:
            print(f"Not saved: {printable(session.save_problem)}")


def _input_lines() -> Iterator[str]:
    """Piped input may be UTF-16, carry a byte-order mark, or be no text at all."""
    if isinstance(sys.stdin, io.TextIOWrapper):
        peek = None if sys.stdin.isatty() else getattr(sys.stdin.buffer, "peek", None)
        reading = best_reading(peek(_LONGEST_LINE)) if peek else None
        encoding = reading.encoding if reading else None
        sys.stdin.reconfigure(encoding=encoding, errors="replace", newline=None)
    while line := sys.stdin.readline(_LONGEST_LINE):
        yield line
