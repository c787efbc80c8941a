"""Outputs whose failure must not end a job."""

import contextlib
import warnings
from collections.abc import Iterator

from uttt_env.errors import FileError, MissingExtraError, UtttWarning
from uttt_env.support.files_in_use import skipped_if_in_use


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
