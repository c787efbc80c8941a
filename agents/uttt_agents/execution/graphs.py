"""CUDA graphs, which replay a function's kernels with no Python in between.

A graph freezes shapes, addresses and Python's values, and may not wait for the GPU. A failed
capture can leave torch in a bad state, so we first watch an ordinary call for those faults.
"""

import random
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from uttt_env.errors import UtttWarning, first_line

Function = Callable[..., Any]
_SIGN_OF_WAITING = "called a synchronizing CUDA operation"


def new_stream(device: str) -> Any:
    """A stream to capture on, or None if the device has no graphs."""
    return torch.cuda.Stream(device) if device.startswith("cuda") else None  # type: ignore[no-untyped-call]


class Graphs:
    """Replays functions of `module` from their third call on. Without CUDA it only calls them.

    The first two calls do real work, so nothing is changed just to warm up.
    """

    def __init__(self, module: nn.Module, device: str) -> None:
        self._module, self._stream = module, new_stream(device)
        self.are_on = self._stream is not None
        self._calls, self._state = Counter[Function](), list[object]()
        self._captured: dict[Function, tuple[Any, list[Tensor], Any]] = {}

    def call(self, function: Function, *inputs: Tensor) -> Any:
        """The inputs keep their shapes from call to call. The next call overwrites the result."""
        count = self._calls[function] = self._calls[function] + 1
        if self.are_on and count == 2:
            return self._watch(function, inputs)
        if self.are_on and count == 3:
            self._capture(function, [each.clone() for each in inputs])
        if function in self._captured:
            graph, own_inputs, result = self._captured[function]
            torch._foreach_copy_(own_inputs, inputs)
            graph.replay()
            return result
        result = function(*inputs)
        self.forget_if_stale()
        self._calls[function] = count  # if it has changed the module, the watched call says so
        return result

    def forget_if_stale(self) -> None:
        """Call this after other code has run, which may have frozen or replaced weights."""
        if self.are_on and (state := _frozen_state(self._module)) != self._state:
            self._state, self._calls, self._captured = state, Counter(), {}

    def _watch(self, function: Function, inputs: Sequence[Tensor]) -> Any:
        usual_stream = torch.cuda.current_stream(self._stream.device)
        self._stream.wait_stream(usual_stream)
        usual_mode = torch.cuda.get_sync_debug_mode()
        before = _frozen_state(self._module), _random_state()
        with warnings.catch_warnings(record=True) as told, torch.cuda.stream(self._stream):
            warnings.simplefilter("always")
            try:
                torch.cuda.set_sync_debug_mode("warn")
                result = function(*inputs)
            finally:
                torch.cuda.set_sync_debug_mode(usual_mode)
                usual_stream.wait_stream(self._stream)
        if waits := [each for each in told if _SIGN_OF_WAITING in str(each.message)]:
            self._give_up(f"it waits for the GPU ({waits[0].filename}, line {waits[0].lineno})")
        elif (_frozen_state(self._module), _random_state()) != before:
            self._give_up("it assigns to its attributes, or draws from `random` or NumPy")
        return result

    def _capture(self, function: Function, inputs: list[Tensor]) -> None:
        graph, mode = torch.cuda.CUDAGraph(), "thread_local"
        try:
            # The outer block brings the usual stream back, which a failed capture does not.
            with torch.cuda.stream(self._stream), torch.cuda.graph(graph, None, self._stream, mode):
                result = function(*inputs)
            self._captured[function] = graph, inputs, result
        except Exception as error:  # the user's code may raise anything
            self._give_up(first_line(error))

    def _give_up(self, cause: str) -> None:
        self.are_on, self._captured = False, {}
        warnings.warn(f"the network runs without CUDA graphs: {cause}", UtttWarning, stacklevel=1)


def _frozen_state(module: nn.Module) -> list[object]:
    """What a replay would neither read nor change. Attributes compare by their identity."""
    tensors = *module.parameters(), *module.buffers()
    return [
        *((each.data_ptr(), each.requires_grad) for each in tensors),
        *((id(value), value) for part in module.modules() for value in vars(part).values()),
    ]


def _random_state() -> object:
    return random.getstate(), np.random.get_state()[2:]  # type: ignore[index]
