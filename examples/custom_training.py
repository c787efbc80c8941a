"""Your own network and shaped reward, under SubprocVecEnv. Usage: custom_training.py [STEPS]"""

import sys

import gymnasium
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import SubprocVecEnv
from torch import nn

from uttt_agents import evaluate

SEED = 0
STEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
ENV_ID = "uttt_env:UltimateTicTacToe-v0"  # the "uttt_env:" registers it in each subprocess
OPTIONS = {"opponent": ["cpu", "random"], "agent": "random", "random_opening": 4}


class BoardBonus(gymnasium.Wrapper):
    """Pays a little for each board won, and charges as much for each one lost."""

    def reset(self, **kwargs):
        observation, info = self.env.reset(**kwargs)
        self.lead = self.boards_ahead(observation)
        return observation, info

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        before, self.lead = self.lead, self.boards_ahead(observation)
        return observation, reward + 0.1 * (self.lead - before), terminated, truncated, info

    def boards_ahead(self, planes):
        return (int(planes[3].sum()) - int(planes[4].sum())) // 9


class PerBoard(BaseFeaturesExtractor):
    """SB3's stock CnnPolicy needs larger pictures; a stride of 3 sees one board at a time."""

    def __init__(self, observation_space):
        super().__init__(observation_space, features_dim=9 * 32)
        self.layers = nn.Sequential(nn.Conv2d(6, 32, 3, stride=3), nn.ReLU(), nn.Flatten())

    def forward(self, planes):
        return self.layers(planes)


if __name__ == "__main__":
    torch.set_num_threads(1)
    common = {"n_envs": 2, "env_kwargs": OPTIONS, "vec_env_cls": SubprocVecEnv}
    envs = make_vec_env(ENV_ID, seed=SEED, wrapper_class=BoardBonus, **common)
    unshaped = make_vec_env(ENV_ID, seed=SEED + 100, **common)
    model = MaskablePPO(
        "MlpPolicy",
        envs,
        policy_kwargs={"features_extractor_class": PerBoard},
        n_steps=512,
        batch_size=256,
        n_epochs=4,
        learning_rate=1e-3,
        seed=SEED,
    )
    callback = MaskableEvalCallback(
        unshaped, eval_freq=STEPS // 8, n_eval_episodes=50, best_model_save_path="custom"
    )
    model.learn(STEPS, callback)
    envs.close()
    unshaped.close()
    print(f"seed {SEED}")
    # The file holds the class PerBoard, and code in a file runs only if it is named as trusted.
    print(evaluate("trusted:custom/best_model.zip", opponent="random"))
