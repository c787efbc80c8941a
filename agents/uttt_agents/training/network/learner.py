"""A network that learns from samples of both sides: its threads, steps and checkpoints."""

import threading
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from uttt_agents.adapters.state_dicts import fill
from uttt_agents.execution.hardware import FreeCores, flushing_denormals
from uttt_agents.networks.move_network import MoveNetwork
from uttt_agents.storage.array_files import write_arrays
from uttt_agents.storage.checkpoints import Checkpoint
from uttt_agents.storage.history import Row
from uttt_agents.storage.run_files import CHECKPOINT
from uttt_agents.storage.tensors import part_of, tensors_of
from uttt_agents.training.config import MOST_WORKERS, Config
from uttt_agents.training.hyperparameters import NetworkHyperparameters
from uttt_agents.training.learner import PolicyLearner, Schedule
from uttt_agents.training.network.optimiser import Optimiser
from uttt_agents.training.network.replicas import channels_last, replicas, share_buffers
from uttt_agents.training.network.samples import Samples, losses
from uttt_agents.training.preflight.memory import check_memory, needs_of_a_worker
from uttt_agents.training.preflight.own_network import OwnNetwork
from uttt_env.engine.chance import LONGEST_OPENING
from uttt_env.games import Games
from uttt_env.players.agent import Agent
from uttt_env.players.torch_agent import TorchAgent
from uttt_env.players.torch_modules import evaluating, torch_threads
from uttt_env.support import files
from uttt_env.support.threads import in_parts, stop_if_given_up

H_co = TypeVar("H_co", bound=NetworkHyperparameters, covariant=True)


class NetworkLearner(PolicyLearner[H_co]):
    """An algorithm of this kind only has to say where its minibatches come from."""

    exported: nn.Module

    def __init__(
        self, config: Config[H_co], network: OwnNetwork | None, agents: Mapping[str, Agent]
    ) -> None:
        super().__init__(config, network, agents)
        torch.manual_seed(config.seed)
        tuning = config.hyperparameters
        self.trained = network or MoveNetwork(tuning.channels, tuning.blocks, bool(tuning.messages))
        self.trained.to(config.device)
        check_memory(needs_of_a_worker(self.trained, config))
        self.exported = network.network if network else self.trained
        self.parts = network.parts() if network else {"network": self.trained}
        self._optimiser = Optimiser(self.parts, tuning)
        self._stepping, self._cores = threading.Lock(), FreeCores()
        self._networks: list[nn.Module] = []
        self._workers: list[Iterator[tuple[Sequence[Tensor], int]]] = []
        self._figures: dict[str, float] = {}
        self.steps = 0

    @abstractmethod
    def minibatches(
        self, network: nn.Module, games: Games, rng: np.random.Generator
    ) -> Iterator[Samples]:
        """One worker's samples, for ever. `network` has the latest weights, in evaluation mode."""

    def learn(self, schedule: Schedule) -> None:
        threads = self.config.threads
        if not self._workers:
            wanted = min(threads, MOST_WORKERS) if self.config.device == "cpu" else 1
            self._networks = replicas(self.trained, wanted)
            self._workers = [self._gradients(each, n) for n, each in enumerate(self._networks)]
        count = len(self._workers)

        def work(part: slice) -> None:
            worker = part.start or 0
            network = self._networks[worker]
            with flushing_denormals(), evaluating(network), channels_last(network):
                while (progress := schedule()) is not None:
                    stop_if_given_up()
                    own_threads = max(1, self._cores.up_to(threads) // count)
                    if own_threads != torch.get_num_threads():  # torch keeps this per thread
                        torch.set_num_threads(own_threads)
                    if worker:
                        share_buffers(self.trained, network)
                    gradients, moves = next(self._workers[worker])
                    with self._stepping:
                        self._optimiser.step(gradients, progress)
                        self.steps += moves

        with torch_threads(1):
            in_parts(work, count, count)

    def agent(self) -> Agent:
        return TorchAgent(self.exported)

    def figures(self) -> dict[str, float]:
        return self._figures

    def save(self, folder: Path, history: list[Row], minutes: float, is_best: bool) -> None:
        tensors = self._optimiser.state()
        for name, module in self.parts.items():
            tensors |= {f"{name}.{key}": each for key, each in module.state_dict().items()}
        arrays = {name: each.detach().cpu().numpy() for name, each in tensors.items()}
        about = self.document(history, minutes) | {"steps": self.steps}
        write_arrays(folder / CHECKPOINT, about, arrays)

    def _gradients(self, network: nn.Module, worker: int) -> Iterator[tuple[Sequence[Tensor], int]]:
        """One worker's gradients, each with the number of new moves behind it."""
        config, parameters = self.config, self._optimiser.parameters
        tuning = config.hyperparameters
        rng = np.random.default_rng([config.seed, worker, self.steps])
        seed = int(rng.integers(2**63))
        games = Games(tuning.games, config.rules, config.opening, seed)
        # Games that begin at different depths soon give every rollout all phases of the game.
        games.restart(random_opening=rng.integers(LONGEST_OPENING + 1, size=len(games)))
        for samples in self.minibatches(network.eval(), games, rng):
            on_device = Samples(*(column.to(config.device) for column in samples))
            policy, value = losses(network.train(), on_device)
            network.eval()
            loss = policy + tuning.value_weight * value
            if not loss.isfinite():
                raise FloatingPointError
            self._figures = {"train/policy_loss": policy.item(), "train/value_loss": value.item()}
            gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
            yield gradients, max(1, round(len(samples.actions) / tuning.reuse))

    def restore(self, checkpoint: Checkpoint) -> None:
        self.steps = checkpoint.steps
        with files.reading(checkpoint.path):
            tensors = tensors_of(checkpoint)
            for name, module in self.parts.items():
                fill(module, part_of(tensors, name))
            self._optimiser.restore(tensors)
