"""One network plays both sides on `Games`, and learns what each move is worth.

Usage: two_sided_selfplay.py [ROLLOUTS]
"""

import sys

import torch

from my_network import Net
from uttt_agents import evaluate
from uttt_env import Games

SEED = 0
ROLLOUTS = int(sys.argv[1]) if len(sys.argv) > 1 else 200
GAMES, PLIES, MINIBATCH = 512, 8, 512
TEMPERATURE, LAMBDA = 0.05, 0.85


class Values(Net):
    def forward(self, planes):
        return super().forward(planes)[1]


def look():
    """What each mover sees, its policy, and the value of its position under that policy."""
    planes, masks = map(torch.as_tensor, games.observe("box"))
    values = network(planes)
    policy = (values / TEMPERATURE).masked_fill(~masks, -torch.inf).softmax(dim=1)
    return planes, policy, (policy * values).sum(dim=1)


@torch.no_grad()
def rollout():
    plies, (planes, policy, _) = [], look()
    for _ in range(PLIES):
        actions = torch.multinomial(policy, 1)
        rewards, ended = games.play(actions[:, 0].numpy())  # for the side that has just moved
        games.restart(ended)
        seen, (planes, policy, value) = planes, look()
        plies.append((seen, actions, torch.as_tensor(rewards), torch.as_tensor(ended), value))
    samples, later = [], value
    for seen, actions, rewards, ended, value in reversed(plies):
        # The next position is the opponent's, so its value counts against the mover.
        later = torch.where(ended, rewards, -((1 - LAMBDA) * value + LAMBDA * later))
        samples.append((seen, actions, later))
    return [torch.cat(column) for column in zip(*samples, strict=True)]


torch.manual_seed(SEED)
torch.set_num_threads(1)
games, network = Games(GAMES, random_opening=2, seed=SEED), Values()
optimiser = torch.optim.Adam(network.parameters(), lr=2e-3)
for _ in range(ROLLOUTS):
    planes, actions, returns = rollout()
    for rows in torch.randperm(len(planes)).split(MINIBATCH):
        played = network(planes[rows]).gather(1, actions[rows])[:, 0]
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(played, returns[rows]).backward()
        optimiser.step()

print(evaluate(network, opponent="random"))
