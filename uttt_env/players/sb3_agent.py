"""A Stable-Baselines3 model as an agent."""

import inspect
from typing import TYPE_CHECKING, Any

import numpy as np

from uttt_env.arrays import Array
from uttt_env.players.agent import Agent, Batch, Opinion, no_opinion
from uttt_env.players.network_agent import forward_passes
from uttt_env.players.sb3_inputs import Fields, check_inputs, observation_kind_of
from uttt_env.spaces import rules_of
from uttt_env.support.threads import lock_for

if TYPE_CHECKING:
    from uttt_env.players.torch_agent import TorchAgent


class ModelAgent(Agent):
    """Plays an SB3 model's most likely move.

    A saved model comes as its policy, with the model's `fields` and any saved `normaliser`.
    """

    _normaliser: Any = None  # the VecNormalize that scales its observations

    def __init__(
        self,
        model: Any,
        name: str | None = None,
        fields: Fields | None = None,
        normaliser: Any = None,
    ) -> None:
        self.name = name or type(model).__name__
        self.model = model
        self.observation = observation_kind_of(model, self.name)
        self._takes_masks = "action_masks" in inspect.signature(model.predict).parameters
        # After `load(env=...)` the action space still names the old rules, so ask `env` first.
        spaces_known = (
            getattr(getattr(model, "env", None), "action_space", None),
            model.action_space,
        )
        self.rules = next(filter(None, map(rules_of, spaces_known)), None)
        normaliser = normaliser or getattr(model, "get_vec_normalize_env", lambda: None)()
        check_inputs(self.name, model.observation_space, fields or vars(model), bool(normaliser))
        self._normaliser = normaliser if normaliser and normaliser.norm_obs else None

    def act(self, batch: Batch) -> Array:
        return np.concatenate([self._predict(part) for part in forward_passes(batch)])

    def _predict(self, batch: Batch) -> Array:
        observations, masks = batch.observe(self.observation)
        if self._normaliser:
            observations = self._normaliser.normalize_obs(observations)
        masking = {"action_masks": masks} if self._takes_masks else {}
        with lock_for(self._policy):  # SB3's policies keep the last distribution as state
            return np.asarray(self.model.predict(observations, deterministic=True, **masking)[0])

    def opinion(self, batch: Batch) -> Opinion:
        with lock_for(self._policy):
            return self.as_network().opinion(batch)

    @property
    def is_normalised(self) -> bool:
        return self._normaliser is not None

    @property
    def has_opinion(self) -> bool:
        return hasattr(self._policy, "extract_features")

    def as_network(self) -> "TorchAgent":
        """The same network, which plays its likeliest legal move."""
        if not self.has_opinion:
            raise no_opinion(self)
        from uttt_env.players.sb3_network import Sb3Network
        from uttt_env.players.torch_agent import TorchAgent

        network = getattr(self._policy, "playing_network", None)  # as in uttt_agents.sb3
        if network is None:
            network = Sb3Network(self._policy, self.observation, self._normaliser)
        return TorchAgent(network, self.name)

    @property
    def _policy(self) -> Any:
        return getattr(self.model, "policy", self.model)
