"""What a self-play run starts from: its configuration and its weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from uttt_agents.champion import network as net
from uttt_env.arrays import Array
from uttt_env.rules import Rules

_TWIN_SPREAD = 0.02


@dataclass(frozen=True)
class SelfPlayConfig:
    rules: Rules
    minutes: float
    seed: int
    parent: dict[str, Any] | None  # the settings of the weights that the run started from

    def stored(self) -> dict[str, Any]:
        """The "settings" in a weights file, which stores the rules separately."""
        return {"minutes": self.minutes, "seed": self.seed, "parent": self.parent}


def random_weights(width: int, seed: int) -> dict[str, Array]:
    generator = np.random.default_rng(seed)
    spreads = {"boards": 0.04, "forced": 0.02, "turn": 0.05, "output": 0.03, "bias": 0.0}
    weights = {
        name: generator.normal(0, spreads[name], shape).astype(np.float32)
        for name, shape in net.shapes(width).items()
    }
    weights["turn"] += 0.2  # most units start where their gradient is not zero
    return weights


def widened(weights: dict[str, Array], width: int, seed: int) -> dict[str, Array]:
    """A wider network with nearly the same outputs: the strongest units are split, with noise."""
    narrow = weights["turn"].shape[1]
    if width == narrow:
        return weights
    weightiest = np.argsort(-np.abs(weights["output"]).sum(axis=0), kind="stable")
    origins = np.r_[:narrow, np.resize(weightiest, width - narrow)]
    twins = origins[:, None] == origins
    mean_of_twins = twins / twins.sum(axis=0)
    generator = np.random.default_rng(seed)
    wider = {"bias": weights["bias"], "output": weights["output"][:, origins] / twins.sum(axis=0)}
    for name in ("boards", "forced", "turn"):
        noise = generator.normal(0, _TWIN_SPREAD, net.shapes(width)[name])
        wider[name] = weights[name][..., origins] + noise - noise @ mean_of_twins
    return {name: wider[name].astype(np.float32) for name in weights}
