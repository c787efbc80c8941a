"""Reading the six planes out of an SB3 observation, and refusing what our networks cannot learn."""

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.type_aliases import PyTorchObs
from torch import Tensor

from uttt_env.arrays import Array
from uttt_env.engine.observe import PLANES
from uttt_env.engine.state import CELLS
from uttt_env.errors import OptionError
from uttt_env.players.sb3_agent import frames_of, kind_of, shapes_of
from uttt_env.spaces import DICT_KEYS, OBSERVATION_KINDS

_LARGEST_RETURN = 1.5  # leaves room for a small bonus on top of a win


def check_actions(user: str, actions: spaces.Space[object]) -> None:
    if not (isinstance(actions, spaces.Discrete) and actions.n == CELLS):
        raise OptionError(
            f"{user} is for Ultimate Tic-Tac-Toe, whose actions are Discrete({CELLS}), "
            f"but this environment has {actions}"
        )


class BoardReader:
    """Refuses whatever is not the environment's own observation, in the name of its `user`."""

    def __init__(
        self, user: str, observations: spaces.Space[object], actions: spaces.Space[object]
    ) -> None:
        check_actions(user, actions)
        kind, frames = kind_of(observations), frames_of(observations)
        if frames > 1:
            raise OptionError(
                f"{user} reads one position, but these observations stack {frames} frames; "
                "remove VecFrameStack, since a position says all that there is to know"
            )
        if kind is None:
            raise OptionError(
                f"{user} cannot read observations of shape {shapes_of(observations)}; "
                f"it reads the environment's own formats: {', '.join(OBSERVATION_KINDS)}"
            )
        self._user, self._key = user, DICT_KEYS[kind][0] if kind in DICT_KEYS else None
        space = observations[self._key] if self._key else observations  # type: ignore[index]
        if isinstance(space, spaces.Box) and (np.any(space.low != 0) or np.any(space.high != 1)):
            raise self._rescaled()

    def planes(self, observations: PyTorchObs) -> Tensor:
        """(n, 6, 9, 9) float32, which a network may change."""
        return self._part(observations).reshape(-1, *PLANES).to(torch.float32, copy=True)

    def check_unscaled(self, observations: PyTorchObs) -> None:
        """`VecNormalize` leaves no trace in the space, so only the observations show it."""
        planes = self._part(observations)
        if torch.compiler.is_exporting():  # torch.export passes tensors without data
            raise self._exported_by_hand()
        if planes.is_floating_point() and (planes * (1 - planes)).any():
            is_traced = torch.jit.is_tracing()  # type: ignore[attr-defined,no-untyped-call]
            raise self._exported_by_hand() if is_traced else self._rescaled()

    def _part(self, observations: PyTorchObs) -> Tensor:
        return observations[self._key or ""] if isinstance(observations, dict) else observations

    def _exported_by_hand(self) -> OptionError:
        return OptionError(
            f"{self._user} cannot be exported from made-up observations; "
            "use `uttt export MODEL.zip FILE.onnx`, or uttt_agents.export(model, FILE)"
        )

    def _rescaled(self) -> OptionError:
        return OptionError(
            f"{self._user} reads planes of 0 and 1, but these are normalised or rescaled; "
            "remove the wrapper that does so, such as VecNormalize"
        )


def check_rewards(model: BaseAlgorithm, returns: Array) -> None:
    """`returns` are those that the model is about to learn from."""
    normaliser = model.get_vec_normalize_env()
    if normaliser and normaliser.norm_reward:
        cause, advice = "VecNormalize scales the rewards beyond that", "remove it"
    elif (largest := np.abs(returns).max()) > _LARGEST_RETURN:
        cause = f"this environment gives a return of size {largest:.3g}"
        advice = "scale its rewards so that those of a game add up to at most 1"
    else:
        return
    raise OptionError(f"the built-in network's values lie within -1 and 1, but {cause}; {advice}")
