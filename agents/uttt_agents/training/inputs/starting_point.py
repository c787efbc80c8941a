"""`--init`: what stored weights say about the run that starts from them."""

import os
from dataclasses import dataclass

from uttt_agents.loading.sb3_file import loading, needs_statistics, stored_rules
from uttt_agents.loading.state_dicts import TorchFile
from uttt_agents.loading.stored_weights import StoredWeights
from uttt_agents.storage.archives import stored_fields
from uttt_agents.storage.checkpoints import RUN_ATTRIBUTE, Checkpoint, teachers_in
from uttt_agents.training.algorithms import BOARD, CLASSIC_POLICIES
from uttt_agents.training.config import config_of, name_again
from uttt_env.errors import FileError, OptionError
from uttt_env.players.make_agent import make_agent
from uttt_env.players.names import AgentName, file_kind
from uttt_env.rules import Rules


@dataclass(frozen=True)
class StartingPoint:
    """Weights, and what a new run takes its defaults from.

    Attributes:
        policy: That of the run which made the weights, if they name one.
        weights: Those of `--init`. None for a policy that names its own.
    """

    name: str
    rules: Rules | None
    teachers: tuple[str, ...] = ()
    policy: str | None = None
    weights: StoredWeights | None = None

    @classmethod
    def of(cls, init: str | os.PathLike[str]) -> "StartingPoint":
        weights = StoredWeights.read(init)
        return cls(os.fspath(init), *_origin(weights), weights)

    @classmethod
    def of_policy(cls, policy: AgentName) -> "StartingPoint":
        """For `--policy FILE.py:NAME:WEIGHTS`."""
        assert policy.weights
        file = TorchFile.read(policy.weights, policy.key)
        return cls(str(policy.weights), file.rules, file.teachers)

    @property
    def board_shape(self) -> dict[str, int] | None:
        return self.weights.board_shape if self.weights else None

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


def _origin(weights: StoredWeights) -> tuple[Rules | None, tuple[str, ...], str | None]:
    """The rules, the teachers and the policy of the run that made the weights."""
    path, rules = weights.path, None
    if file := weights.torch_file:
        return file.rules, file.teachers, None
    if file_kind(path) == ".onnx":
        player = make_agent(path)
        return player.rules, teachers_in(player.caveats), None
    if file_kind(path) == ".zip":
        with loading(path):
            if needs_statistics(stored := stored_fields(path)):
                raise FileError(
                    "its weights were trained under VecNormalize, and do not fit plain planes"
                )
            rules = stored_rules(stored)  # a script may have taken a run's model on to other rules
        if RUN_ATTRIBUTE not in stored:
            return rules, (), None
    run = config_of(Checkpoint.read(path, with_arrays=False))
    return rules or run.rules, run.teachers, run.policy
