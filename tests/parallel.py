"""What is checked both on local workers and under torchrun."""

import os
from pathlib import Path

import numpy as np
import torch

from uttt_agents import make_agent
from uttt_agents.execution.distributed.group import Group
from uttt_agents.training.configuring import Request, resolve
from uttt_agents.training.two_sided.samples import Samples
from uttt_agents.training.workers import new_learner
from uttt_env import Games
from zoo import Normalised


class Recording(Normalised):
    """Each worker notes its state and its input at every step, and its state when it last plays."""

    def forward(self, planes):
        state = sum(float(each.double().abs().sum()) for each in self.state_dict().values())
        if self.training and len(planes) > 8:  # not in the dry run
            with Path(f"{os.getpid()}.steps").open("a") as file:
                print(repr(state), hash(tuple(planes.sum(0).flatten().tolist())), file=file)
        elif not self.training:
            Path(f"{os.getpid()}.last").write_text(repr(state))
        return super().forward(planes)


def assert_all_took_the_same_steps_on_their_own_games(workers):
    records = [path.read_text().split() for path in Path().glob("*.steps")]
    states, inputs = {tuple(each[::2]) for each in records}, {each[1] for each in records}
    assert (len(records), len(states), len(inputs)) == (workers, 1, workers)
    (states,) = states
    assert len(set(states)) == len(states) > 1
    last = [path.read_text() for path in Path().glob("*.last")]
    assert (len(last), len(set(last))) == (workers, 1)
    for path in [*Path().glob("*.steps"), *Path().glob("*.last")]:
        path.unlink()


def _learner(group, algorithm, **hyperparameters):
    config = resolve(Request(algorithm=algorithm, hyperparameters=hyperparameters))[0]
    agents = {name: make_agent("random") for name in config.evaluation_opponents}
    return new_learner(config, None, agents, group)


def _gradient(learner):
    return torch.cat([each.grad.flatten() for each in learner.trained.parameters()])


def _noting_gradients(learner):
    noted, step = [], learner.optimizer._muon

    def note(*arguments):
        noted.append(_gradient(learner))
        step(*arguments)

    learner.optimizer._muon = note
    return noted


def klent_gradients(group):
    """The gradient that the workers step by, and that of one worker on their joined batch."""
    shared, alone = _learner(group, "klent"), _learner(Group(), "klent")
    games = Games(32, random_opening=10, seed=group.rank)
    samples = next(shared.minibatches(games, np.random.default_rng(group.rank)))
    joined = Samples(*map(torch.cat, zip(*group.from_each(tuple(samples)), strict=True)))
    noted = _noting_gradients(shared), _noting_gradients(alone)
    for progress in shared.rounds(lambda: None if shared.steps else 0.0):
        shared.step(samples, progress)
    alone.step(joined, 0)
    return noted[0][0], noted[1][0]


def ppo_gradients(group):
    """The same, with the joined batch's gradient by PPO's definition, clipped to a small norm."""
    sizes = {"n_envs": 16, "n_steps": 4, "batch_size": 64, "max_grad_norm": 0.001}
    shared, alone = _learner(group, "ppo", **sizes), _learner(Group(), "ppo", **sizes)
    noted = _noting_gradients(shared)
    shared.learn(lambda: None if shared.steps else 0.0)
    own = next(shared.model.rollout_buffer.get())
    own = own._replace(advantages=(own.advantages - own.advantages.mean()) / own.advantages.std())
    joined = type(own)(*map(torch.cat, zip(*group.from_each(tuple(own)), strict=True)))
    values, log_chances, entropies = alone.trained.evaluate_actions(
        joined.observations, joined.actions.flatten(), joined.action_masks
    )
    gain = joined.advantages * (log_chances - joined.old_log_prob).exp() + 0.06 * entropies
    (8 * (values.flatten() - joined.returns).square() - gain).mean().backward()
    expected = _gradient(alone)
    assert expected.norm() > 0.01
    return noted[0], expected * 0.001 / expected.norm()


def assert_gradients_are_those_of_the_joined_batch(group):
    for gradients in klent_gradients, ppo_gradients:
        stepped, expected = gradients(group)
        assert (stepped - expected).norm() < 1e-3 * expected.norm(), gradients.__name__
    group.wait_until_loaded()


FAULTY = """
import os, signal, sys, time, torch
from pathlib import Path
from uttt_agents.execution.distributed.link import Link

Link.step_seconds = {patience}
if not {exports}:  # which takes longer than all the rest
    sys.modules["uttt_agents.training.workers"]._exporter = lambda *_: lambda path, *_: path.touch()
RANK = int(os.environ.get("RANK", "serve()" in sys.orig_argv[-1]))
Path(f"{{os.getpid()}}.pid").write_text(str(RANK))

class Net(torch.nn.Linear):
    def __init__(self):
        super().__init__(486, 81)
        self.calls = 0
    def forward(self, planes):
        logits = super().forward(planes.flatten(1))
        self.calls += self.training
        if self.training and self.calls == 6:
            Path(f"learning-{{RANK}}").touch()
            if RANK == {rank}:
                {fault}
        return logits
"""
ENDLESS = "--policy", "net.py:Net", "--minutes", "30", "--set", "batch_size=32"


def write_network(fault="pass", rank=1, patience=40, exports=False):
    """net.py, in whose sixth training step the worker of that rank meets `fault`."""
    Path("net.py").write_text(FAULTY.format(**locals()))


def process_of(rank):
    (path,) = (path for path in Path().glob("*.pid") if path.read_text() == str(rank))
    return int(path.stem)
