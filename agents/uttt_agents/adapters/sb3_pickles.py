"""Unpickling the parts of an SB3 model through an allow-list, so that none of them runs code."""

import io
import pickle
from typing import Any, NoReturn

import torch
from gymnasium import spaces
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecNormalize

from uttt_env.errors import FileError

_ARRAYS = "multiarray._reconstruct", "multiarray.scalar", "numeric._frombuffer"
_DATA = {
    *("collections.OrderedDict", "numpy.dtype", "numpy.ndarray"),
    *(f"numpy.{core}.{name}" for core in ("core", "_core") for name in _ARRAYS),
    # A space that has been seeded holds a generator.
    "numpy.random._pcg64.PCG64",
    "numpy.random._pickle.__bit_generator_ctor",
    "numpy.random._pickle.__generator_ctor",
    "numpy.random.bit_generator.SeedSequence",
    "numpy.random.bit_generator.__pyx_unpickle_SeedSequence",
    # A module that was passed in `policy_kwargs` holds tensors.
    *("torch._utils._rebuild_parameter", "torch._utils._rebuild_tensor_v2"),
}
# Beyond those, a class has to be of one of these kinds and from one of these packages.
_KINDS = torch.nn.Module, torch.optim.Optimizer, spaces.Space, VecNormalize, RunningMeanStd
_PACKAGES = (
    *("gymnasium.spaces.", "stable_baselines3.", "sb3_contrib."),
    *("torch.nn.modules.", "torch.optim."),
    *("uttt_agents.layers.", "uttt_agents.networks.", "uttt_agents.sb3."),
    "uttt_agents.training.ppo.policies.",
    "uttt_agents.training.policies.",  # in the models of the first release
)
_REBUILDS_A_CLASS = "cloudpickle.cloudpickle._make_skeleton_class"


class UntrustedError(FileError):
    """A pickle that names something outside the allow-list."""


def unpickle(content: bytes) -> Any:
    unpickler = _Unpickler(content)
    try:
        loaded = unpickler.load()
    except Exception:
        if unpickler.refused is None:
            raise
    if unpickler.refused is not None:
        raise UntrustedError(f"it holds {unpickler.refused}, whose loading could run code")
    return loaded


def _load_storage(content: bytes) -> Any:
    return torch.load(io.BytesIO(content), "cpu", weights_only=True)


class _Unpickler(pickle.Unpickler):
    def __init__(self, content: bytes) -> None:
        super().__init__(io.BytesIO(content))
        self.refused: str | None = None

    def find_class(self, module: str, name: str) -> Any:
        full_name = f"{module}.{name}"
        if full_name in _DATA:
            return super().find_class(module, name)
        if full_name == "torch.storage._load_from_bytes":  # which would unpickle anything
            return _load_storage
        if f"{module}.".startswith(_PACKAGES) and name.isidentifier():
            found = super().find_class(module, name)
            is_class = isinstance(found, type) and issubclass(found, _KINDS)
            if is_class and f"{found.__module__}.".startswith(_PACKAGES):
                return found
        self.refused = self.refused or full_name[:200]
        return self._stop

    def _stop(self, *arguments: Any) -> NoReturn:
        """Stands in for what was refused. A class from a script is stored whole, by this call."""
        if self.refused == _REBUILDS_A_CLASS:
            self.refused = f"the class {str(arguments[1])[:200]}"
        elif str(self.refused).startswith("cloudpickle."):
            self.refused = "a function of its author's"
        raise pickle.UnpicklingError
