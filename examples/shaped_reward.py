"""A shaped reward on the fast VecEnv, for all games at once. Usage: shaped_reward.py [STEPS]"""

import sys

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecEnvWrapper

from uttt_agents import evaluate
from uttt_agents.sb3 import BoardPolicy, SelfPlayCallback, ppo_settings
from uttt_env.sb3 import make_vec_env

STEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 450_000


class BoardBonus(VecEnvWrapper):
    """Pays for each board won and charges for each one lost, and takes it all back at the end.

    That is potential-based shaping, which leaves the best policy as it is (Ng and others, 1999).
    """

    def reset(self):
        planes = self.venv.reset()
        self.potentials = potentials_of(planes)
        return planes

    def step_wait(self):
        planes, rewards, dones, infos = self.venv.step_wait()
        # Where a game has ended, the planes already show the next one.
        before, self.potentials = self.potentials, potentials_of(planes)
        bonuses = np.where(dones, 0, self.potentials) - before
        # Scaled, because the built-in network's values lie within -1 and 1.
        return planes, 0.75 * rewards + bonuses, dones, infos


def potentials_of(planes):
    own_boards, other_boards = planes[:, 3:5].sum(axis=(2, 3)).T / 9
    return 0.04 * (own_boards - other_boards)


torch.set_num_threads(1)
envs = BoardBonus(make_vec_env(512, agent="random", random_opening=(0, 30)))
model = MaskablePPO(BoardPolicy, envs, seed=0, **ppo_settings(envs))
model.learn(STEPS, callback=SelfPlayCallback())
print(evaluate(model, opponent="mcts:100"))  # by the game's result, without the bonus
