"""Hyperparameters for RL Baselines3 Zoo. Its `ppo` knows no masks, but BoardPolicy needs none.

python -m rl_zoo3.train --algo ppo --env UltimateTicTacToe-v0 --gym-packages uttt_env \
    --conf-file rl_zoo.py --num-threads 1
uttt eval logs/ppo/UltimateTicTacToe-v0_1/UltimateTicTacToe-v0.zip
"""

from uttt_agents.sb3 import ppo_settings

ENVS = 64  # the Zoo steps each environment by itself, so more would gain little

hyperparams = {
    "UltimateTicTacToe-v0": {
        **ppo_settings(ENVS),
        "learning_rate": "lin_0.01",  # the Zoo takes only schedules of its own
        "policy": "uttt_agents.sb3.BoardPolicy",
        "callback": ["uttt_agents.sb3.SelfPlayCallback"],
        "env_kwargs": {"agent": "random", "random_opening": [0, 30]},
        "n_envs": ENVS,
        "n_timesteps": 50_000,
    }
}
