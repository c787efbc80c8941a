"""Waiting for the other workers, and naming the one that has failed, ended or hangs."""

import contextlib
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

import torch.distributed as dist

from uttt_agents.execution.distributed.place import Place
from uttt_env.errors import UtttError, WorkerError, first_line

LOOK_SECONDS = 0.05
_LOOKS_BEFORE_TELLING = 10
_LOOKS_FOR_A_CAUSE = 10  # a failing worker may close its connections before it says why
_FAILURE = "failure"


class Watchdog:
    """Workers leave word in a shared `store`, which still answers when their connection is lost.

    Attributes:
        step_seconds, loading_seconds: How much longer than this worker another may take.
    """

    step_seconds, loading_seconds = 40.0, 300.0

    def __init__(self, store: dist.Store, place: Place) -> None:
        self.store, self.place = store, place
        self._waits, self._working_since = 0, time.monotonic()

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        """Around all of a worker's work: tells the others why it stopped."""
        try:
            yield
        except WorkerError:
            raise  # the failure is another worker's
        except KeyboardInterrupt:
            self._report("interrupted")
            raise
        except FloatingPointError:
            self._report("diverged")
            raise
        except BaseException as error:
            self._report(f"worker {self.place.rank} failed: {_described(error)}")
            raise

    def wait(self, is_done: Callable[[], bool], patience: float | None) -> None:
        """`is_done` waits for up to `LOOK_SECONDS`. Counting those ignores a suspended process."""
        self._waits, looks = self._waits + 1, 0
        own_seconds = time.monotonic() - self._working_since
        while not is_done():
            self.check()
            looks += not self.is_excused()
            if looks == _LOOKS_BEFORE_TELLING:
                self.store.set(f"waiting/{self.place.rank}", str(self._waits))
            if patience is not None and looks * LOOK_SECONDS > patience + own_seconds:
                raise self.give_up(self._late_ranks(), looks * LOOK_SECONDS)
        self._working_since = time.monotonic()

    def check(self) -> None:
        if failure := self._failure():
            raise failure

    def wait_until_all_have_started(self) -> None:
        keys = [f"started/{rank}" for rank in range(self.place.size)]
        self.store.set(keys[self.place.rank], "")

        def have_started() -> bool:
            time.sleep(LOOK_SECONDS)
            return self.store.check(keys)

        self.wait(have_started, self.loading_seconds)

    def cause_of(self, lost_connection: RuntimeError) -> BaseException:
        with contextlib.suppress(RuntimeError):  # the store may have gone with its machine
            for _ in range(_LOOKS_FOR_A_CAUSE):
                if failure := self._failure():
                    return failure
                time.sleep(LOOK_SECONDS)
        reason = first_line(lost_connection).rpartition("] ")[2].partition(". ")[0]
        return WorkerError(f"a worker has ended, or cannot be reached: {reason}")

    def give_up(self, late_ranks: list[int], seconds: float) -> WorkerError:
        who = f"worker {late_ranks[0]}" if late_ranks else "the connection between the workers"
        self._report(cause := f"{who} hangs: it gave no answer in {seconds:.0f} s")
        return WorkerError(cause)

    def is_excused(self) -> bool:
        """Whether there is a known reason for the others to be late."""
        return False

    def ending(self) -> str | None:
        """How a worker has ended without a word, if this one can know."""
        return None

    def _late_ranks(self) -> list[int]:
        # Adding 0 reads a number that may not have been set.
        waits = (self.store.add(f"waiting/{rank}", 0) for rank in range(self.place.size))
        return [rank for rank, count in enumerate(waits) if count < self._waits]

    def _report(self, cause: str) -> None:
        with contextlib.suppress(RuntimeError):
            self.store.compare_set(_FAILURE, "", cause)  # the first cause stays

    def _failure(self) -> BaseException | None:
        ending = self.ending()
        cause = self.store.get(_FAILURE).decode() if self.store.check([_FAILURE]) else ending
        kinds = {"interrupted": KeyboardInterrupt, "diverged": FloatingPointError}
        return None if cause is None else kinds.get(cause, WorkerError)(cause)


def _described(error: BaseException) -> str:
    if isinstance(error, UtttError):
        return first_line(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}, line {frame.lineno}"
    return f"{type(error).__name__}: {first_line(error)} ({place})"
