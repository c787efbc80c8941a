"""Keeping a second job out of a folder."""

import contextlib
import errno
import warnings
from collections.abc import Iterator
from pathlib import Path

import filelock

from uttt_env.errors import FileError, UtttWarning
from uttt_env.support import files

_LOCK = ".lock"
_NO_LOCKS = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP  # Lustre, or NFS without its daemon


@contextlib.contextmanager
def lock_on(folder: Path) -> Iterator[None]:
    # No soft lock: its file would remain after a kill, and look like a second writer.
    lock = filelock.FileLock(folder / _LOCK, blocking=False, fallback_to_soft=False)
    with files.writing(folder):
        try:
            lock.acquire()
        except filelock.Timeout:
            raise FileError(f"{folder}: another job is writing to this folder") from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            advice = f"{folder}: this disk has no locks, so start no second job in this folder"
            warnings.warn(advice, UtttWarning, stacklevel=1)
    with contextlib.ExitStack() as ending:
        ending.callback(lock.release)  # last, and also if an interrupt comes during the removal
        ending.callback(_remove, folder / _LOCK)
        yield


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()  # filelock retries if the file that it opened is gone
