"""A network that learns from both sides' samples: its steps, optimiser and checkpoints."""

import functools
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from uttt_agents.loading.state_dicts import Tensors, fill, part_of, tensors_of
from uttt_agents.networks.move_network import MoveNetwork
from uttt_agents.networks.muon import Muon, parameter_groups
from uttt_agents.storage.archives import write_arrays
from uttt_agents.storage.checkpoints import Checkpoint
from uttt_agents.storage.run_files import CHECKPOINT, Row
from uttt_agents.training.hyperparameters import NetworkHyperparameters
from uttt_agents.training.learner import PolicyLearner, Schedule
from uttt_agents.training.two_sided.accelerator import Accelerator
from uttt_agents.training.two_sided.samples import Samples, losses
from uttt_env.engine.chance import LONGEST_OPENING
from uttt_env.errors import AgentError, FileError
from uttt_env.games import Games
from uttt_env.players.agent import Agent
from uttt_env.players.torch_agent import TorchAgent
from uttt_env.support import files

H_co = TypeVar("H_co", bound=NetworkHyperparameters, covariant=True)
_LAST_RATE = 0.01  # the final learning rate, as a fraction of the first


class NetworkLearner(PolicyLearner[H_co]):
    """An algorithm of this kind only has to say where its minibatches come from."""

    exported: nn.Module

    def set_up(self) -> None:
        torch.manual_seed(self.config.seed)
        network, tuning = self.own_network, self.config.hyperparameters
        self.trained = network or MoveNetwork(tuning.channels, tuning.blocks, bool(tuning.messages))
        self.trained.to(self.config.device)
        self.exported = network.network if network else self.trained
        self.parts = network.parts() if network else {"network": self.trained}
        self.optimizer = self._muon = ScheduledMuon(self.parts, tuning)
        self.accelerator = Accelerator(self.trained, self.parts, self.config.device)
        self._summed_losses, self._updates = torch.zeros(2, device=self.config.device), 0
        self.steps = 0

    @abstractmethod
    def minibatches(self, games: Games, rng: np.random.Generator) -> Iterator[Samples]:
        """This worker's samples, for ever, in batches of one size. `trained` is in eval mode."""

    def learn(self, schedule: Schedule) -> None:
        self._summed_losses, self._updates = torch.zeros_like(self._summed_losses), 0
        try:
            with self.accelerator.in_use():
                for progress in self.rounds(schedule):
                    self.accelerator.graphs.forget_if_stale()  # callbacks have just run
                    self.step(next(self._minibatches), progress)
        except AgentError as error:  # from a search or a student that met the diverged weights
            if self.is_finite():
                raise
            raise FloatingPointError from error
        finally:
            self._muon.zero_grad()
        self.share_weights()

    def step(self, samples: Samples, progress: float) -> None:
        on_device = (column.to(self.config.device) for column in samples)
        both_losses, *gradients = self.accelerator.run(self._gradients, *on_device)
        self._summed_losses += both_losses
        self._updates += 1
        if not (self.accelerator.graphs.are_on or both_losses.isfinite().all()):
            raise FloatingPointError  # with graphs, the next pause checks, which spares the wait
        self._muon.take(gradients)
        count = round(len(samples.actions) / self.config.hyperparameters.reuse)
        self.steps += self.group.size * max(1, count)
        self.average_gradients()
        self._muon.set_rate(progress)
        self.accelerator.graphs.call(self._muon.step_by, *gradients)

    def _gradients(self, *columns: Tensor) -> tuple[Tensor, ...]:
        """The policy's and the values' loss in one tensor, and then each weight's gradient."""
        samples = Samples(*columns)
        self.trained.train()
        policy, value = losses(samples, *self.accelerator.outputs(samples.planes))
        self.trained.eval()
        loss = policy + self.config.hyperparameters.value_weight * value
        return torch.stack([policy, value]).detach(), *self._muon.gradients_of(loss)

    def is_finite(self) -> bool:
        return bool(self._summed_losses.isfinite().all()) and super().is_finite()

    @functools.cached_property
    def _minibatches(self) -> Iterator[Samples]:
        config, rng = self.config, self.new_rng()
        seed = int(rng.integers(2**63))
        if self.group.rank:
            torch.manual_seed(seed)  # for dropout
        games = Games(config.hyperparameters.games, config.rules, config.opening, seed)
        # Games that begin at different depths soon give every rollout all phases of the game.
        games.restart(random_opening=rng.integers(LONGEST_OPENING + 1, size=len(games)))
        return self.minibatches(games, rng)

    def agent(self) -> Agent:
        return TorchAgent(self.exported)

    def figures(self) -> dict[str, float]:
        policy, value = (self._summed_losses / self._updates).tolist()
        return {"train/policy_loss": policy, "train/value_loss": value}

    def save(self, folder: Path, history: list[Row], minutes: float, is_best: bool) -> None:
        tensors = self._muon.stored_state()
        for name, module in self.parts.items():
            tensors |= {f"{name}.{key}": each for key, each in module.state_dict().items()}
        arrays = {name: each.detach().cpu().numpy() for name, each in tensors.items()}
        about = self.document(history, minutes) | {"steps": self.steps}
        write_arrays(folder / CHECKPOINT, about, arrays)

    def restore(self, checkpoint: Checkpoint) -> None:
        self.steps = checkpoint.steps
        with files.reading(checkpoint.path):
            tensors = tensors_of(checkpoint)
            for name, module in self.parts.items():
                fill(module, part_of(tensors, name))
            self._muon.restore(tensors)


