"""Text from users and files, made safe to print."""

import sys


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a terminal shows and never obeys it."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def fit_for_stdout(text: str) -> str:
    """`text` with whatever standard output cannot encode spelled out, so that `print` takes it."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
