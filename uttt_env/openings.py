"""The option `random_opening`: one length, or a range from which each game draws its own."""

from typing import TypeAlias

from uttt_env.engine.chance import LONGEST_OPENING
from uttt_env.errors import OptionError
from uttt_env.support import checks

Opening: TypeAlias = int | tuple[int, int]


def checked_opening(opening: object) -> Opening:
    """A range may be a list too, which is how JSON and YAML give it."""
    if not isinstance(opening, tuple | list) or len(opening) != 2:
        return checks.integer("random_opening", opening, 0, LONGEST_OPENING)
    low, high = (checks.integer("random_opening", end, 0, LONGEST_OPENING) for end in opening)
    if low > high:
        raise OptionError(f"random_opening is (low, high), so ({low}, {high}) is backwards")
    return low, high


def opening_range(opening: Opening) -> tuple[int, int]:
    return opening if isinstance(opening, tuple) else (opening, opening)
