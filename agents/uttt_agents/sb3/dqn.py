"""`MaskedDQN`: SB3's DQN among the legal moves."""

from typing import Any, ClassVar

import numpy as np
from stable_baselines3 import DQN
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import MaybeCallback

from uttt_agents.sb3.dqn_policies import BoardDQNPolicy, MaskedDQNPolicy
from uttt_agents.sb3.observations import check_rewards, legal_cells
from uttt_agents.sb3.policy import BoardPolicy
from uttt_agents.sb3.settings import dqn_settings
from uttt_env.arrays import Array
from uttt_env.errors import OptionError
from uttt_env.players.sb3_agent import take_rules_of_its_env


class MaskedDQN(DQN):
    """SB3's `DQN`, which explores among the legal moves, and takes its targets' maximum over those.

    Its defaults suit this game and the number of environments.

    Args:
        policy: "BoardPolicy", or SB3's "MlpPolicy". The first takes `network`, `network_kwargs`
            and an optimiser in `policy_kwargs`. Your network's 81 logits are its action values.
        env, settings: As for `DQN`.

    >>> from uttt_agents.sb3 import MaskedDQN, SelfPlayCallback
    >>> from uttt_env.sb3 import make_vec_env
    >>> model = MaskedDQN(env=make_vec_env(256, agent="random", random_opening=(0, 30)), seed=0)
    >>> model.learn(4096, callback=SelfPlayCallback()).num_timesteps
    4096
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "BoardPolicy": BoardDQNPolicy,
        "MlpPolicy": MaskedDQNPolicy,
        "MultiInputPolicy": MaskedDQNPolicy,
    }
    policy: MaskedDQNPolicy

    def __init__(self, policy: Any = "BoardPolicy", env: Any = None, **settings: Any) -> None:
        kind = self.policy_aliases.get("BoardPolicy" if policy is BoardPolicy else policy, policy)
        if not (isinstance(kind, type) and issubclass(kind, MaskedDQNPolicy)):
            raise OptionError(
                f"MaskedDQN's policy is 'BoardPolicy' or 'MlpPolicy', not {policy!r}; "
                "an environment goes in env="
            )
        if env is None and settings.get("_init_setup_model", True):
            raise OptionError("MaskedDQN needs an environment, as in MaskedDQN(env=envs)")
        defaults = dqn_settings(getattr(env, "num_envs", 1), issubclass(kind, BoardDQNPolicy))
        super().__init__(kind, env, **defaults | settings)

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int = 1000,
        tb_log_name: str = "MaskedDQN",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> "MaskedDQN":
        """As `DQN.learn`, but logs every 1,000 episodes, since hundreds end in a second."""
        return super().learn(
            total_timesteps, callback, log_interval, tb_log_name, reset_num_timesteps, progress_bar
        )

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        take_rules_of_its_env(self)
        if self.replay_buffer and getattr(self.policy, "playing_network", None) is not None:
            check_rewards(self, self.replay_buffer.rewards)
        super().train(gradient_steps, batch_size)
        self.policy.after_update()

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
    ) -> tuple[Array, Any]:
        """The best legal move, or unless `deterministic`, now and then a random legal one."""
        return self._explore(observation, 0 if deterministic else self.exploration_rate), state

    def _sample_action(
        self, learning_starts: int, action_noise: Any = None, n_envs: int = 1
    ) -> tuple[Array, Array]:
        rate = 1 if self.num_timesteps < learning_starts else self.exploration_rate
        actions = self._explore(self._last_obs, rate)
        return actions, actions

    def _explore(self, observation: Any, rate: float) -> Array:
        """Each game explores by itself, whereas SB3 draws once for all of them."""
        tensors, reader = self.policy.obs_to_tensor(observation)[0], self.policy.reader
        reader.check_unscaled(tensors)
        best = self.policy.predict(observation, deterministic=True)[0]
        if not rate:
            return best
        legal = legal_cells(reader.planes(tensors)).cpu().numpy()
        at_random = np.where(legal, np.random.rand(*legal.shape), -1).argmax(axis=1)
        explores = np.random.random(best.shape) < rate
        return np.where(explores, at_random.reshape(best.shape), best)
