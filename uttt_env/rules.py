"""The three switches on which variants of the game differ, and their presets."""

from dataclasses import asdict, dataclass, replace
from typing import Literal, get_args

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine import state as layout
from uttt_env.errors import OptionError
from uttt_env.support import checks

Player = Literal["X", "O"]
Result = Literal["X", "O", "draw"]
PLAYERS: tuple[Player, ...] = ("X", "O")
RESULTS: tuple[Result | None, ...] = (None, "X", "O", "draw")  # by the engine's result code

Starter = Literal["X", "random"]
FullBoard = Literal["drawn", "filler"]
Tiebreak = Literal["draw", "last-mover", "most-boards"]  # in the order of the engine's codes


@dataclass(frozen=True)
class Rules:
    """A variant of the game.

    Attributes:
        starter: Who moves first: X, or either player, drawn from the seed.
        full_board: A full board with no line is drawn, or goes to whoever filled it.
        tiebreak: Who wins when all nine boards are closed with no line.

    >>> from uttt_env import Rules
    >>> print(Rules(tiebreak="most-boards"))
    codingame
    """

    starter: Starter = "X"
    full_board: FullBoard = "drawn"
    tiebreak: Tiebreak = "draw"

    def __post_init__(self) -> None:
        checks.choice("starter", self.starter, get_args(Starter))
        checks.choice("full_board", self.full_board, get_args(FullBoard))
        checks.choice("tiebreak", self.tiebreak, get_args(Tiebreak))

    def __str__(self) -> str:
        presets = (name for name, rules in PRESETS.items() if rules == self)
        return next(presets, repr(self))

    def to_json(self) -> dict[str, str]:
        """The three switches by name."""
        return asdict(self)

    @classmethod
    def from_json(cls, value: object) -> "Rules":
        """Read what `to_json` wrote, or a preset's name."""
        if not isinstance(value, dict):
            return get_rules(str(value))
        if value.keys() != asdict(cls()).keys():
            raise OptionError("rules need exactly the keys starter, full_board and tiebreak")
        return cls(**value)

    def empty_state(self, first: Player = "X") -> Array:
        """The engine's row for an empty board under these rules."""
        state = np.zeros(layout.WIDTH, np.int16)
        state[layout.MOVER] = PLAYERS.index(checks.choice("first player", first, PLAYERS))
        state[layout.FORCED] = layout.ANY_BOARD
        state[layout.LAST_MOVE] = layout.NO_MOVE
        state[layout.FILLER_WINS] = self.full_board == "filler"
        state[layout.TIEBREAK] = get_args(Tiebreak).index(self.tiebreak)
        return state


PRESETS = {
    "standard": Rules(),
    "super": Rules(starter="random", full_board="filler", tiebreak="last-mover"),
    "codingame": Rules(tiebreak="most-boards"),
}


def get_rules(rules: str | Rules) -> Rules:
    return rules if isinstance(rules, Rules) else PRESETS[checks.choice("rules", rules, PRESETS)]


def same_game(one: Rules, other: Rules) -> bool:
    """Whether one network serves both: it sees from the mover's side, whoever started."""
    return replace(one, starter=other.starter) == other


def preset_for(rules: Rules) -> str | None:
    """The name of the preset that is the same game, if there is one."""
    return next((name for name, preset in PRESETS.items() if same_game(rules, preset)), None)


def other(player: Player) -> Player:
    return "O" if player == "X" else "X"
