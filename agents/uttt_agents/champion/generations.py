"""The champions that ship. Each is frozen: a stronger one is a new record under a new name."""

import functools
from pathlib import Path
from typing import NamedTuple

from uttt_agents.champion.network import Network
from uttt_agents.champion.puct import Tuning
from uttt_agents.champion.weights import load_network
from uttt_env.errors import AgentError
from uttt_env.rules import PRESETS, Rules, same_game

_load_once = functools.cache(load_network)


class Generation(NamedTuple):
    name: str
    weights: Path  # a folder with a file for each preset
    tuning: Tuning

    def network(self, rules: Rules) -> Network:
        for preset, its_rules in PRESETS.items():
            if same_game(rules, its_rules):
                return _load_once(self.weights / f"{preset}.npz")
        raise AgentError(
            f"{self.name} has weights for {', '.join(PRESETS)}, but none for {rules}; "
            "use mcts, or make some with uttt_agents.selfplay"
        )


CHAMPION = Generation(
    "champion",
    Path(__file__).with_name("shipped"),
    Tuning(),
)
