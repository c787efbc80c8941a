"""A run's figures for TensorBoard.

Torch's `SummaryWriter` writes on a thread of its own, whose errors we could not catch.
"""

import os
import time
from collections.abc import Mapping
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from uttt_env.support import files


class TensorBoardLog:
    def __init__(self, folder: Path) -> None:
        self._path = folder / f"events.out.tfevents.{int(time.time())}.{os.getpid()}"

    def add(self, figures: Mapping[str, float], step: int) -> None:
        values = [Summary.Value(tag=name, simple_value=value) for name, value in figures.items()]
        event = Event(wall_time=time.time(), step=step, summary=Summary(value=values))
        with files.writing(self._path):
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("ab") as file:
                records = RecordWriter(file)
                if not file.tell():
                    first = Event(wall_time=time.time(), file_version="brain.Event:2")
                    records.write(first.SerializeToString())
                records.write(event.SerializeToString())
