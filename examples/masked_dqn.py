"""SB3's DQN among the legal moves, by self-play. Usage: masked_dqn.py [STEPS]"""

import sys

import torch

from uttt_agents import evaluate
from uttt_agents.sb3 import MaskedDQN, ScoreCallback, SelfPlayCallback
from uttt_env.sb3 import make_vec_env

STEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 320_000

torch.set_num_threads(1)
envs = make_vec_env(256, agent="random", random_opening=(0, 30))
model = MaskedDQN(env=envs, seed=0)
model.learn(STEPS, callback=[SelfPlayCallback(), ScoreCallback("cpu", "mcts:100")])

model.save("masked_dqn.zip")
print(evaluate(model, opponent="mcts:100"))
