"""The folder that a long job keeps its work in: training, self-play, tournaments, recordings."""

import contextlib
import errno
import shutil
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

import filelock

from uttt_env.errors import FileError, MissingExtraError, OptionError, UtttWarning
from uttt_env.support import files

SETTINGS, HISTORY, LOGS = "settings.json", "progress.csv", "tensorboard"
_LOCK = ".lock"
_NO_LOCKS = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP  # Lustre, or NFS without its daemon
# A new run's first files pass through these names, so that a kill at any moment leaves one run.
_UNFINISHED, _READY, _MOVING = ".new-unfinished", ".new-ready", ".new-moving"

Row = dict[str, float]  # one periodic evaluation, by the columns of progress.csv


class Interrupted(KeyboardInterrupt):
    """A job was stopped, and can be resumed from `folder`."""

    def __init__(self, folder: Path) -> None:
        super().__init__(f"the run in {folder} can be resumed")
        self.folder = folder


class RunFolder:
    """`contents` are the names and patterns that belong to the job. Nothing else is touched."""

    def __init__(self, path: Path | str, contents: Collection[str] = ()) -> None:
        self.path, self._contents = Path(path), contents
        self._held = False

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def check_free(self, overwrite: bool) -> None:
        """Refuse to begin a run here if that would destroy one unasked."""
        with files.reading(self.path):
            if self.path.exists() and not self.path.is_dir():
                raise FileError("it is a file, not a folder")
            in_the_way = [path.relative_to(self.path) for path in self._present(self.path)]
            if in_the_way and not overwrite:
                raise FileError(
                    f"it already holds a run ({in_the_way[0]}); "
                    "pass --resume to go on, --overwrite to replace it, or another --out"
                )

    def owns(self, path: Path) -> bool:
        """Whether a new run here would remove that file."""
        places = path.absolute(), path.resolve()
        owned = self._present(self.path.resolve())
        return any(place.is_relative_to(each) for place in places for each in owned)

    @contextlib.contextmanager
    def locked(self, create: bool = True) -> Iterator[None]:
        """Be the folder's only writer. The system releases the lock if the process is killed."""
        if self._held or not (create or self.path.is_dir()):
            yield
            return
        # Without the fallback, whose file would outlive a kill and pass for a second writer.
        lock = filelock.FileLock(self / _LOCK, blocking=False, fallback_to_soft=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise FileError(f"{self.path}: another job is writing to this folder") from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise FileError(f"{self.path}: cannot write: {error.strerror or error}") from error
            advice = f"{self.path}: this disk has no locks, so start no second job in this folder"
            warnings.warn(advice, UtttWarning, stacklevel=1)
        self._held = True
        try:
            self._finish_replacing()
            yield
        finally:
            self._held = False
            with contextlib.suppress(OSError):
                (self / _LOCK).unlink()  # filelock retries if the file that it opened is gone
            lock.release()

    @contextlib.contextmanager
    def running(
        self, first_files: Callable[[Path], None] | None = None, overwrite: bool = False
    ) -> Iterator[None]:
        """Around a job's work. Within it, an interrupt is raised as `Interrupted`.

        A new run gives `first_files`, which writes what resuming needs into the folder that it is
        given. Only once that has succeeded is an old run removed.
        """
        with self.locked():
            if first_files:
                self._stage(first_files, overwrite)
            try:
                self._finish_replacing()
                yield
            except KeyboardInterrupt:
                raise Interrupted(self.path) from None

    def _present(self, folder: Path) -> list[Path]:
        return [path for pattern in self._contents for path in sorted(folder.glob(pattern))]

    def _stage(self, first_files: Callable[[Path], None], overwrite: bool) -> None:
        self.check_free(overwrite)
        _remove(self / _UNFINISHED)
        (self / _UNFINISHED).mkdir()
        try:
            first_files(self / _UNFINISHED)
            (self / _UNFINISHED).rename(self / _READY)
        finally:
            _remove(self / _UNFINISHED)

    def _finish_replacing(self) -> None:
        """Put staged files in place of the old run, also those of a process that was killed."""
        ready, moving = self / _READY, self / _MOVING
        if ready.is_dir() and self._present(ready):
            for path in self._present(self.path):
                _remove(path)
            ready.rename(moving)
        if moving.is_dir():
            for path in list(moving.iterdir()):
                path.replace(self / path.name)
            moving.rmdir()


@contextlib.contextmanager
def optional_output() -> Iterator[None]:
    """Around the writing of a plot, a log or the like, whose failure must not end a job."""
    try:
        yield
    except (FileError, MissingExtraError, OSError) as error:
        warnings.warn(
            f"a snapshot, a plot or a log was not written: {error}", UtttWarning, stacklevel=1
        )


def check_unchanged(stored: Mapping[str, object], asked: Mapping[str, object]) -> None:
    """Refuse to resume a run under other settings than it began with."""
    for name, value in asked.items():
        if stored.get(name) != value:
            raise OptionError(
                f"the run began with {name} {stored.get(name)}, so it cannot resume with {value}"
            )


def checked_history(document: dict[str, Any], counter: str) -> list[Row]:
    """The "history" of a checkpoint: rows of numbers, each with "minutes" and `counter`."""
    history = files.field(document, "history", list)
    for row in history:
        whole = isinstance(row, dict) and {"minutes", counter} <= row.keys()
        if not (whole and all(isinstance(value, int | float) for value in row.values())):
            raise FileError('"history" is damaged')
    return history


def given(**options: Any) -> dict[str, Any]:
    """The options that the caller gave: those that are not None."""
    return {name: value for name, value in options.items() if value is not None}


def versions(*packages: str) -> dict[str, str]:
    names = ("uttt-env", "numpy", "numba", *packages)
    return {"python": python_version()} | {name: version(name) for name in names}


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
