"""The parts of the full-screen front: the board, and the pages of the rules and the end."""

from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical, VerticalScroll
from textual.message import Message
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Footer, Static

from uttt_agents.terminal.session import Session, rules_page
from uttt_env.drawing.board import action_at, place_of
from uttt_env.game import Game
from uttt_env.render.text import colour_board, describe_score, describe_turn
from uttt_env.rules import Rules

_BLINK_SECONDS = 0.5


class BoardView(Widget):
    DEFAULT_CSS = "BoardView { width: 41; height: 17; }"
    ALLOW_SELECT = False

    class Clicked(Message):
        def __init__(self, action: int) -> None:
            super().__init__()
            self.action = action

    def __init__(self, game: Game, blink: bool) -> None:
        super().__init__()
        self.game, self.boards_in_play = game, game.playable_boards()
        self.cursor = 40
        self.lit = True
        self._blink = blink

    def on_mount(self) -> None:
        if self._blink:
            self.set_interval(_BLINK_SECONDS, self._toggle)

    def show(self, game: Game, picked_board: int | None) -> None:
        self.game = game
        self.boards_in_play = game.playable_boards() if picked_board is None else [picked_board]
        self.refresh()

    def move_cursor(self, down: int, right: int) -> None:
        row, column = divmod(self.cursor, 9)
        self.cursor = 9 * ((row + down) % 9) + (column + right) % 9
        self.refresh()

    def render(self) -> Text:
        lines = colour_board(self.game, self.boards_in_play if self.lit else []).split("\n")
        texts = [Text.from_ansi(line) for line in lines]
        if not self.game.result:
            # Brackets rather than a colour, so that the cursor shows on any terminal.
            x, y = place_of(self.cursor)
            line = texts[y]
            line.pad_right(3)
            bracket = "bold green"
            texts[y] = Text.assemble(
                line[:x], ("[", bracket), line[x + 1 : x + 2], ("]", bracket), line[x + 3 : 41]
            )
        return Text("\n", no_wrap=True).join(texts)

    def on_click(self, event: events.Click) -> None:
        action = action_at(event.x, event.y)
        if action is not None:
            self.post_message(self.Clicked(action))

    def _toggle(self) -> None:
        self.lit = not self.lit
        self.refresh()


class RulesScreen(ModalScreen[None]):
    DEFAULT_CSS = """
    RulesScreen { background: $background; }
    RulesScreen VerticalScroll { padding: 1 2; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [("escape,enter,q,question_mark", "dismiss", "Back")]

    def __init__(self, rules: Rules) -> None:
        super().__init__()
        self._rules = rules

    def compose(self) -> ComposeResult:
        yield VerticalScroll(Static("\n\n".join(rules_page(self._rules)), markup=False))
        yield Footer()


class EndScreen(ModalScreen[str]):
    """Stands beside the final board. It returns the name of the game screen's next action."""

    DEFAULT_CSS = """
    EndScreen { align: right middle; background: transparent; }
    EndScreen Vertical { width: 35; height: auto; padding: 1; border: round $accent; }
    EndScreen Vertical { background: $surface; }
    EndScreen Static { margin-bottom: 1; }
    EndScreen Button { width: 100%; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        ("r", "dismiss('restart')"),
        ("u", "dismiss('undo')"),
        ("s", "dismiss('save')"),
        ("q", "app.quit"),
        ("escape", "dismiss"),
        ("down", "app.focus_next"),
        ("up", "app.focus_previous"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def compose(self) -> ComposeResult:
        score = describe_score(self._session.record.score).replace("   ", "\n")
        with Vertical():
            yield Static(f"{describe_turn(self._session.game)}\n\n{score}", markup=False)
            yield Button("Play again (r)", name="restart", compact=True)
            yield Button("Undo (u)", name="undo", compact=True)
            yield Button("Save (s)", name="save", compact=True)
            yield Button("Quit (q)", name="app.quit", compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.name)
