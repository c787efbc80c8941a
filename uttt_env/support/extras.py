"""Optional packages."""

import contextlib
from collections.abc import Iterator

from uttt_env.errors import MissingExtraError


@contextlib.contextmanager
def extra(name: str) -> Iterator[None]:
    """Around imports of optional packages: turns a missing one into its install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{error.name} is not installed; in the uttt-env folder run: pip install ".[{name}]"'
        ) from error
