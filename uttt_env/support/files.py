"""Reading files defensively, and writing them atomically.

On Windows a file that is open cannot be replaced or deleted, so a write may wait for its readers.
"""

import contextlib
import json
import math
import os
import re
import reprlib
import secrets
import shutil
import time
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import charset_normalizer
import numpy as np

from uttt_env.errors import FileError, MissingExtraError, UtttError, UtttWarning

LARGEST_FILE = 1_000_000
# Latin-1 takes any bytes, so a comment in an encoding that is not listed does no harm.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
Value = TypeVar("Value")
_ACCESS_DENIED, _SHARING_VIOLATION = 5, 32
_SECONDS_BEFORE_SKIPPING, _SECONDS_BEFORE_WARNING = 1, 2
_patience: ContextVar[float] = ContextVar("patience", default=10)


def user_path(path: str | os.PathLike[str]) -> Path:
    """A path that a user gave. A shell leaves the `~` of `--out=~/a` alone, and so does Python."""
    return Path(os.path.expanduser(path))


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A file that replaces `path` once it is whole. A failure or a kill leaves the old one."""
    target = Path(os.path.realpath(path))  # write through a link rather than over it
    if target.exists() and not target.is_file():
        raise FileError(f"{path}: cannot write: it is not a regular file")
    partial = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.partial")
    try:
        with writing(path):
            target.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("xb") as file:
                with contextlib.suppress(OSError):  # a new file, or a disk without permissions
                    shutil.copymode(target, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            when_not_in_use(path, lambda: partial.replace(target))
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def remove_partial_files(folder: Path, names: str) -> None:
    """Remove what a kill left of `atomic_write`, for the files whose names match a regex."""
    with contextlib.suppress(OSError):
        for path in folder.glob(".*.partial"):
            if re.fullmatch(rf"\.({names})\.[0-9a-f]{{8}}\.partial", path.name):
                path.unlink()


def write_bytes(path: Path, data: bytes) -> None:
    with atomic_write(path) as file:
        file.write(data)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_json(path: Path, fields: dict[str, Any]) -> None:
    """Write an object with one key a line."""
    lines = (
        f"  {json.dumps(key)}: {json.dumps(value, ensure_ascii=False, default=_plain)}"
        for key, value in fields.items()
    )
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    raise FileError(f"{reprlib.repr(value)} cannot be saved as JSON")


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Put the file's name in front of any error within the block."""
    try:
        yield
    except UtttError as error:
        raise FileError(f"{path}: {error}") from error
    except OSError as error:
        raise FileError(f"{path}: cannot read: {error.strerror or error}") from error


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's error within the block into one that names the file."""
    try:
        yield
    except OSError as error:
        raise FileError(f"{path}: cannot write: {error.strerror or error}") from error


def check_readable(path: Path) -> None:
    with reading(path):
        path.open("rb").close()


def read_text(path: Path, limit: int = LARGEST_FILE) -> str:
    """The text of a file in Unicode or in an encoding that extends ASCII, with plain newlines."""
    with path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise FileError(f"the file is larger than {limit / 1e6:g} MB")
    reading = best_reading(data)
    if reading is None or "\0" in str(reading):
        raise FileError(
            "it is a binary file, or UTF-16 without a byte-order mark; save it as UTF-8"
        )
    return str(reading).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def best_reading(data: bytes) -> charset_normalizer.CharsetMatch | None:
    # This threshold takes any text that decodes: a list of moves looks like noise otherwise.
    return charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=10).best()


def parse_document(text: str, kind: str, newest: int) -> dict[str, Any]:
    """A JSON object whose "format" is `kind` and whose "version" this release can read."""
    return check_document(parse_json(text), kind, newest)


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise FileError(
            f"line {error.lineno}, column {error.colno}: damaged or truncated JSON ({error.msg})"
        ) from error
    except RecursionError as error:
        raise FileError("the JSON is nested too deeply") from error
    except ValueError as error:
        raise FileError("the JSON holds a number that is too long") from error


def check_document(document: object, kind: str, newest: int) -> dict[str, Any]:
    if not isinstance(document, dict) or document.get("format") != kind:
        raise FileError(f'not a {kind} file: its "format" must be "{kind}"')
    version = field(document, "version", int)
    if not 1 <= version <= newest:
        advice = "; upgrade uttt-env to open it" if version > newest else ""
        raise FileError(f"format version {version}, but this release reads up to {newest}{advice}")
    return document


def field(document: dict[str, Any], key: str, kind: type[Value]) -> Value:
    """document[key], which must be of type `kind`. An integer passes for a float."""
    if key not in document:
        raise FileError(f'"{key}" is missing')
    value: Any = document[key]
    if kind is float and type(value) is int and abs(value) < 1e300:
        value = float(value)
    if type(value) is not kind:
        raise FileError(f'"{key}" must be of type {kind.__name__}, not {reprlib.repr(value)}')
    return value


@contextlib.contextmanager
def optional_output() -> Iterator[None]:
    """Turns a failure to write a plot, a log or the like into a warning."""
    try:
        with skipped_if_in_use():
            yield
    except (FileError, MissingExtraError, OSError) as error:
        warnings.warn(
            f"a snapshot, a plot or a log was not written: {error}", UtttWarning, stacklevel=1
        )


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
def outwaiting_readers(seconds: float = math.inf) -> Iterator[None]:
    """Wait for readers within the block, by default for ever, as a last save has to."""
    token = _patience.set(seconds)
    try:
        yield
    finally:
        _patience.reset(token)


@contextlib.contextmanager
def skipped_if_in_use() -> Iterator[None]:
    """Give up a periodic save after a short wait, with a warning."""
    try:
        with outwaiting_readers(_SECONDS_BEFORE_SKIPPING):
            yield
    except FileInUseError as error:
        warnings.warn(f"{error}; this save is skipped", UtttWarning, stacklevel=1)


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
