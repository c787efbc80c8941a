"""Reading files defensively and writing them atomically."""

import codecs
import contextlib
import json
import os
import reprlib
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from uttt_env.errors import FileError, UtttError

LARGEST_FILE = 1_000_000
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
Value = TypeVar("Value")


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A file that replaces `path` once it is whole. A failure or a kill leaves the old one."""
    target = Path(os.path.realpath(path))  # write through a link rather than over it
    if target.exists() and not target.is_file():
        raise FileError(f"{path}: cannot write: it is not a regular file")
    partial = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise FileError(f"{path}: cannot write: {error.strerror or error}") from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def write_json(path: Path, fields: dict[str, Any]) -> None:
    """Write an object with one key a line."""
    lines = (
        f"  {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}"
        for key, value in fields.items()
    )
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Around code that reads `path`: puts its name in front of whatever goes wrong."""
    try:
        yield
    except UtttError as error:
        raise FileError(f"{path}: {error}") from error
    except OSError as error:
        raise FileError(f"{path}: cannot read: {error.strerror or error}") from error


def read_text(path: Path, limit: int = LARGEST_FILE) -> str:
    """The text of a file in UTF-8, UTF-16, UTF-32 or Windows-1252, with plain newlines."""
    with path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise FileError(f"the file is larger than {limit / 1e6:g} MB")
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        if error.encoding != "utf-8":
            raise FileError(f"broken {error.encoding} text at byte {error.start}") from error
        text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        raise FileError("it is a binary file, not text")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(start: bytes) -> str:
    """The Unicode encoding that a text's first bytes announce."""
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return encoding
    if start[:2].count(0) == 1:
        return "utf-16-le" if start[0] else "utf-16-be"
    return "utf-8-sig"


def parse_document(text: str, kind: str, newest: int) -> dict[str, Any]:
    """A JSON object whose "format" is `kind` and whose "version" this release can read."""
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise FileError(
            f"line {error.lineno}, column {error.colno}: damaged or truncated JSON ({error.msg})"
        ) from error
    except RecursionError as error:
        raise FileError("the JSON is nested too deeply") from error
    except ValueError as error:
        raise FileError("the JSON holds a number that is too long") from error
    return check_document(document, kind, newest)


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
