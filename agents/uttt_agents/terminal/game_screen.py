"""The full-screen front's game."""

import threading
from collections.abc import Callable
from typing import ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Footer, Static

from uttt_agents.terminal.session import Session, announce_starter, describe_clock, describe_player
from uttt_agents.terminal.widgets import BoardView, EndScreen, RulesScreen
from uttt_env.engine.state import ACTION_AT, BOARD_OF
from uttt_env.errors import UtttError
from uttt_env.game import Game
from uttt_env.move_text.notation import TypedEntry
from uttt_env.render.text import describe_last_move, describe_move, describe_score, describe_turn
from uttt_env.rules import PLAYERS
from uttt_env.support.printing import printable

Thought = TypeVar("Thought")
_HELP = "Click a cell, use the arrows and Enter, or type row col (1 to 3)."


class GameScreen(Screen[None]):
    DEFAULT_CSS = """
    GameScreen #left { width: 44; padding-left: 1; }
    GameScreen #header { height: 4; margin-top: 1; text-wrap: nowrap; text-overflow: ellipsis; }
    GameScreen #side { padding: 1; }
    GameScreen #side Static { margin-bottom: 1; }
    GameScreen #clocks { text-wrap: nowrap; text-overflow: ellipsis; }
    GameScreen #message { color: $warning; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "cursor(-1, 0)", show=False),
        Binding("down", "cursor(1, 0)", show=False),
        Binding("left", "cursor(0, -1)", show=False),
        Binding("right", "cursor(0, 1)", show=False),
        Binding("escape,backspace", "forget_typing", show=False),
        Binding("enter", "play_cursor", "Play"),
        Binding("u", "undo", "Undo"),
        Binding("r", "restart", "Restart"),
        Binding("s", "save", "Save"),
        Binding("h", "hint", "Hint"),
        Binding("question_mark", "rules", "Rules"),
        Binding("q", "app.quit", "Quit"),
    ]

    class AgentFailed(Message):
        def __init__(self, error: Exception) -> None:
            super().__init__()
            self.error = error

    def __init__(self, session: Session, blink: bool) -> None:
        super().__init__()
        self.session = session
        self.board = BoardView(session.game, blink)
        self._entry = TypedEntry()
        self._typed_row: int | None = None

    def compose(self) -> ComposeResult:
        with Horizontal():
            with Vertical(id="left"):
                yield Static(id="header", markup=False)
                yield self.board
            with Vertical(id="side"):
                for name in ("clocks", "status", "message"):
                    yield Static(id=name, markup=False)
        yield Footer()

    def on_mount(self) -> None:
        self.set_interval(0.2, self._show_clocks)
        self._game_changed()

    def on_key(self, event: events.Key) -> None:
        digit = event.character or ""
        if not (digit.isascii() and digit.isdigit()) or not self._may_move():
            return
        if digit not in "123":
            self._say("Rows and columns go from 1 to 3.")
        elif self._typed_row is None:
            self._typed_row = int(digit)
        else:
            row, self._typed_row = self._typed_row, None
            self._attempt(lambda: self._enter(row, int(digit)))
        self._show()

    def on_board_view_clicked(self, event: BoardView.Clicked) -> None:
        self.board.cursor = event.action
        self.action_play_cursor()

    def action_cursor(self, down: int, right: int) -> None:
        self.board.move_cursor(down, right)

    def action_play_cursor(self) -> None:
        game, action = self.session.game, self.board.cursor
        if not self._may_move():
            return
        if action in game.legal_moves():
            self._play(action)
        elif BOARD_OF[action] in game.playable_boards():
            self._say("That cell is taken.")
        else:
            self._say(f"Not there: {describe_turn(game)}.")

    def action_forget_typing(self) -> None:
        self._entry, self._typed_row = TypedEntry(), None
        self._show()

    def action_undo(self) -> None:
        self._attempt(self.session.undo, self._game_changed)

    def action_restart(self) -> None:
        self._attempt(self.session.restart, self._game_changed)

    def action_save(self) -> None:
        self._attempt(lambda: self._say(f"Saved to {self.session.save()}"))

    def action_hint(self) -> None:
        if self._may_move():
            self._say("Looking for a hint...")
            self._think(self.session.hint, self._show_hint)

    def action_rules(self) -> None:
        self.app.push_screen(RulesScreen(self.session.game.rules))

    def _may_move(self) -> bool:
        return not (self.session.game.result or self.session.agent_to_move)

    def _enter(self, row: int, column: int) -> None:
        action = self._entry.enter(self.session.game, row, column)
        self._say("")
        if action is not None:
            self._play(action)

    def _play(self, action: int) -> None:
        self.session.play(action)
        self._game_changed()

    def _accept(self, game: Game) -> None:
        self.session.accept(game)
        self._game_changed()

    def _show_hint(self, action: int) -> None:
        self.board.cursor = action
        self._say(f"Hint: {describe_move(action)}. Enter plays it.")
        self._show()

    def _attempt(self, *steps: Callable[[], None]) -> None:
        try:
            for step in steps:
                step()
        except UtttError as error:
            self._say(str(error))

    def _think(self, think: Callable[[Game], Thought], then: Callable[[Thought], None]) -> None:
        """Think in the background. The thought is dropped if the game has moved on meanwhile."""
        game = self.session.game

        def deliver(thought: Thought) -> None:
            if self.session.game is game:
                then(thought)

        def work() -> None:
            try:
                self.call_later(deliver, think(game))
            except UtttError as error:
                self.call_later(self._say, str(error))
            except Exception as error:
                self.post_message(self.AgentFailed(error))

        # Not a Textual worker: quitting would wait for a long search to end.
        threading.Thread(target=work, daemon=True).start()

    def _game_changed(self) -> None:
        session, game = self.session, self.session.game
        self._say("" if game.moves else announce_starter(session))
        if session.save_problem:
            self._say(f"Not saved: {session.save_problem}")
        legal = game.legal_moves()
        if legal and self.board.cursor not in legal:
            centre = int(ACTION_AT[BOARD_OF[legal[0]], 4])
            self.board.cursor = centre if centre in legal else legal[0]
        self.action_forget_typing()
        if game.result:
            self.app.push_screen(EndScreen(session), self._after_the_end)
        elif session.agent_to_move:
            self._think(session.agent_turn, self._accept)

    async def _after_the_end(self, action: str | None) -> None:
        if action:
            await self.run_action(action)

    def _show(self) -> None:
        session, game = self.session, self.session.game
        self.board.show(game, self._entry.picked_board)
        header = describe_score(session.record.score), describe_turn(game), describe_last_move(game)
        self._write("header", "\n".join(header))
        self._write("status", self._status())
        self._show_clocks()

    def _status(self) -> str:
        game = self.session.game
        if not self._may_move():
            return "" if game.result else f"{game.to_move} is thinking..."
        board = self._entry.board_in_play(game)
        wanted = "Board" if board is None else f"Cell in board {board + 1}"
        return f"{_HELP}\n\n{wanted}: {self._typed_row or '_'} _"

    def _show_clocks(self) -> None:
        session = self.session
        clocks = (
            f"{describe_clock(session.seconds(p)):>5}  {describe_player(session, p)}"
            for p in PLAYERS
        )
        self._write("clocks", "\n".join([f"Rules: {session.game.rules}", *clocks]))

    def _say(self, message: str) -> None:
        self._write("message", printable(message))

    def _write(self, name: str, text: str) -> None:
        for widget in self.query(f"#{name}").results(Static):  # none once the app is closing
            widget.update(text)
