"""`--init`: what stored weights say about the run that starts from them."""

import os
from dataclasses import dataclass
from typing import Any

from uttt_agents.adapters.sb3_file import loading, stored_fields, stored_rules
from uttt_agents.adapters.stored_weights import StoredWeights
from uttt_agents.storage.checkpoints import RUN_ATTRIBUTE, Checkpoint
from uttt_agents.storage.teachers import teachers_in
from uttt_agents.training.algorithms import BOARD, CLASSIC_POLICIES
from uttt_agents.training.config import Config, config_of, name_again
from uttt_env.errors import OptionError
from uttt_env.players.make_agent import make_agent
from uttt_env.rules import Rules


@dataclass(frozen=True)
class StartingPoint:
    """Weights, as far as a new run takes its defaults from them.

    Attributes:
        board_shape: The arguments of `BoardNetwork`, if these are its weights.
        policy: That of the run which made them, if they name one.
    """

    name: str
    board_shape: dict[str, int] | None
    policy: str | None = None
    rules: Rules | None = None
    teachers: tuple[str, ...] = ()

    @classmethod
    def of(cls, init: str | os.PathLike[str]) -> "StartingPoint":
        weights, name = StoredWeights.read(init), os.fspath(init)
        if run := _run_of(weights):
            return cls(name, weights.board_shape, run.policy, run.rules, run.teachers)
        if weights.path.suffix.lower() == ".onnx":
            player = make_agent(weights.path)
            return cls(name, weights.board_shape, None, player.rules, teachers_in(player.caveats))
        if weights.path.suffix.lower() == ".zip":
            with loading(weights.path):
                return cls(name, weights.board_shape, rules=stored_rules(weights.path))
        return cls(name, weights.board_shape)

    def policy_for(self, algorithm: str) -> str:
        """The `--policy` of a run that was given none."""
        if self.policy in CLASSIC_POLICIES:
            if algorithm == "ppo":
                return self.policy
            raise OptionError(
                f"{self.name} holds the {self.policy} policy of ppo, which {algorithm} cannot "
                "train; pass --algorithm ppo"
            )
        if self.policy not in (None, BOARD):
            raise name_again(self.name, "--policy", [self.policy])
        if self.board_shape is None:
            raise OptionError(
                f"{self.name} does not hold the built-in network; "
                "name the network that it fits: --policy FILE.py:NAME"
            )
        return BOARD


def _run_of(weights: StoredWeights) -> Config[Any] | None:
    path = weights.path
    if path.suffix.lower() == ".zip":
        with loading(path):
            is_a_run = RUN_ATTRIBUTE in stored_fields(path)
    else:
        is_a_run = path.suffix == ".npz"
    return config_of(Checkpoint.read(path, with_arrays=False)) if is_a_run else None
