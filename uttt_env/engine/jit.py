"""The one decorator that compiles kernels, and their cache.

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
import functools
import hashlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NoReturn, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache

from uttt_env.errors import OptionError

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "nogil": True,
    "forceinline": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,  # no reference counts, so taking a row of an array is free
}
_LIBRARIES = "numba", "llvmlite", "numpy", "math"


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


class KernelCache(FunctionCache):  # type: ignore[misc]
    """numba's disk cache, keyed on all that a kernel compiles in, with its callees and constants.

    numba has no public hooks for this, which is why pyproject.toml caps its version.
    """

    def __init__(self, function: Callable[..., Any], options: Mapping[str, object]) -> None:
        super().__init__(function)
        self._function = function
        self._build = repr((options, numba.__version__, numba.config.BOUNDSCHECK))
        self._cache_file: Any = _LabelledFiles(self._cache_file)
        _source(function.__code__.co_filename)  # as it is now, in case it is edited meanwhile

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        digest = hashlib.sha256()
        for ingredient in _ingredients(self._function, set()):
            digest.update(ingredient)
        return super()._index_key(signature, codegen), self._build, digest.hexdigest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged file, which unpickling reports in many ways
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, data: Any) -> None:
        with contextlib.suppress(Exception):  # a full disk costs a recompile, not the run
            super().save_overload(signature, data)


class _LabelledFiles:
    """Stores the key beside the code.

    numba writes its index first and reuses file names, so a failed write leaves a new key
    pointing at old code.
    """

    def __init__(self, files: Any) -> None:
        self._files = files
        self.flush = files.flush

    def save(self, key: object, code: object) -> None:
        self._files.save(key, (key, code))

    def load(self, key: object) -> object:
        stored = self._files.load(key)
        return stored[1] if stored and stored[0] == key else None


def _ingredients(function: Callable[..., Any], seen: set[object]) -> Iterator[bytes]:
    """The source of a function and of those that it calls, and the constants that they read."""
    seen.add(function)
    yield _source(function.__code__.co_filename)
    for value in _globals_read(function):
        plain = getattr(value, "__wrapped__", value)  # the function of a kernel or an intrinsic
        if isinstance(plain, FunctionType):
            if plain not in seen and not _is_library(plain.__module__):
                yield from _ingredients(plain, seen)
        elif isinstance(value, np.ndarray):
            yield repr((value.dtype, value.shape)).encode() + value.tobytes()
        elif isinstance(value, int | float | str | tuple | np.generic):
            yield repr(value).encode()


def _globals_read(function: Callable[..., Any]) -> list[object]:
    names = _names(function.__code__)
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [v for v in values if isinstance(v, ModuleType) and not _is_library(v.__name__)]
    return values + [vars(each)[name] for each in modules for name in names if name in vars(each)]


def _names(code: CodeType) -> list[str]:
    nested = filter(inspect.iscode, code.co_consts)
    return [*code.co_names, *(name for inner in nested for name in _names(inner))]


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


@functools.cache
def _source(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()
