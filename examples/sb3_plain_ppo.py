"""SB3's plain PPO, which knows no masks. Usage: sb3_plain_ppo.py [STEPS]"""

import sys

import torch
from stable_baselines3 import PPO

from uttt_agents import evaluate
from uttt_env.sb3 import make_vec_env

SEED = 0
STEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 500_000

torch.set_num_threads(1)
# An illegal move would end every game at once. Here a random legal one is played in its place.
envs = make_vec_env(256, observation="box", illegal_move="random", agent="random", random_opening=4)
model = PPO(
    "MlpPolicy",
    envs,
    n_steps=32,
    batch_size=1024,
    n_epochs=3,
    learning_rate=2e-3,
    gae_lambda=0.8,
    seed=SEED,
)
model.learn(STEPS).save("plain_ppo.zip")

print(evaluate("legal:plain_ppo.zip", opponent="cpu"))  # its likeliest move among the legal ones
