"""A game as an animated GIF."""

from pathlib import Path

from uttt_env import checks, files
from uttt_env.game import Game
from uttt_env.render.image import draw_image

with checks.extra("gif"):
    from PIL import Image

_FINAL_PAUSE = 3.0


def write_gif(game: Game, path: Path, seconds_a_move: float) -> None:
    frames = [Image.fromarray(draw_image(position)).quantize(64) for position in game.history()]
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
