"""The pages that the full-screen front lays over the game: the rules and the end."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, Footer, Static

from uttt_agents.terminal import texts
from uttt_agents.terminal.session import Session
from uttt_env.render.text import describe_score, describe_turn
from uttt_env.rules import Rules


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
        yield VerticalScroll(Static("\n\n".join(texts.rules_page(self._rules)), markup=False))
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
