"""TorchRL's PPO with masks, on the vector environment. Usage: torchrl_ppo.py [STEPS]"""

import sys

import gymnasium
import torch
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.envs import GymWrapper
from torchrl.modules import MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from my_network import Net
from uttt_agents import evaluate

SEED = 0
STEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 200_000
GAMES, HORIZON, MINIBATCH, EPOCHS = 256, 32, 1024, 2

torch.manual_seed(SEED)
torch.set_num_threads(1)
envs = gymnasium.make_vec(
    "uttt_env:UltimateTicTacToe-v0",
    GAMES,
    observation="torchrl",
    autoreset_mode="Disabled",
    agent="random",
    random_opening=4,
)
env = GymWrapper(envs, categorical_action_encoding=True)
env.set_seed(SEED)

network = Net()
actor = ProbabilisticActor(
    TensorDictModule(network, ["observation"], ["logits", "_"]),
    in_keys={"logits": "logits", "mask": "action_mask"},
    distribution_class=MaskedCategorical,
    return_log_prob=True,
)
critic = ValueOperator(
    nn.Sequential(nn.Flatten(-3), nn.Linear(486, 64), nn.ReLU(), nn.Linear(64, 1))
)
advantage = GAE(gamma=1.0, lmbda=0.8, value_network=critic, average_gae=True)
objective = ClipPPOLoss(actor, critic, entropy_coeff=0.01)
optimiser = torch.optim.Adam(objective.parameters(), lr=3e-3)

current = env.reset()
for _ in range(STEPS // (GAMES * HORIZON)):
    with torch.no_grad():
        steps = []
        for _ in range(HORIZON):
            step, current = env.step_and_maybe_reset(actor(current))
            steps.append(step)
        rollout = advantage(torch.stack(steps, dim=1)).reshape(-1)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(rollout)).split(MINIBATCH):
            losses = objective(rollout[rows])
            optimiser.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            optimiser.step()

print(evaluate(network, opponent="cpu"))
