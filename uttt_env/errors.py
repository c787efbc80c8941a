"""Every error that bad input can cause."""

import contextlib
from collections.abc import Iterator

from uttt_env.arrays import Array


class UtttError(Exception):
    """The base of this project's errors. The message is one line that names the cause."""


class OptionError(UtttError, ValueError):
    """An unknown name, or an option's value out of range."""


class InvalidActionError(UtttError, ValueError):
    """Not an action at all: no integer from 0 to 80."""


class IllegalMoveError(UtttError, ValueError):
    """An action that the rules forbid in this position."""


class GameOverError(IllegalMoveError):
    """A move in a game that has ended."""


class NotationError(UtttError, ValueError):
    """A malformed or self-contradictory position or list of moves."""


class FileError(UtttError, ValueError):
    """A file that is missing, damaged, too new, in the way or cannot be written."""


class AgentError(UtttError, RuntimeError):
    """An agent that cannot play this game, or that answered with no legal move."""


class ForfeitError(AgentError):
    """A player in another process that crashed, hung or broke the protocol.

    In a match it loses that game.
    """

    def __init__(self, reason: str, traceback: str | None = None) -> None:
        super().__init__(reason)
        self.traceback = traceback


class PartialForfeitError(ForfeitError):
    """Some games of a batch were forfeited. `actions` has the moves of the others."""

    def __init__(self, actions: Array, forfeits: dict[int, ForfeitError]) -> None:
        first = next(iter(forfeits.values()))
        super().__init__(str(first), first.traceback)
        self.actions, self.forfeits = actions, forfeits

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.actions, self.forfeits)


class DivergedError(UtttError, ArithmeticError):
    """A training run whose loss stopped being finite."""


class ClusterError(UtttError, ConnectionError):
    """A Ray cluster that cannot be reached or cannot run the work."""


class WorkerError(UtttError):
    """A training run one of whose workers has failed, ended or hangs."""


class MissingExtraError(UtttError, ImportError):
    """An optional dependency that is not installed."""


class UtttWarning(UserWarning):
    """Work goes on, but a result may mislead or a side file was not written."""


def first_line(error: BaseException) -> str:
    """The first line of a library's error, which may go on for pages, to quote in ours."""
    return str(error).strip().partition("\n")[0][:300]


@contextlib.contextmanager
def extra(name: str) -> Iterator[None]:
    """Turn a failed import within the block into the command that installs that extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{error.name} is not installed; in the uttt-env folder run: pip install ".[{name}]"'
        ) from error