class ScheduledMuon(Muon):
    """Steps a learner's "network" and any "critic". Checkpoints number them in that order."""

    def __init__(self, parts: Mapping[str, nn.Module], tuning: NetworkHyperparameters) -> None:
        self._first_rate, self._decay_share = tuning.learning_rate, tuning.decay_share
        groups = [
            group
            for name, module in parts.items()
            for group in parameter_groups(module, tuning.critic_speed if name == "critic" else 1)
        ]
        self._weights: list[Tensor] = [each for group in groups for each in group["params"]]
        self._frozen_at_first = {each for each in self._weights if not each.requires_grad}
        self._rate = self._weights[0].new_zeros(())  # a graph would freeze a Python number
        super().__init__(groups, 0.0, tuning.momentum, tuning.weight_decay, tuning.muon_rows)

    def gradients_of(self, loss: Tensor) -> list[Tensor]:
        gradients = torch.autograd.grad(loss, self._thawed(), materialize_grads=True)
        return list(map(_laid_out_like, self._thawed(), gradients))

    def take(self, gradients: Sequence[Tensor]) -> None:
        for weights, gradient in zip(self._thawed(), gradients, strict=True):
            weights.grad = gradient

    def set_rate(self, progress: float) -> None:
        left = (1 - progress) / self._decay_share if self._decay_share else 1
        self._rate.fill_(self._first_rate * min(1, left + _LAST_RATE))
        for group in self.param_groups:
            group["lr"] = self._rate

    def step_by(self, *gradients: Tensor) -> None:
        self.take(gradients)
        self.step()

    def stored_state(self) -> Tensors:
        return {
            f"{name}.{key}": each
            for name, weights in self._numbered()
            for key, each in self.state[weights].items()
        }

    def restore(self, tensors: Tensors) -> None:
        for name, weights in self._numbered():
            stored = part_of(tensors, name).items()
            self.state[weights] = {key: _restored(weights, key, each) for key, each in stored}

    def _thawed(self) -> list[Tensor]:
        return [each for each in self._weights if each.requires_grad]

    def _numbered(self) -> Iterator[tuple[str, Tensor]]:
        """The weights by their names in a checkpoint, such as "muon.0". Frozen ones come last."""
        for method in "muon", "adam":
            groups = (group for group in self.param_groups if group["method"] == method)
            listed = (each for group in groups for each in group["params"])
            for index, weights in enumerate(sorted(listed, key=self._frozen_at_first.__contains__)):
                yield f"{method}.{index}", weights


def _laid_out_like(weights: Tensor, values: Tensor) -> Tensor:
    """Fused Adam ignores strides, so gradients must have the memory layout of their weights."""
    same = values.stride() == weights.stride()
    return values if same else torch.empty_like(weights).copy_(values)


def _restored(weights: Tensor, key: str, stored: Tensor) -> Tensor:
    """One entry of an optimiser's state. Fused Adam checks neither its size nor its type."""
    if stored.shape != (() if key == "step" else weights.shape):
        raise FileError(f"the optimiser's {key} has the shape {tuple(stored.shape)}")
    return stored.to(weights) if key == "step" else _laid_out_like(weights, stored.to(weights))
