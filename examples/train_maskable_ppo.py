"""MaskablePPO by self-play, in about a minute. Usage: train_maskable_ppo.py [STEPS]"""

import sys

import torch
from sb3_contrib import MaskablePPO

from uttt_agents import evaluate
from uttt_agents.sb3 import BoardPolicy, ScoreCallback, SelfPlayCallback, ppo_settings
from uttt_env.sb3 import make_vec_env

STEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 450_000

torch.set_num_threads(1)  # more gain little here, and stall on a busy machine
envs = make_vec_env(512, agent="random", random_opening=(0, 30))
model = MaskablePPO(BoardPolicy, envs, seed=0, **ppo_settings(envs))
model.learn(STEPS, callback=[SelfPlayCallback(), ScoreCallback("cpu", "mcts:100")])

model.save("maskable_ppo.zip")  # `uttt eval maskable_ppo.zip` works too
print(evaluate(model, opponent="mcts:100"))
