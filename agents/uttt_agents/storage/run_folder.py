"""The folder that a long job keeps its work in: training, self-play, tournaments, recordings."""

import contextlib
import errno
import os
import re
import shutil
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

import filelock

from uttt_agents.storage.archives import read_arrays
from uttt_env.errors import FileError, OptionError, UtttError, UtttWarning
from uttt_env.support import files
from uttt_env.support.files import outwaiting_readers, when_not_in_use

# A new run's files pass through these folders, so that a kill at any moment leaves one whole run.
_STAGING, _READY, _MOVING = ".new-unfinished", ".new-ready", ".new-moving"
_LOCK = ".lock"
_NO_LOCKS = errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP  # Lustre, or NFS without its daemon


class Interrupted(KeyboardInterrupt):
    """A job was stopped, and can be resumed from `folder`."""

    def __init__(self, folder: Path) -> None:
        super().__init__(f"the run in {folder} can be resumed")
        self.folder = folder


class RunFolder:
    """`contents` are the job's files, each as "NAME" or "SUBFOLDER/REGEX". No other is touched."""

    def __init__(self, path: str | os.PathLike[str], contents: Collection[str] = ()) -> None:
        self.path, self._contents = files.user_path(path), contents
        self._is_provisional = self._held = False

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    @property
    def holds_old_run(self) -> bool:
        """Whether a new run is still working beside the one that it is to replace."""
        return (self / _STAGING).is_dir()

    @property
    def workplace(self) -> Path:
        """Where the job writes now."""
        return self / _STAGING if self.holds_old_run else self.path

    def check_free(self, overwrite: bool) -> None:
        """Refuse to start if that would delete a run without `overwrite`, or a user's files."""
        with files.reading(self.path):
            if not (present := self._present(self.path)):
                return
            example = present[0].relative_to(self.path)
            if not any(map(_describes_a_run, present)):
                raise FileError(
                    f"it holds no run, but its {example} would be replaced; "
                    "move that away, or pass another --out"
                )
            if not overwrite:
                raise FileError(
                    f"it already holds a run ({example}); "
                    "pass --resume to go on, --overwrite to replace it, or another --out"
                )

    def can_resume(self) -> bool:
        """Whether it holds a run. If not, one starts, so a requeued command needs no change."""
        with files.reading(self.path):
            if self._present(self.path):
                return True
        warnings.warn(
            f"{self.path} holds no run yet, so a new one starts", UtttWarning, stacklevel=1
        )
        return False

    def owns(self, path: Path) -> bool:
        """Whether a new run here would remove that file."""
        owned = {each.resolve() for each in self._present(self.path)}
        return path.resolve() in owned

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Be the folder's only writer. The system releases the lock if the process is killed."""
        if self._held:
            yield
            return
        with _created(self.path), lock_on(self.path):
            self._held = True
            try:
                _remove_tree(self / _STAGING)
                self._finish_replacing()
                self._remove_partial_files()
                yield
            finally:
                self._held = False

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder on the run's own disk, for a job that holds the lock."""
        try:
            (self / _STAGING).mkdir()
            yield self / _STAGING
        finally:
            _remove_tree(self / _STAGING)

    @contextlib.contextmanager
    def starting(self, first_files: Callable[[Path], None], overwrite: bool) -> Iterator[None]:
        """Around a new job, which writes into `workplace` and calls `commit` after a real save.

        `first_files` writes what resuming needs into the folder that it is given. In a folder
        without a run they move in at once. An error before `commit` leaves the folder as it was.
        """
        with self.locked():
            self.check_free(overwrite)
            is_first = not self._present(self.path)
            with self.scratch() as staging:
                first_files(staging)
                self._is_provisional = True
                try:
                    with self.continuing():
                        if is_first:
                            self._move_in()
                        yield
                        self.commit()
                except Exception:
                    if is_first and self._is_provisional:
                        self._remove_run()
                    raise

    @contextlib.contextmanager
    def continuing(self) -> Iterator[None]:
        """Around a job's work. An interrupt that leaves a run to resume becomes `Interrupted`."""
        with self.locked():
            try:
                yield
            except KeyboardInterrupt:
                if self.holds_old_run:
                    raise
                raise Interrupted(self.path) from None

    def commit(self) -> None:
        """Replace any old run with the new one. After this, an error no longer undoes it."""
        self._is_provisional = False
        if self.holds_old_run:
            self._move_in()

    def _present(self, folder: Path) -> list[Path]:
        found = []
        for entry in self._contents:
            name, _, pattern = entry.partition("/")
            if pattern:
                inside = sorted((folder / name).glob("*"))
                found += [path for path in inside if re.fullmatch(pattern, path.name)]
            else:
                found.append(folder / name)
        return [path for path in found if os.path.lexists(path) and not path.is_dir()]

    def _remove_partial_files(self) -> None:
        for entry in self._contents:
            name, _, pattern = entry.partition("/")
            files.remove_partial_files(self / name if pattern else self.path, pattern or name)

    def _move_in(self) -> None:
        _patiently(Path.rename, self / _STAGING, self / _READY)
        self._finish_replacing()

    def _finish_replacing(self) -> None:
        """Put staged files in place of the old run, also those of a process that was killed."""
        ready, moving = self / _READY, self / _MOVING
        if self._present(ready):
            self._remove_run()
            _patiently(Path.rename, ready, moving)
        if moving.is_dir():
            for path in [each for each in moving.rglob("*") if each.is_file()]:
                target = self.path / path.relative_to(moving)
                target.parent.mkdir(exist_ok=True)
                _patiently(shutil.move, path, target)  # a subfolder may be a link to another disk
            _remove_tree(moving)

    def _remove_run(self) -> None:
        for path in self._present(self.path):
            _patiently(Path.unlink, path, missing_ok=True)
            if path.parent != self.path:
                _remove_if_empty(path.parent)


def check_unchanged(stored: Mapping[str, object], asked: Mapping[str, object]) -> None:
    """Refuse to resume a run under other settings than it began with."""
    for name, value in asked.items():
        if stored.get(name) != value:
            raise OptionError(
                f"the run began with {name} {stored.get(name)}, so it cannot resume with {value}"
            )


def _describes_a_run(path: Path) -> bool:
    """Whether the file is in one of our formats, since other programs use the same names."""
    about = None
    with contextlib.suppress(UtttError):
        if path.suffix == ".json":
            about = files.parse_json(files.read_text(path))
        elif path.suffix == ".npz":
            about = read_arrays(path, "run", about_only=True)[0]
    return isinstance(about, dict) and str(about.get("format")).startswith("uttt-")


@contextlib.contextmanager
def _created(folder: Path) -> Iterator[None]:
    """Makes the folder and its parents, and removes them again if a failure leaves them empty."""
    if folder.is_file():
        raise FileError(f"{folder}: it is a file, not a folder")
    missing = [each for each in (folder, *folder.parents) if not os.path.lexists(each)]
    try:
        with files.writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException:
        for each in missing:
            _remove_if_empty(each)
        raise


@outwaiting_readers()
def _patiently(change: Callable[..., object], path: Path, *more: Path, **options: bool) -> None:
    when_not_in_use(path, lambda: change(path, *more, **options))


def _remove_tree(folder: Path) -> None:
    if folder.is_dir():
        _patiently(shutil.rmtree, folder)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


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
