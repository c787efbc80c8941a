"""Counting what this process writes to the terminal, so that a redrawn frame erases none of it."""

import sys
from collections.abc import Callable
from typing import Any


class _Counted:
    """Takes the place of a stream's method. Loggers that hold the stream then call it too."""

    calls = 0

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __call__(self, *arguments: Any) -> Any:
        _Counted.calls += 1
        return self._method(*arguments)


def terminal_writes() -> int | None:
    """A number that changes with each write from now on, or None if writes cannot be seen."""
    for stream in sys.stdout, sys.stderr:
        if stream and stream.isatty() and not isinstance(stream.write, _Counted):
            try:
                for name in "write", "flush":  # `input` flushes, and then writes past the stream
                    setattr(stream, name, _Counted(getattr(stream, name)))
            except AttributeError:
                return None
    return _Counted.calls
