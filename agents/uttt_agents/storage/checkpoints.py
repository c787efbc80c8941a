"""Reading the checkpoint of a `uttt train` run, without torch and without running its pickles."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uttt_agents.storage.archives import read_arrays, stored_fields
from uttt_agents.storage.migrations import migrated_run
from uttt_agents.storage.run_files import (
    CHECKPOINT,
    EXPORTED,
    SB3_CHECKPOINT,
    SB3_MODEL,
    Row,
    checked_history,
)
from uttt_env.arrays import Array
from uttt_env.errors import FileError
from uttt_env.support import files
from uttt_env.support.printing import for_the_shell

FORMAT, VERSION = "uttt-run", 5
RUN_ATTRIBUTE = "uttt_run"  # the run is stored in its SB3 model, so one write saves both
_HAD_A_TEACHER = "had a teacher, "


@dataclass(frozen=True)
class Checkpoint:
    """What a checkpoint says about its run, with its arrays if it is an `.npz` file."""

    path: Path
    settings: dict[str, Any]
    history: list[Row]
    steps: int
    minutes: float
    arrays: dict[str, Array]

    @classmethod
    def read(cls, path: Path, with_arrays: bool = True) -> "Checkpoint":
        with files.reading(path):
            about, arrays = (
                _read_npz(path, with_arrays) if path.suffix == ".npz" else _read_zip(path)
            )
            about = files.check_document(about, FORMAT, VERSION)
            history = checked_history(about, "steps")
            about = migrated_run(about)
            settings = files.field(about, "settings", dict)
            steps, minutes = files.field(about, "steps", int), files.field(about, "minutes", float)
            return cls(path, settings, history, steps, minutes, arrays)

    @property
    def is_finished(self) -> bool:
        return self.has_reached(self.settings.get("steps"), self.settings.get("minutes"))

    def has_reached(self, steps: object, minutes: object) -> bool:
        """Whether the run is at either of these limits, each of which may be None."""
        pairs = (self.steps, steps), (self.minutes, minutes)
        return any(isinstance(limit, int | float) and done >= limit for done, limit in pairs)


def checkpoint_in(folder: Path) -> Path:
    """The file from which the run in `folder` resumes. It may not exist."""
    paths = [folder / name for name in (SB3_MODEL, SB3_CHECKPOINT, CHECKPOINT)]
    return next((path for path in paths if path.exists()), paths[0])


def lag_behind_checkpoint(model: Path, steps: str | None) -> list[str]:
    """A caveat if `model` is a run's export, made after `steps`, and the run has gone further.

    An export that does not name its steps was written when its run last finished.
    """
    for path in sorted(model.parent.glob("checkpoint.*")) if model.name == EXPORTED else ():
        with contextlib.suppress(FileError):  # the export plays without it
            checkpoint = Checkpoint.read(path, with_arrays=False)
            if steps is None:
                is_behind = not checkpoint.is_finished
            else:
                is_behind = steps.isdecimal() and int(steps[:20]) < checkpoint.steps
            if is_behind:
                return [
                    f"plays earlier weights than its checkpoint of step {checkpoint.steps:,}; "
                    f"`uttt train --out {for_the_shell(model.parent)} --resume --steps 1` "
                    "brings it up to date"
                ]
    return []


def _read_npz(path: Path, with_arrays: bool) -> tuple[object, dict[str, Array]]:
    about, arrays = read_arrays(path, FORMAT, about_only=not with_arrays)
    if not isinstance(about, dict) or about.get("format") != FORMAT:
        raise FileError("it was not made by uttt train; try uttt selfplay --resume")
    return about, arrays


def _read_zip(path: Path) -> tuple[object, dict[str, Array]]:
    model = stored_fields(path)
    if not isinstance(about := model.get(RUN_ATTRIBUTE), dict):
        raise FileError("it was not made by uttt train, so it cannot be resumed")
    return about | {"steps": model.get("num_timesteps")}, {}


def teacher_caveats(teachers: Iterable[str]) -> list[str]:
    return [f"{_HAD_A_TEACHER}{name}" for name in teachers]


def teachers_in(caveats: Iterable[str]) -> tuple[str, ...]:
    told = (each for each in caveats if each.startswith(_HAD_A_TEACHER))
    return tuple(each.removeprefix(_HAD_A_TEACHER) for each in told)
