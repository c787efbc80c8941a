"""The one decorator that compiles kernels and caches them on disk."""

import contextlib
import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile `function` on first use. It releases the GIL and is inlined into other kernels."""
    compiled = numba.njit(
        nogil=True,
        forceinline=True,
        error_model="numpy",
        no_cfunc_wrapper=True,
        _nrt=False,  # no reference counts, so taking a row of an array is free
    )(function)
    with contextlib.suppress(RuntimeError):  # numba found no folder that it can write to
        compiled._cache = _SourceKeyedCache(function)
    return cast(Function, compiled)


@functools.cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()


class _SourceKeyedCache(FunctionCache):  # type: ignore[misc]
    """Keyed on the kernel's folder and the engine: numba alone misses an edit to a callee."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        folders = Path(inspect.getfile(function)).parent, Path(__file__).parent
        self._build = (*map(_digest, folders), numba.config.BOUNDSCHECK)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), self._build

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
