"""`.npz` files without pickles, which describe themselves in a JSON text called "about"."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from uttt_env.arrays import Array
from uttt_env.errors import FileError
from uttt_env.support import files


def write_arrays(
    path: Path, about: Mapping[str, Any], arrays: Mapping[str, Array], compress: bool = False
) -> None:
    entries: dict[str, Any] = {"about": np.array(json.dumps(about).encode()), **arrays}
    with files.atomic_write(path) as file:
        (np.savez_compressed if compress else np.savez)(file, **entries)


def read_arrays(path: Path, kind: str, about_only: bool = False) -> tuple[Any, dict[str, Array]]:
    """The file's "about" text, parsed, and its arrays. `kind` names the format in an error."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                files.check_model_archive(archive, path)
            file.seek(0)
            stored = np.load(file, allow_pickle=False)
            names = [name for name in stored if name == "about" or not about_only]
            arrays = {name: np.asarray(stored[name]) for name in names}
        except Exception as error:  # zipfile, zlib and NumPy each raise kinds of their own
            raise FileError(f"damaged weights file: {error}") from error
    about = arrays.pop("about", None)
    if about is None or about.dtype.kind != "S":
        raise FileError(f'not a {kind} file: it has no "about" text')
    return files.parse_json(about.tobytes().decode(errors="replace")), arrays
