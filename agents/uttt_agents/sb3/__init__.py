"""For your own Stable-Baselines3 script: a policy, its settings, self-play, scores, and a DQN.

>>> from sb3_contrib import MaskablePPO
>>> from uttt_agents.sb3 import BoardPolicy, SelfPlayCallback, ppo_settings
>>> from uttt_env.sb3 import make_vec_env
>>> envs = make_vec_env(512, agent="random", random_opening=(0, 30))
>>> model = MaskablePPO(BoardPolicy, envs, **ppo_settings(envs))
>>> model.learn(4096, callback=SelfPlayCallback()).num_timesteps
4096
"""

from uttt_env.errors import extra

with extra("train"):
    from uttt_agents.sb3.dqn import MaskedDQN
    from uttt_agents.sb3.policy import BoardPolicy
    from uttt_agents.sb3.scores import ScoreCallback
    from uttt_agents.sb3.self_play import SelfPlayCallback
    from uttt_agents.sb3.settings import ppo_settings

__all__ = ["BoardPolicy", "MaskedDQN", "ScoreCallback", "SelfPlayCallback", "ppo_settings"]
