"""Waiting for readers on Windows, where a file that is open cannot be replaced or deleted."""

import contextlib
import math
import os
import time
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path

from uttt_env.errors import FileError, UtttWarning

_ACCESS_DENIED, _SHARING_VIOLATION = 5, 32
_SECONDS_BEFORE_SKIPPING, _SECONDS_BEFORE_WARNING = 1, 2
_patience: ContextVar[float] = ContextVar("patience", default=10)


class FileInUseError(FileError):
    """A file that another program has kept open for longer than we wait."""


def when_not_in_use(path: Path, change: Callable[[], object]) -> None:
    """Call `change`, which replaces, renames or deletes `path`, until no reader prevents it."""
    began, has_warned = time.monotonic(), False
    while not _succeeds(change, path):
        waited = time.monotonic() - began
        if waited > _patience.get():
            raise FileInUseError(f"{path}: cannot write: another program has it open")
        if waited > _SECONDS_BEFORE_WARNING and not has_warned:
            has_warned = True
            message = f"waiting for {path}, which another program has open"
            warnings.warn(message, UtttWarning, stacklevel=1)
        time.sleep(0.05)


@contextlib.contextmanager
def outwaiting_readers() -> Iterator[None]:
    """Around a save that no later one would make up for."""
    with _waiting_at_most(math.inf):
        yield


@contextlib.contextmanager
def skipped_if_in_use() -> Iterator[None]:
    """Around a save that is repeated later, and so is not worth a long wait."""
    try:
        with _waiting_at_most(_SECONDS_BEFORE_SKIPPING):
            yield
    except FileInUseError as error:
        warnings.warn(f"{error}; this save is skipped", UtttWarning, stacklevel=1)


@contextlib.contextmanager
def _waiting_at_most(seconds: float) -> Iterator[None]:
    token = _patience.set(seconds)
    try:
        yield
    finally:
        _patience.reset(token)


def _succeeds(change: Callable[[], object], path: Path) -> bool:
    try:
        change()
    except PermissionError as error:
        # Windows denies access both to a file that is open and to one that is read-only.
        is_read_only = path.is_file() and not os.access(path, os.W_OK)
        code = getattr(error, "winerror", None)
        if is_read_only or code not in (_ACCESS_DENIED, _SHARING_VIOLATION):
            raise
        return False
    return True
