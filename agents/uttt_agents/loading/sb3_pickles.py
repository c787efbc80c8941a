"""Reading a pickle as data. Nothing that it names is imported, and nothing is called.

Each call in the pickle is only recorded. The functions here then build arrays and spaces from
those records, and look classes up in a list that the caller gives.
"""

import io
import pickle
import pkgutil
from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from uttt_env.errors import FileError
from uttt_env.spaces import RULES_ATTRIBUTE

_DICTS = "builtins.dict", "collections.OrderedDict"
_CLASS_FROM_A_SCRIPT = "cloudpickle.cloudpickle._make_skeleton_class"


class UntrustedError(FileError):
    """A pickle that holds more than data and listed names."""

    def __init__(self, name: str) -> None:
        what = "a function of its author's" if name.startswith("cloudpickle.") else name[:200]
        super().__init__(f"it holds {what}, whose loading could run code")


class Recorded:
    """Each name in a pickle becomes a subclass, and each call of that name an instance."""

    name: ClassVar[str]
    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any) -> "Recorded":
        if cls.name == _CLASS_FROM_A_SCRIPT:
            raise UntrustedError(f"the class {arguments[1]}")
        call = super().__new__(cls)
        call.arguments = arguments
        return call

    def __setstate__(self, state: Any) -> None:
        self.state = state


def recorded(content: bytes) -> Any:
    """Python's own containers and numbers, with a `Recorded` in the place of anything else."""
    names: list[str] = []

    class Recorder(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> type:
            if (full_name := f"{module}.{name}") in _DICTS:
                return dict
            names.append(full_name)
            return type("Recorded", (Recorded,), {"name": full_name})

    try:
        return Recorder(io.BytesIO(content)).load()
    except (TypeError, AttributeError) as error:
        if not names:
            raise
        raise UntrustedError(names[0]) from error  # it tried to call or fill a record


def name_of(thing: Any) -> str | None:
    """The name that was recorded or called. None for data."""
    return getattr(thing, "name", None)


def listed_class(thing: Any, names: Collection[str]) -> Any:
    if not (isinstance(thing, type) and name_of(thing) in names):
        raise UntrustedError(name_of(thing) or repr(thing))
    return pkgutil.resolve_name(":".join(str(name_of(thing)).rsplit(".", 1)))


def as_data(thing: Any) -> Any:
    """Rebuild NumPy's arrays and numbers in a recorded value, and refuse any other record."""
    if isinstance(thing, dict):
        return {as_data(key): as_data(value) for key, value in thing.items()}
    if isinstance(thing, list | tuple | set | frozenset):
        return type(thing)(map(as_data, thing))
    name = name_of(thing)
    if name is None:
        return thing
    match name.replace("numpy.core.", "numpy._core."), getattr(thing, "arguments", None):
        case "numpy._core.multiarray.scalar", (dtype, content):
            return _numbers(content, dtype)[0]
        case "numpy._core.numeric._frombuffer", (content, dtype, shape, "K", axes):
            return _numbers(content, dtype).reshape(shape).transpose(axes)
        case "numpy._core.numeric._frombuffer", (content, dtype, shape, order):
            return _numbers(content, dtype).reshape(shape, order=order)
        case "numpy._core.multiarray._reconstruct", (*_,):
            _version, shape, dtype, is_fortran, content = thing.state
            return _numbers(content, dtype).reshape(shape, order="F" if is_fortran else "C")
    raise UntrustedError(name)


def as_space(thing: Any) -> spaces.Space[Any]:
    """A new space with the recorded shape, bounds and rules."""
    state: Any = getattr(thing, "state", None)
    match name_of(thing):
        case "gymnasium.spaces.dict.Dict":
            return spaces.Dict(
                [(str(key), as_space(part)) for key, part in state["spaces"].items()]
            )
        case "gymnasium.spaces.box.Box":
            low, high = as_data(state["low"]), as_data(state["high"])
            return spaces.Box(low, high, dtype=low.dtype.type)
        case "gymnasium.spaces.multi_binary.MultiBinary":
            return spaces.MultiBinary(as_data(state["n"]))
        case "gymnasium.spaces.discrete.Discrete":
            space: spaces.Space[Any] = spaces.Discrete(as_data(state["n"]))
            setattr(space, RULES_ATTRIBUTE, as_data(state.get(RULES_ATTRIBUTE)))
            return space
    raise UntrustedError(name_of(thing) or repr(thing))


def _numbers(content: bytes, dtype: Recorded) -> Any:
    """`frombuffer` refuses a dtype of objects, whose bytes would be pointers."""
    return np.frombuffer(content, f"{dtype.state[1]}{dtype.arguments[0]}").copy()
