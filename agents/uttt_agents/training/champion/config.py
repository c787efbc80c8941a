"""The configuration of a `uttt selfplay` run."""

from dataclasses import dataclass
from typing import Any

from uttt_env.rules import Rules


@dataclass(frozen=True)
class SelfPlayConfig:
    rules: Rules
    minutes: float
    seed: int
    parent: dict[str, Any] | None  # the settings of the weights that the run started from

    def stored(self) -> dict[str, Any]:
        """The "settings" in a weights file, which stores the rules separately."""
        return {"minutes": self.minutes, "seed": self.seed, "parent": self.parent}
