"""A network that learns from both sides' samples: its steps, optimiser and checkpoints."""

import contextlib
import functools
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from uttt_agents.execution.hardware import flushing_denormals
from uttt_agents.loading.state_dicts import Tensors, fill, part_of, tensors_of
from uttt_agents.networks.move_network import MoveNetwork
from uttt_agents.networks.muon import Muon, parameter_groups
from uttt_agents.storage.archives import write_arrays
from uttt_agents.storage.checkpoints import Checkpoint
from uttt_agents.storage.run_files import CHECKPOINT, Row
from uttt_agents.training.hyperparameters import NetworkHyperparameters
from uttt_agents.training.learner import PolicyLearner, Schedule
from uttt_agents.training.two_sided.samples import Samples, losses
from uttt_env.engine.chance import LONGEST_OPENING
from uttt_env.errors import FileError
from uttt_env.games import Games
from uttt_env.players.agent import Agent
from uttt_env.players.torch_agent import TorchAgent, evaluating, sample_input
from uttt_env.support import files

H_co = TypeVar("H_co", bound=NetworkHyperparameters, covariant=True)
_WIDE = 16  # channels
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
        self._losses: list[list[float]] = []
        self.steps = 0

    @abstractmethod
    def minibatches(
        self, network: nn.Module, games: Games, rng: np.random.Generator
    ) -> Iterator[Samples]:
        """This worker's samples, for ever. `network` has the latest weights, in evaluation mode."""

    def learn(self, schedule: Schedule) -> None:
        self._losses.clear()
        with flushing_denormals(), evaluating(self.trained), channels_last(self.trained):
            while (progress := schedule()) is not None:
                self.step(next(self._minibatches), progress)
        self.share_weights()

    def step(self, samples: Samples, progress: float) -> None:
        tuning, on_device = self.config.hyperparameters, samples.to(self.config.device)
        policy, value = losses(self.trained.train(), on_device)
        self.trained.eval()
        loss = policy + tuning.value_weight * value
        if not loss.isfinite():
            raise FloatingPointError
        self._muon.take_gradients_of(loss)
        self.average_gradients()
        self._muon.step_at(progress)
        self._losses.append([policy.item(), value.item()])
        self.steps += self.group.size * max(1, round(len(samples.actions) / tuning.reuse))

    @functools.cached_property
    def _minibatches(self) -> Iterator[Samples]:
        config, rng = self.config, self.new_rng()
        seed = int(rng.integers(2**63))
        if self.group.rank:
            torch.manual_seed(seed)  # for dropout
        games = Games(config.hyperparameters.games, config.rules, config.opening, seed)
        # Games that begin at different depths soon give every rollout all phases of the game.
        games.restart(random_opening=rng.integers(LONGEST_OPENING + 1, size=len(games)))
        return self.minibatches(self.trained, games, rng)

    def agent(self) -> Agent:
        return TorchAgent(self.exported)

    def figures(self) -> dict[str, float]:
        policy, value = np.mean(self._losses, axis=0).tolist()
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


@contextlib.contextmanager
def channels_last(network: nn.Module) -> Iterator[None]:
    """Wide convolutions are faster in that layout. Hooks leave the user's weights as they are.

    A narrow one is taken for a head, whose output may meet a `view`, which needs the usual layout.
    """
    convolutions = [part for part in network.modules() if isinstance(part, nn.Conv2d)]
    wide = [each for each in convolutions if each.out_channels >= _WIDE and each.stride == (1, 1)]
    with contextlib.ExitStack() as hooks:
        if any(each.kernel_size != (1, 1) for each in wide):
            for each in convolutions:
                hooks.enter_context(
                    each.register_forward_pre_hook(_to_channels_last)
                    if each in wide
                    else each.register_forward_hook(_to_usual)
                )
            try:
                with torch.no_grad(), evaluating(network):
                    network(sample_input(network, 2))
            except Exception:  # the network calls `view` on a wide output
                hooks.close()
        yield


def _to_channels_last(_layer: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    return inputs[0].contiguous(memory_format=torch.channels_last)


def _to_usual(_layer: nn.Module, _inputs: object, output: Tensor) -> Tensor:
    return output.contiguous()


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
        super().__init__(groups, 0.0, tuning.momentum, tuning.weight_decay, tuning.muon_rows)

    def take_gradients_of(self, loss: Tensor) -> None:
        trained = [each for each in self._weights if each.requires_grad]
        gradients = torch.autograd.grad(loss, trained, materialize_grads=True)
        for weights, gradient in zip(trained, gradients, strict=True):
            weights.grad = _laid_out_like(weights, gradient)

    def step_at(self, progress: float) -> None:
        left = (1 - progress) / self._decay_share if self._decay_share else 1
        for group in self.param_groups:
            group["lr"] = self._first_rate * min(1, left + _LAST_RATE)
        self.step()
        self.zero_grad()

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
