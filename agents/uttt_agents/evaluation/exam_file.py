"""The exam's positions as they ship. A version is frozen once it is released."""

import functools
from pathlib import Path

import numpy as np

from uttt_env.engine.state import CELLS
from uttt_env.errors import OptionError
from uttt_env.game import Game
from uttt_env.position import states_from_digits
from uttt_env.rules import PRESETS, Rules, get_rules, preset_for
from uttt_env.support import files

VERSION = 1
FOLDER = Path(__file__).with_name(f"exam-v{VERSION}")
# By the number of open cells, in the order in which a game passes through them.
STAGES = {"early": range(24, 32), "middle": range(16, 24), "late": range(1, 16)}
_ILLEGAL = -2

Question = tuple[Game, dict[int, int]]


def exam_positions(rules: str | Rules = "standard") -> list[Question]:
    """The exam of those `rules`: pairs of a `Game` and `{action: -1, 0 or 1}` for its mover."""
    questions = _load(exam_preset(get_rules(rules)), get_rules(rules))
    return [(game.copy(), values.copy()) for game, values in questions]


def has_exam(rules: Rules) -> bool:
    return preset_for(rules) is not None


def exam_preset(rules: Rules) -> str:
    if (preset := preset_for(rules)) is None:
        raise OptionError(f"there are exams for {', '.join(PRESETS)}, but none for {rules}")
    return preset


def save_questions(questions: list[Question], path: Path) -> None:
    positions = np.array([game.position() for game, _ in questions], np.bytes_)
    values = np.full((len(questions), CELLS), _ILLEGAL, np.int8)
    for row, (_, by_move) in zip(values, questions, strict=True):
        row[list(by_move)] = list(by_move.values())
    with files.atomic_write(path) as file:
        np.savez_compressed(file, positions=positions, values=values)


@functools.cache
def _load(preset: str, rules: Rules) -> list[Question]:
    with np.load(FOLDER / f"{preset}.npz") as arrays:
        characters, rows = arrays["positions"].view(np.uint8), arrays["values"].tolist()
    states = states_from_digits(characters.reshape(len(rows), -1) - ord("0"), rules)
    games = [Game.from_state(state, rules) for state in states]
    return [
        (game, {move: row[move] for move in game.legal_moves()})
        for game, row in zip(games, rows, strict=True)
    ]
