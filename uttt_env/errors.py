"""Every error that bad input can cause."""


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
    """An outside bot that crashed, hung or broke the protocol. In a match it loses that game."""


class ClusterError(UtttError, ConnectionError):
    """A Ray cluster that cannot be reached or cannot run the work."""


class MissingExtraError(UtttError, ImportError):
    """An optional dependency that is not installed."""
