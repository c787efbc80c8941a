"""The exam's positions as they ship. A version is frozen once it is released."""

import functools
from pathlib import Path

import numpy as np

from uttt_env.arrays import Array
from uttt_env.errors import OptionError
from uttt_env.game import Game
from uttt_env.position import states_from_digits
from uttt_env.rules import PRESETS, Rules, get_rules, preset_for

VERSION = 1
FOLDER = Path(__file__).with_name(f"exam-v{VERSION}")
# By the number of open cells, in the order in which a game passes through them.
STAGES = {"early": range(24, 32), "middle": range(16, 24), "late": range(1, 16)}

Question = tuple[Game, dict[int, int]]


def exam_positions(rules: str | Rules = "standard") -> list[Question]:
    """The exam of those `rules`: pairs of a `Game` and `{action: -1, 0 or 1}` for its mover."""
    states, values = solved_positions(rules := get_rules(rules))
    games = [Game.from_state(state, rules) for state in states]
    return [
        (game, {move: row[move] for move in game.legal_moves()})
        for game, row in zip(games, values.tolist(), strict=True)
    ]


@functools.cache
def solved_positions(rules: Rules) -> tuple[Array, Array]:
    """The exam as engine rows, and each move's value (n, 81). An illegal move's is below -1."""
    with np.load(FOLDER / f"{exam_preset(rules)}.npz") as arrays:
        characters, values = arrays["positions"].view(np.uint8), arrays["values"]
    return states_from_digits(characters.reshape(len(values), -1) - ord("0"), rules), values


def has_exam(rules: Rules) -> bool:
    return preset_for(rules) is not None


def exam_preset(rules: Rules) -> str:
    if (preset := preset_for(rules)) is None:
        raise OptionError(f"there are exams for {', '.join(PRESETS)}, but none for {rules}")
    return preset
