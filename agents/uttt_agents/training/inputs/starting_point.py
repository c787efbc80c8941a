"""`--init`: what stored weights say about the run that starts from them."""

import os
from dataclasses import dataclass
from pathlib import Path

from uttt_agents.loading.sb3_file import check_not_normalised, loading, stored_fields, stored_rules
from uttt_agents.loading.state_dicts import TorchFile
from uttt_agents.loading.stored_weights import StoredWeights
from uttt_agents.storage.checkpoints import RUN_ATTRIBUTE, Checkpoint, teachers_in
from uttt_agents.training.algorithms import BOARD, CLASSIC_POLICIES
from uttt_agents.training.config import config_of, name_again
from uttt_env.errors import OptionError
from uttt_env.players.make_agent import make_agent
from uttt_env.players.names import file_kind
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
        path, shape = weights.path, weights.board_shape
        if file := weights.torch_file:
            return cls(name, shape, None, file.rules, file.teachers)
        if file_kind(path) == ".onnx":
            player = make_agent(path)
            return cls(name, shape, None, player.rules, teachers_in(player.caveats))
        rules, is_a_run = None, True
        if file_kind(path) == ".zip":
            with loading(path):
                check_not_normalised(path)
                # A script may have taken a run's model on to other rules.
                rules, is_a_run = stored_rules(path), RUN_ATTRIBUTE in stored_fields(path)
        if not is_a_run:
            return cls(name, shape, rules=rules)
        run = config_of(Checkpoint.read(path, with_arrays=False))
        return cls(name, shape, run.policy, rules or run.rules, run.teachers)

    @classmethod
    def of_policy(cls, weights: Path, key: str | None) -> "StartingPoint":
        """For `--policy FILE.py:NAME:WEIGHTS`."""
        file = TorchFile.read(weights, key)
        return cls(str(weights), None, None, file.rules, file.teachers)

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
