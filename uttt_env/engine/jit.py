"""The one decorator that compiles kernels.

- A kernel checks no bounds and allocates nothing: validate first, and pass in every buffer. It can
  slice an array, but cannot return the slice.
- Random state is an integer array that the caller owns, and baselines are chosen by code. As an
  argument, a NumPy generator costs microseconds a call, and a kernel defeats the cache.
- None uses `parallel=True`, which kills forked workers. All release the GIL, so that threads can
  split a batch.
- A kernel cannot be interrupted, so searches return to Python every 0.1 s or so.
- To debug one, use `print` and NUMBA_BOUNDSCHECK=1, as `make test-bounds` does. Those checks do not
  reach the champion's vector code.
"""

import contextlib
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

import numba

from uttt_env.engine.cache import KernelCache
from uttt_env.errors import OptionError

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "nogil": True,
    "forceinline": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,  # no reference counts, so taking a row of an array is free
}


def kernel(function: Function) -> Function:
    """Compile `function` on first use. It releases the GIL and is inlined into other kernels."""
    if numba.config.DISABLE_JIT:
        return cast(Function, _refuse_to_interpret)
    compiled = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # numba found no folder that it can write to
        compiled._cache = KernelCache(function, _OPTIONS)
    return cast(Function, compiled)


def _refuse_to_interpret(*_arguments: object) -> NoReturn:
    raise OptionError(
        "the engine cannot run under NUMBA_DISABLE_JIT=1, because NumPy's small integers overflow "
        "where compiled ones widen; to debug a kernel, use NUMBA_BOUNDSCHECK=1 and print"
    )
