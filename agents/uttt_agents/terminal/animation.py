"""A game as an animated GIF, with the players, the move number and the result under the board."""

from pathlib import Path

from uttt_env.drawing import picture
from uttt_env.errors import extra
from uttt_env.game import Game
from uttt_env.record import Record
from uttt_env.render.image import draw_image
from uttt_env.render.text import describe_turn
from uttt_env.support import files
from uttt_env.support.printing import printable

with extra("gif"):
    from PIL import Image, ImageDraw, ImageFont

_FINAL_PAUSE = 3.0
_FONT_SIZE, _LINE_HEIGHT = 15, 20
_X_INK, _O_INK = (255, 150, 150), (140, 195, 255)  # light, for the dark background


def write_gif(record: Record, path: Path, seconds_a_move: float) -> None:
    frames = [_frame(record, position) for position in record.game.history()]
    durations = [max(seconds_a_move, 0.02)] * (len(frames) - 1) + [_FINAL_PAUSE]
    with files.atomic_write(path) as file:
        frames[0].save(
            file,
            "GIF",
            save_all=True,
            append_images=frames[1:],
            duration=[round(1000 * seconds) for seconds in durations],
            loop=0,
        )


def captions(record: Record, position: Game) -> list[str]:
    progress = f"Move {len(position.moves)} of {len(record.game.moves)}"
    ending = f". {describe_turn(position)}" if position.result else ""
    return [*(f"{side}: {name}" for side, name in record.players.items()), progress + ending]


def _frame(record: Record, position: Game) -> Image.Image:
    lines = captions(record, position)
    height = picture.SIDE + len(lines) * _LINE_HEIGHT + picture.GAP // 2
    frame = Image.new("RGB", (picture.SIDE, height), picture.BACKGROUND)
    frame.paste(Image.fromarray(draw_image(position)))
    pen, font = ImageDraw.Draw(frame), ImageFont.load_default(_FONT_SIZE)
    for row, (line, ink) in enumerate(zip(lines, (_X_INK, _O_INK, picture.PAPER), strict=True)):
        text = printable(line[:80])
        while font.getlength(text) > picture.SIDE - 2 * picture.GAP:
            text = f"{text[:-4]}..."
        pen.text(
            (picture.GAP, picture.SIDE - picture.GAP // 3 + row * _LINE_HEIGHT), text, ink, font
        )
    return frame.quantize(128)
