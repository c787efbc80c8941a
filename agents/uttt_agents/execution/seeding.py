"""Seeding `random`, NumPy and torch for policies that draw from those.

This happens only within `own_process`, which the command and its child processes enter. A user's
Python process keeps its generators as they are.
"""

import contextlib
import random
import sys
import threading
import zlib
from collections.abc import Iterator
from contextvars import ContextVar

import numpy as np

from uttt_env.players.agent import Batch

_seed: int | None = None
_generators = threading.Lock()  # all threads share them
_is_drawing = ContextVar("is_drawing", default=False)


@contextlib.contextmanager
def own_process(seed: int) -> Iterator[None]:
    global _seed
    before, _seed = _seed, seed % 2**32
    try:
        seed_for_loading()
        yield
    finally:
        _seed = before


def process_seed() -> int:
    return _seed or 0


def seed_for_loading() -> None:
    """Seed before a user's file runs, because it may initialise a network."""
    if _seed is not None:
        _seed_all(_seed)


@contextlib.contextmanager
def seeding_torch_on_import() -> Iterator[None]:
    had_torch = "torch" in sys.modules
    yield
    if _seed is not None and not had_torch:
        _seed_torch(_seed)


@contextlib.contextmanager
def drawing_from(batch: Batch) -> Iterator[None]:
    """Seed the global generators from the batch, so that no move depends on the thread."""
    if _seed is None or _is_drawing.get():  # a nested policy keeps the outer seed
        yield
        return
    token = _is_drawing.set(True)
    try:
        with _generators:
            _seed_all(zlib.crc32(batch.streams.tobytes() + batch.states.tobytes()))
            yield
    finally:
        _is_drawing.reset(token)


def _seed_all(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    _seed_torch(seed)


def _seed_torch(seed: int) -> None:
    """`torch.manual_seed` takes far longer, because it also queues a call for each kind of GPU."""
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed_all(seed)
