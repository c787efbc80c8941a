"""Masked PPO in plain torch on the vector environment. Usage: torch_ppo.py [STEPS]"""

import sys
import time

import gymnasium
import torch
from torch import nn

from uttt_agents import evaluate
from uttt_env import Agent

SEED = 0
STEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
GAMES, HORIZON, MINIBATCH, EPOCHS = 512, 16, 1024, 2
LAMBDA, CLIP, ENTROPY = 0.8, 0.2, 0.01

torch.manual_seed(SEED)
torch.set_num_threads(1)
# SameStep starts the next game at once, so every row is a real decision with a real mask.
envs = gymnasium.make_vec(
    "uttt_env:UltimateTicTacToe-v0",
    num_envs=GAMES,
    autoreset_mode="SameStep",
    observation="flat",
    opponent=["cpu", "random"],
    agent="random",
    random_opening=4,
)
network = nn.Sequential(
    nn.Linear(486, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 81 + 1)
)
optimiser = torch.optim.Adam(network.parameters(), lr=2e-3)


def forward(observations, masks):
    """The distribution over legal moves, and the value."""
    logits, value = network(torch.as_tensor(observations).float()).split([81, 1], dim=1)
    logits = logits.masked_fill(torch.as_tensor(masks) == 0, -1e9)
    return torch.distributions.Categorical(logits=logits, validate_args=False), value[:, 0]


@torch.no_grad()
def collect(observations, masks):
    """HORIZON steps of every game, with their advantages, and where the games then stand."""
    steps, outcomes = [], []
    for _ in range(HORIZON):
        policy, values = forward(observations, masks)
        actions = policy.sample()
        seen = torch.as_tensor(observations), torch.as_tensor(masks)
        steps.append([*seen, actions, policy.log_prob(actions), values])
        observations, rewards, ended, _, info = envs.step(actions.numpy())
        masks = info["action_mask"]
        outcomes.append((torch.as_tensor(rewards).float(), torch.as_tensor(~ended)))
    advantages, next_values = 0, forward(observations, masks)[1]
    for step, (rewards, goes_on) in zip(reversed(steps), reversed(outcomes), strict=True):
        values = step[-1]
        advantages = rewards + goes_on * (next_values + LAMBDA * advantages) - values
        next_values = values
        step.append(advantages)
    return [torch.cat(column) for column in zip(*steps, strict=True)], observations, masks


def learn(observations, masks, actions, old_log_probs, old_values, advantages):
    policy, values = forward(observations, masks)
    ratio = (policy.log_prob(actions) - old_log_probs).exp()
    scaled = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    gain = torch.min(ratio * scaled, ratio.clamp(1 - CLIP, 1 + CLIP) * scaled)
    error = (values - (old_values + advantages)) ** 2
    optimiser.zero_grad()
    (0.5 * error - gain - ENTROPY * policy.entropy()).mean().backward()
    optimiser.step()


class Greedy(Agent):
    def act(self, batch):
        return forward(*batch.observe("flat"))[0].logits.argmax(dim=1).numpy()


observations, info = envs.reset(seed=SEED)
masks = info["action_mask"]
started = time.perf_counter()
for _ in range(STEPS // (GAMES * HORIZON)):
    rollout, observations, masks = collect(observations, masks)
    for _ in range(EPOCHS):
        for rows in torch.randperm(GAMES * HORIZON).split(MINIBATCH):
            learn(*(column[rows] for column in rollout))

print(f"seed {SEED}, {STEPS / (time.perf_counter() - started):,.0f} steps/s")
print(evaluate(Greedy(), opponent="random"))
