"""A run's past policies, each an agent: `snapshots/step-1024.onnx`."""

import re
from pathlib import Path

from uttt_agents.storage.run_files import SNAPSHOTS
from uttt_env.support import files

MOST = 20


def keep_snapshot(model: Path, steps: int) -> None:
    """Copy the run's model. Beyond `MOST`, delete the snapshots that are closest to others."""
    folder = model.parent / SNAPSHOTS
    files.write_bytes(folder / f"step-{steps}{model.suffix}", model.read_bytes())
    names = (re.fullmatch(f"step-([0-9]+){model.suffix}", path.name) for path in folder.iterdir())
    kept = sorted((int(name[1]), name[0]) for name in names if name)
    while len(kept) > MOST:
        gaps = {at: kept[at + 1][0] - kept[at - 1][0] for at in range(1, len(kept) - 1)}
        (folder / kept.pop(min(gaps, key=gaps.__getitem__))[1]).unlink()
