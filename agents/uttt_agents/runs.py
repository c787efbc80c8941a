"""The folder that a long job keeps its work in."""

import csv
import io
from collections.abc import Collection, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from shutil import rmtree

from uttt_env import files
from uttt_env.errors import FileError, OptionError


def claim_folder(folder: Path, contents: Collection[str], overwrite: bool) -> None:
    """Make sure that a new run, which writes `contents`, destroys nothing unasked."""
    with files.reading(folder):
        if folder.exists() and not folder.is_dir():
            raise FileError("it is a file, not a folder")
        in_the_way = [folder / name for name in contents if (folder / name).exists()]
        if in_the_way and not overwrite:
            raise FileError(
                f"it already holds a run ({in_the_way[0].name}); "
                "pass --resume to go on, --overwrite to replace it, or another --out"
            )
        for path in in_the_way:
            rmtree(path) if path.is_dir() else path.unlink()


def check_unchanged(stored: Mapping[str, object], asked: Mapping[str, object]) -> None:
    """Refuse to resume a run under other settings than it began with."""
    for name, value in asked.items():
        if stored.get(name) != value:
            raise OptionError(
                f"the run began with {name} {stored.get(name)}, so it cannot resume with {value}"
            )


def versions(*packages: str) -> dict[str, str]:
    names = ("uttt-env", "numpy", "numba", *packages)
    return {"python": python_version()} | {name: version(name) for name in names}


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows(rows)
    files.write_text(path, text.getvalue())
