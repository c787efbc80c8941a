"""KLENT as a run carries it out: optimisers, threads and checkpoints."""

import copy
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from uttt_agents.adapters.export import export
from uttt_agents.array_files import read_arrays, write_arrays
from uttt_agents.networks.move_network import MoveNetwork
from uttt_agents.training.hardware import flushing_denormals, torch_threads
from uttt_agents.training.hyperparameters import KlentHyperparameters
from uttt_agents.training.klent import algorithm
from uttt_agents.training.klent.muon import Muon
from uttt_agents.training.learner import EXPORTED, Learner
from uttt_agents.training.own_network import OwnNetwork
from uttt_agents.training.settings import FORMAT, Settings
from uttt_env.errors import FileError
from uttt_env.games import Games
from uttt_env.players.agent import Agent
from uttt_env.players.torch_agent import TorchAgent
from uttt_env.support import files
from uttt_env.support.threads import in_parts, stop_if_given_up

CHECKPOINT = "checkpoint.npz"
_ADAMS_SHARE = 0.3  # of the learning rate
_LAST_RATE = 0.01  # of the first
# Torch spreads operations this small badly over threads. Instead each worker plays its own
# games and steps the shared weights, as in Hogwild. More than two would queue for the GIL.
_MOST_WORKERS = 2

Gradients = tuple[Tensor, ...]


class KlentLearner(Learner):
    def __init__(
        self, settings: Settings, own: OwnNetwork | None, device: str, checkpoint: Path | None
    ) -> None:
        self._settings, self._tuning = settings, KlentHyperparameters(**settings.hyperparameters)
        torch.manual_seed(settings.seed)
        self.trained = (own or MoveNetwork(self._tuning.channels, self._tuning.blocks)).to(device)
        self._player = own.network if own else self.trained
        self._parameters = [each for each in self.trained.parameters() if each.requires_grad]
        # Stepping `data` lets one worker do so while another is between forward and backward.
        self._weights = [each.data for each in self._parameters]
        self._optimisers = self._make_optimisers()
        self._stepping = threading.Lock()
        self._workers: list[Iterator[tuple[Gradients, int]]] = []
        self._figures: dict[str, float] = {}
        self.steps = 0
        if checkpoint:
            self._restore(checkpoint)

    def learn(self, schedule: Callable[[], float | None], threads: int) -> None:
        count = min(threads, _MOST_WORKERS) if self._weights[0].is_cpu else 1
        self._workers += [self._gradients(number) for number in range(len(self._workers), count)]

        def work(part: slice) -> None:
            with flushing_denormals():
                while (progress := schedule()) is not None:
                    stop_if_given_up()
                    self._step(*next(self._workers[part.start or 0]), progress)

        with torch_threads(threads // count):
            in_parts(work, count, count)

    def agent(self) -> Agent:
        return TorchAgent(self._player)

    def figures(self) -> dict[str, float]:
        return self._figures

    def save(self, folder: Path, about: dict[str, Any], is_best: bool) -> None:
        tensors = {f"network.{name}": each for name, each in self._player.state_dict().items()}
        for name, module in self._helpers().items():
            tensors |= {f"{name}.{key}": each for key, each in module.state_dict().items()}
        for name, optimiser in self._optimisers.items():
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{name}.{index}.{key}": each for key, each in state.items()}
        arrays = {name: each.detach().cpu().numpy() for name, each in tensors.items()}
        write_arrays(folder / CHECKPOINT, about | {"steps": self.steps}, arrays)

    def finish(self, folder: Path) -> Path:
        export(self._player, folder / EXPORTED, self._settings.rules, overwrite=True)
        return folder / EXPORTED

    def _gradients(self, worker: int) -> Iterator[tuple[Gradients, int]]:
        """One worker's gradients, each with the number of moves behind it."""
        # Its own modules around the same weights, so that it has its own training mode.
        shared = (*self.trained.parameters(), *self.trained.buffers())
        network = copy.deepcopy(self.trained, {id(each): each for each in shared})
        rng = np.random.default_rng([self._settings.seed, worker, self.steps])
        opening, tuning = self._settings.opening, self._tuning
        games = Games(tuning.games, self._settings.rules, opening, seed=int(rng.integers(2**63)))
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
                weights.grad = gradient.contiguous()
            for name, optimiser in self._optimisers.items():
                optimiser.param_groups[0]["lr"] = rate * (_ADAMS_SHARE if name == "adam" else 1)
                optimiser.step()
            self.steps += moves

    def _make_optimisers(self) -> dict[str, torch.optim.Optimizer]:
        """Muon for the matrices of hidden layers, and Adam for the rest."""
        kinds = nn.Linear, nn.Conv1d, nn.Conv2d
        layers = {id(part.weight) for part in self.trained.modules() if isinstance(part, kinds)}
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

    def _restore(self, path: Path) -> None:
        with files.reading(path):
            about, arrays = read_arrays(path, FORMAT)
            self.steps = files.field(about, "steps", int)

            def part(prefix: str) -> dict[str, Tensor]:
                own = (name for name in arrays if name.startswith(f"{prefix}."))
                return {name.removeprefix(f"{prefix}."): torch.tensor(arrays[name]) for name in own}

            try:
                for name, module in {"network": self._player, **self._helpers()}.items():
                    module.load_state_dict(part(name))
                for name, optimiser in self._optimisers.items():
                    indices = range(len(optimiser.param_groups[0]["params"]))
                    state = {index: each for index in indices if (each := part(f"{name}.{index}"))}
                    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
            except (RuntimeError, TypeError, KeyError) as error:
                reason = " ".join(str(error).split())[:300]
                raise FileError(f"its weights do not fit the network: {reason}") from error
