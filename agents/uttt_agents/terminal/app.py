"""The full-screen front, and its welcome menu."""

from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.events import Key
from textual.screen import Screen
from textual.widgets import Button, Footer, Input, OptionList, Static

from uttt_agents.terminal.game_screen import GameScreen
from uttt_agents.terminal.session import Session
from uttt_agents.terminal.widgets import RulesScreen
from uttt_env.errors import OptionError, UtttError
from uttt_env.rules import PLAYERS, PRESETS
from uttt_env.support.files import user_path
from uttt_env.support.printing import printable

_OPPONENTS = "cpu", "human", "random", "line-builder", "mcts:100", "mcts:1000", "champion"
_CHOICES = {"opponent": _OPPONENTS, "rules": tuple(PRESETS), "seat": PLAYERS}


class GameApp(App[None]):
    """Opens on `session`, or without one on the menu, where `rules` and `seat` are preselected."""

    ENABLE_COMMAND_PALETTE = False

    def __init__(
        self,
        session: Session | None = None,
        blink: bool = True,
        rules: str = "standard",
        seat: str = "X",
        seed: int | None = None,
        save_path: Path | None = None,
    ) -> None:
        super().__init__()
        self.session = session
        self.failure: Exception | None = None  # what an agent raised, which ended the game
        self._blink = blink
        self._menu = MenuScreen({"opponent": "cpu", "rules": rules, "seat": seat}, seed, save_path)

    def on_mount(self) -> None:
        if self.session:
            self._begin_session(self.session)
        else:
            self.push_screen(self._menu, self._begin_session)

    def _begin_session(self, session: Session | None) -> None:
        assert session
        self.session = session
        self.push_screen(GameScreen(session, self._blink))

    def on_game_screen_agent_failed(self, event: GameScreen.AgentFailed) -> None:
        self.failure = event.error
        self.exit(return_code=1)


class MenuScreen(Screen[Session]):
    DEFAULT_CSS = """
    MenuScreen { padding: 1 2 0 2; }
    MenuScreen #title { text-style: bold; margin-bottom: 1; }
    MenuScreen Horizontal { height: auto; margin-bottom: 1; }
    MenuScreen OptionList { width: 1fr; height: 9; border: round $secondary; }
    MenuScreen OptionList:focus { border: round $accent; }
    MenuScreen Input { width: 1fr; }
    MenuScreen #problem { color: $warning; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        ("right", "app.focus_next", "Next"),
        ("left", "app.focus_previous", "Back"),
        ("question_mark", "rules", "Rules"),
        ("q", "app.quit", "Quit"),
    ]

    def __init__(
        self, preselected: dict[str, str], seed: int | None, save_path: Path | None
    ) -> None:
        super().__init__()
        self._preselected, self._seed, self._save_path = preselected, seed, save_path

    def compose(self) -> ComposeResult:
        yield Static(
            "Ultimate Tic-Tac-Toe: choose with the arrows, and start with Enter", id="title"
        )
        with Horizontal():
            for name, choices in _CHOICES.items():
                options = OptionList(*choices, id=name)
                options.border_title = name.capitalize()
                options.highlighted = choices.index(self._preselected[name])
                yield options
        with Horizontal():
            yield Button("Start", id="start", variant="primary")
            yield Input(placeholder="or type a saved game's path", id="path")
            yield Button("Resume", id="resume")
        yield Static(id="problem", markup=False)
        yield Footer()

    def key_enter(self, event: Key) -> None:
        if isinstance(self.focused, OptionList):
            event.stop()  # or the game would take the same Enter for its first move
            self._open(self._begin)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self._open(self._begin if event.button.id == "start" else self._resume)

    def on_input_submitted(self) -> None:
        self._open(self._resume)

    def action_rules(self) -> None:
        self.app.push_screen(RulesScreen(PRESETS[self._chosen("rules")]))

    def _chosen(self, name: str) -> str:
        return _CHOICES[name][self.query_one(f"#{name}", OptionList).highlighted or 0]

    def _begin(self) -> Session:
        opponent, rules, seat = map(self._chosen, _CHOICES)
        return Session.begin(opponent, rules, seat, self._seed, self._save_path)

    def _resume(self) -> Session:
        typed = self.query_one(Input).value.strip().strip("\"'")
        if not typed:
            raise OptionError("type the path of a saved game first")
        return Session.resume(user_path(typed), save_path=self._save_path)

    def _open(self, make_session: Callable[[], Session]) -> None:
        try:
            self.dismiss(make_session())
        except UtttError as error:
            self.query_one("#problem", Static).update(printable(str(error)))
