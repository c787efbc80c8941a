"""Text from users and files, made safe to print."""

import os
import shlex
import subprocess
import sys


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a terminal shows and never obeys it."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def counted(number: int, noun: str) -> str:
    """As in "1 game" and "2 games"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def for_the_shell(*words: object) -> str:
    """Words of a command, quoted so that the user can paste them."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join(map(str, words))


def fit_for_stdout(text: str) -> str:
    """`text` with whatever standard output cannot encode spelled out, so that `print` takes it."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
