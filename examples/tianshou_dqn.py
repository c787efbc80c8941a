"""Tianshou's DQN with masks; its PPO ignores them. Usage: tianshou_dqn.py [STEPS]"""

import sys

import gymnasium
import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams

from my_network import Net
from uttt_agents import evaluate

SEED = 0
STEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 50_000
GAMES = 64


class QNetwork(Net):
    def forward(self, planes, state=None, info=None):
        return super().forward(torch.as_tensor(planes))[1], state


def make_env():
    options = {"observation": "tianshou", "agent": "random", "random_opening": 4}
    return gymnasium.make("uttt_env:UltimateTicTacToe-v0", **options)


np.random.seed(SEED)
torch.manual_seed(SEED)
torch.set_num_threads(1)
envs = DummyVectorEnv([make_env] * GAMES)  # Tianshou takes no other vector class than its own
envs.seed(SEED)
network = QNetwork()
policy = DiscreteQLearningPolicy(
    model=network, action_space=envs.action_space[0], eps_training=0.05
)
algorithm = DQN(
    policy=policy,
    optim=AdamOptimizerFactory(lr=2e-3),
    gamma=0.97,
    n_step_return_horizon=6,
    target_update_freq=50,
)
collector = Collector(algorithm, envs, VectorReplayBuffer(30_000, GAMES), exploration_noise=True)
algorithm.run_training(
    OffPolicyTrainerParams(
        training_collector=collector,
        max_epochs=1,
        epoch_num_steps=STEPS,
        collection_step_num_env_steps=8 * GAMES,
        batch_size=256,
        update_step_num_gradient_steps_per_sample=1 / 64,
        show_progress=False,
        verbose=False,
    )
)

print(evaluate(network, opponent="cpu"))
