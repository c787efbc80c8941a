"""The board as a Textual widget, with a cursor and a blinking board in play."""

from rich.text import Text
from textual import events
from textual.message import Message
from textual.widget import Widget

from uttt_env.drawing.board import action_at, place_of
from uttt_env.game import Game
from uttt_env.render.text import colour_board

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
