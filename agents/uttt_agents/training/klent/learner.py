"""KLENT as a run carries it out: optimisers, threads and checkpoints."""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from uttt_agents.array_files import write_arrays
from uttt_agents.checkpoints import Checkpoint
from uttt_agents.networks.move_network import MoveNetwork
from uttt_agents.training.hardware import flushing_denormals, torch_threads
from uttt_agents.training.klent import CHECKPOINT, KlentHyperparameters, algorithm
from uttt_agents.training.klent.muon import Muon
from uttt_agents.training.learner import Past, PolicyLearner, Schedule, Start
from uttt_agents.training.own_network import OwnNetwork
from uttt_env.errors import FileError
from uttt_env.games import Games
from uttt_env.players.agent import Agent
from uttt_env.players.torch_agent import TorchAgent
from uttt_env.players.torch_modules import copy_module
from uttt_env.support.threads import in_parts, stop_if_given_up

_ADAMS_SHARE = 0.3  # of the learning rate
_LAST_RATE = 0.01  # of the first
# Torch spreads operations this small badly over threads. Instead each worker plays its own
# games and steps the shared weights, as in Hogwild. More than two would queue for the GIL.
_MOST_WORKERS = 2

Gradients = tuple[Tensor, ...]


class KlentLearner(PolicyLearner):
    exported: nn.Module

    def __init__(self, start: Start) -> None:
        super().__init__(start)
        self._tuning, own = KlentHyperparameters(**self.settings.hyperparameters), start.network
        torch.manual_seed(self.settings.seed)
        self.trained = own or MoveNetwork(self._tuning.channels, self._tuning.blocks)
        self.trained.to(start.device)
        self.exported = own.network if own else self.trained
        self._parameters = [each for each in self.trained.parameters() if each.requires_grad]
        # Stepping `data` lets one worker do so while another is between forward and backward.
        self._weights = [each.data for each in self._parameters]
        self._optimisers = self._make_optimisers()
        self._stepping = threading.Lock()
        self._workers: list[Iterator[tuple[Gradients, int]]] = []
        self._figures: dict[str, float] = {}
        self.steps = 0
        if start.checkpoint:
            self._restore(start.checkpoint)

    def learn(self, schedule: Schedule, threads: int) -> None:
        if not self._workers:
            wanted = min(threads, _MOST_WORKERS) if self._weights[0].is_cpu else 1
            networks = _twins(self.trained, wanted) or [self.trained]
            self._workers = [self._gradients(each, number) for number, each in enumerate(networks)]
        count = len(self._workers)

        def work(part: slice) -> None:
            with flushing_denormals():
                while (progress := schedule()) is not None:
                    stop_if_given_up()
                    self._step(*next(self._workers[part.start or 0]), progress)

        with torch_threads(threads // count):
            in_parts(work, count, count)

    def agent(self) -> Agent:
        return TorchAgent(self.exported)

    def figures(self) -> dict[str, float]:
        return self._figures

    def save(self, folder: Path, past: Past, is_best: bool) -> None:
        tensors = {f"network.{name}": each for name, each in self.exported.state_dict().items()}
        for name, module in self._helpers().items():
            tensors |= {f"{name}.{key}": each for key, each in module.state_dict().items()}
        for name, optimiser in self._optimisers.items():
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{name}.{index}.{key}": each for key, each in state.items()}
        arrays = {name: each.detach().cpu().numpy() for name, each in tensors.items()}
        write_arrays(folder / CHECKPOINT, self.document(past) | {"steps": self.steps}, arrays)

    def _gradients(self, network: nn.Module, worker: int) -> Iterator[tuple[Gradients, int]]:
        """One worker's gradients, each with the number of moves behind it."""
        rng = np.random.default_rng([self.settings.seed, worker, self.steps])
        opening, tuning = self.settings.opening, self._tuning
        games = Games(tuning.games, self.settings.rules, opening, seed=int(rng.integers(2**63)))
        for samples in algorithm.minibatches(network, games, opening, tuning, rng):
            policy, value = algorithm.losses(network, samples)
            loss = policy + tuning.value_weight * value
            if not loss.isfinite():
                raise FloatingPointError
            self._figures = {"train/policy_loss": policy.item(), "train/value_loss": value.item()}
            yield (
                torch.autograd.grad(loss, self._parameters, materialize_grads=True),
                len(samples.actions),
            )

    def _step(self, gradients: Gradients, moves: int, progress: float) -> None:
        tuning = self._tuning
        left = (1 - progress) / tuning.decay_share if tuning.decay_share else 1
        rate = tuning.learning_rate * min(1, left + _LAST_RATE)
        with self._stepping:
            for weights, gradient in zip(self._weights, gradients, strict=True):
                weights.grad = _laid_out_like(weights, gradient)
            for name, optimiser in self._optimisers.items():
                optimiser.param_groups[0]["lr"] = rate * (_ADAMS_SHARE if name == "adam" else 1)
                optimiser.step()
            self.steps += moves

    def _make_optimisers(self) -> dict[str, torch.optim.Optimizer]:
        """Muon for the matrices of hidden layers, and Adam for the rest."""
        layers = {id(part.weight) for part in self.trained.modules() if _is_layer(part)}
        matrices, rest = list[Tensor](), list[Tensor]()
        for parameter, weights in zip(self._parameters, self._weights, strict=True):
            is_matrix = id(parameter) in layers and min(weights.flatten(1).shape) > 2
            (matrices if is_matrix else rest).append(weights)
        tuning = self._tuning
        return {
            "muon": Muon(matrices, tuning.learning_rate, tuning.momentum, tuning.weight_decay),
            "adam": torch.optim.Adam([{"params": rest}], betas=(0.9, 0.99), fused=True),
        }

    def _helpers(self) -> dict[str, nn.Module]:
        critic = self.trained.critic if isinstance(self.trained, OwnNetwork) else None
        return {"critic": critic} if critic else {}

    def _restore(self, checkpoint: Checkpoint) -> None:
        self.steps, arrays = checkpoint.steps, checkpoint.arrays

        def part(prefix: str) -> dict[str, Tensor]:
            own = (name for name in arrays if name.startswith(f"{prefix}."))
            return {name.removeprefix(f"{prefix}."): torch.tensor(arrays[name]) for name in own}

        try:
            for name, module in {"network": self.exported, **self._helpers()}.items():
                module.load_state_dict(part(name))
            for name, optimiser in self._optimisers.items():
                for index, weights in enumerate(optimiser.param_groups[0]["params"]):
                    optimiser.state[weights] = {
                        key: _restored(weights, key, stored)
                        for key, stored in part(f"{name}.{index}").items()
                    }
        except (RuntimeError, TypeError, KeyError) as error:
            reason = " ".join(str(error).split())[:300]
            raise FileError(
                f"{checkpoint.path}: its weights do not fit the network: {reason}"
            ) from error


def _twins(network: nn.Module, count: int) -> list[nn.Module]:
    """Modules around the same weights, each with a training mode of its own, if that can be."""
    shared = [*network.parameters(), *network.buffers()]
    with contextlib.suppress(Exception):  # a user's module may hold anything
        twins = [copy_module(network, {id(each): each for each in shared}) for _ in range(count)]
        if list(map(id, twins[0].parameters())) == list(map(id, network.parameters())):
            return twins  # TorchScript copies its weights regardless
    return []


def _is_layer(part: nn.Module) -> bool:
    kinds = nn.Linear, nn.Conv1d, nn.Conv2d
    scripted_kind = getattr(part, "original_name", None)
    return isinstance(part, kinds) or any(kind.__name__ == scripted_kind for kind in kinds)


def _laid_out_like(weights: Tensor, values: Tensor) -> Tensor:
    """Fused Adam walks through memory, so under `channels_last` it would pair the wrong numbers."""
    same = values.stride() == weights.stride()
    return values if same else torch.empty_like(weights).copy_(values)


def _restored(weights: Tensor, key: str, stored: Tensor) -> Tensor:
    """One entry of an optimiser's state. Fused Adam checks neither its size nor its type."""
    if stored.shape != (() if key == "step" else weights.shape):
        raise TypeError(f"the optimiser's {key} has the shape {tuple(stored.shape)}")
    return stored.to(weights) if key == "step" else _laid_out_like(weights, stored.to(weights))
