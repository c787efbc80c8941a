"""The zip archives that hold models: SB3's and torch's, and our `.npz` files without pickles."""

import contextlib
import json
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from uttt_env.arrays import Array
from uttt_env.errors import FileError
from uttt_env.support import files


@contextlib.contextmanager
def opened_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open a model's archive, and report any failure within the block as damage."""
    # Weights hardly compress, so a model that unpacks to far more than it holds is padding.
    limit = min(max(50_000_000, 10 * path.stat().st_size), 2_000_000_000)
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > limit:
                    raise FileError(f"it unpacks to more than the limit of {limit / 1e6:,g} MB")
                yield archive
        except FileError:
            raise
        except Exception as error:  # zipfile, zlib, NumPy and torch each raise kinds of their own
            cause = "it is not a whole zip archive" if type(error) is zipfile.BadZipFile else error
            raise FileError(f"damaged model: {cause}") from error


def stored_fields(path: Path) -> dict[str, Any]:
    """The attributes of a saved SB3 model, with its pickles left as text."""
    with opened_archive(path) as archive:
        if "data" not in archive.namelist():
            raise FileError("damaged model: it holds no model data")
        return dict(json.loads(archive.read("data")))


def write_arrays(
    path: Path, about: Mapping[str, Any], arrays: Mapping[str, Array], compress: bool = False
) -> None:
    """An `.npz` file that describes itself in a JSON text called "about"."""
    entries: dict[str, Any] = {"about": np.array(json.dumps(about).encode()), **arrays}
    with files.atomic_write(path) as file:
        (np.savez_compressed if compress else np.savez)(file, **entries)


def read_arrays(path: Path, kind: str, about_only: bool = False) -> tuple[Any, dict[str, Array]]:
    """The file's "about" text, parsed, and its arrays. `kind` names the format in an error."""
    with opened_archive(path) as archive:
        arrays = {
            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
            for name in archive.namelist()
            if name == "about.npy" or not about_only
        }
    about = arrays.pop("about", None)
    if about is None or about.dtype.kind != "S":
        raise FileError(f'not a {kind} file: it has no "about" text')
    return files.parse_json(about.tobytes().decode(errors="replace")), arrays
