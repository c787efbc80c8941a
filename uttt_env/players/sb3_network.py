"""The network inside a Stable-Baselines3 policy, as a plain module to read or export."""

from typing import Any

import torch
from torch import nn

from uttt_env.engine.observe import LEGAL_CELLS
from uttt_env.players.network_agent import of_action_values
from uttt_env.spaces import DICT_KEYS, ObservationKind


class Sb3Network(nn.Module):
    """Takes planes (n, 6, 9, 9), and returns logits, with values if the policy has them."""

    def __init__(self, policy: Any, kind: ObservationKind, normaliser: Any = None) -> None:
        super().__init__()
        self.policy, self._kind, self._normaliser = policy, kind, normaliser
        self.training = False  # so that restoring this module's mode leaves the policy's alone

    def forward(self, planes: torch.Tensor) -> Any:
        policy, seen = self.policy, self._as_trained(planes)
        if hasattr(policy, "mlp_extractor"):  # PPO, A2C, TRPO
            features = policy.extract_features(seen)
            actor, critic = (features, features) if policy.share_features_extractor else features
            logits = policy.action_net(policy.mlp_extractor.forward_actor(actor))
            return logits, policy.value_net(policy.mlp_extractor.forward_critic(critic))
        if hasattr(policy, "q_net"):  # DQN
            return of_action_values(policy.q_net(seen))
        if hasattr(policy, "quantile_net"):  # QR-DQN
            return of_action_values(policy.quantile_net(seen).mean(dim=1))
        return policy.action_net(policy.extract_features(seen, policy.features_extractor))  # ARS

    def _as_trained(self, planes: torch.Tensor) -> Any:
        if self._kind in DICT_KEYS:
            parts = planes, planes[:, LEGAL_CELLS].flatten(1)
            pairs = zip(DICT_KEYS[self._kind], parts, strict=True)
            return {key: self._normalised(part, key) for key, part in pairs}
        return self._normalised(planes.flatten(1) if self._kind == "flat" else planes)

    def _normalised(self, part: torch.Tensor, key: str | None = None) -> torch.Tensor:
        normaliser = self._normaliser
        if normaliser is None or (key and key not in normaliser.norm_obs_keys):
            return part
        moments = normaliser.obs_rms[key] if key else normaliser.obs_rms
        mean, spread = moments.mean, (moments.var + normaliser.epsilon) ** 0.5
        scaled = (part - torch.as_tensor(mean).to(part)) / torch.as_tensor(spread).to(part)
        return scaled.clamp(-normaliser.clip_obs, normaliser.clip_obs)
