"""A Minari data set of the champion's games, and a policy cloned from it.

Usage: minari_cloning.py [GAMES]. The data set goes into the folder `datasets`.
"""

import os
import sys

import gymnasium
import minari
import numpy as np
import torch

from my_network import Net
from uttt_agents import evaluate, make_agent
from uttt_env import transform_actions, transform_observations

SEED = 0
GAMES = int(sys.argv[1]) if len(sys.argv) > 1 else 1500
EPOCHS, NAME = 12, "uttt/champion-v0"

os.environ["MINARI_DATASETS_PATH"] = os.path.abspath("datasets")
# The mask travels in the observation: Minari wants the same info keys on every step.
options = {"observation": "dict", "opponent": ["cpu", "mcts:30"], "agent": "random"}
env = gymnasium.make("uttt_env:UltimateTicTacToe-v0", random_opening=4, **options)
collector, champion = minari.DataCollector(env), make_agent("champion:100")
for game in range(GAMES):
    collector.reset(seed=SEED + game)
    ended = False
    while not ended:
        _, _, ended, _, _ = collector.step(champion.choose(env.unwrapped.game))
if NAME in minari.list_local_datasets():
    minari.delete_dataset(NAME)
collector.create_dataset(NAME, algorithm_name=champion.name, description="The champion's games")

episodes = list(minari.load_dataset(NAME))
planes = np.concatenate([episode.observations["observation"][:-1] for episode in episodes])
actions = np.concatenate([episode.actions for episode in episodes])

torch.manual_seed(SEED)
torch.set_num_threads(1)
network, rng = Net(), np.random.default_rng(SEED)
optimiser = torch.optim.Adam(network.parameters(), lr=3e-3)
for _ in range(EPOCHS):
    for rows in np.array_split(rng.permutation(len(actions)), max(1, len(actions) // 256)):
        turns = rng.integers(8, size=len(rows))
        seen = torch.as_tensor(transform_observations(planes[rows], turns)).float()
        logits = network(seen)[0].masked_fill(seen[:, 2].flatten(1) == 0, -1e9)
        played = torch.as_tensor(transform_actions(actions[rows], turns))
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits, played).backward()
        optimiser.step()

print(f"{len(episodes)} games, {len(actions)} moves")
print(evaluate(network, opponent="cpu"))
