"""A native Stable-Baselines3 VecEnv, which MaskablePPO uses with no wrapper."""

import functools
from typing import Any

import numpy as np
from typing_extensions import Unpack

from uttt_env.arrays import Array
from uttt_env.engine.state import CELLS
from uttt_env.episodes import Episodes, TimeStep
from uttt_env.errors import OptionError, extra
from uttt_env.option_attributes import AgainstOpponents
from uttt_env.options import EnvOptions, Options
from uttt_env.players.sb3_agent import calling_model, take_rules_of_its_env
from uttt_env.render.renderer import RENDER_METADATA, RENDER_MODES
from uttt_env.spaces import Observation, action_space, observation_space, pick, present
from uttt_env.support import checks

with extra("train"):
    from stable_baselines3.common.vec_env import VecEnv
    from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn


_OPTIONS = tuple(EnvOptions.__annotations__)
_OPPONENT_METHODS = "set_opponent", "substitute_opponent", "_lend_opponent", "_limit_loan"


def make_vec_env(
    num_envs: int | None = None,
    seed: int | None = None,
    threads: int = 1,
    *,
    n_envs: int | None = None,
    **options: Unpack[EnvOptions],
) -> "UltimateTicTacToeVecEnv":
    """A Stable-Baselines3 `VecEnv` that steps all its games in one compiled call.

    Args:
        num_envs: How many games. `n_envs` is Stable-Baselines3's name for it.
        seed: Game i gets `seed + i`.
        threads: How many threads may step a large batch.
        options: As for `UltimateTicTacToeEnv`.

    >>> from uttt_env.sb3 import make_vec_env
    >>> make_vec_env(8, seed=0, opponent="random").reset().shape
    (8, 6, 9, 9)
    """
    if (num_envs is None) == (n_envs is None):
        raise OptionError("give the number of games once, as num_envs or n_envs, and no id")
    count = checks.integer("num_envs", n_envs if num_envs is None else num_envs, 1)
    env = UltimateTicTacToeVecEnv(Episodes(count, Options.checked(**options), threads))
    if seed is not None:
        env.seed(checks.integer("seed", seed, 0))
    return env


class UltimateTicTacToeVecEnv(AgainstOpponents, VecEnv):
    """Gives the results of `DummyVecEnv` over the single environment."""

    _render_modes = RENDER_MODES

    def __init__(self, episodes: Episodes) -> None:
        self._episodes = episodes
        self._show_options(episodes.options, threads=episodes.threads)
        self._kind = episodes.options.observation
        self._attributes: dict[str, dict[int, Any]] = {}
        self._actions: Any = None
        self._masks = np.zeros((episodes.count, CELLS), np.bool_)
        actions = action_space(episodes.options.rules)
        super().__init__(episodes.count, observation_space(self._kind), actions)
        self.metadata: dict[str, Any] = dict(RENDER_METADATA)

    def action_masks(self) -> Array:
        """The legal actions as (num_envs, 81) bools."""
        return self._masks.copy()

    def reset(self) -> Observation:
        """Begin every game anew, unless a model only calls `learn` again.

        A short call has only a few steps for each of many games, so it would never see one end.
        """
        if learner := calling_model("_setup_learn"):
            take_rules_of_its_env(learner)
        is_plain = all(seed is None for seed in self._seeds) and not any(self._options)
        if learner and learner._last_obs is not None and is_plain and self._masks.any():
            self._episodes.limit_loan(0)
            return self._present(self._episodes.timestep())
        timestep = self._episodes.reset_each(self._seeds, self._options)
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = [self._first_info(mask) for mask in timestep.masks]
        return self._present(timestep)

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        with self._episodes.all_or_nothing():
            timestep = self._episodes.step(self._actions)
            masks = timestep.masks.copy()
            infos = [{"action_mask": mask, "TimeLimit.truncated": False} for mask in masks]
            if self._episodes.replaces_illegal_moves:
                for info, illegal in zip(infos, timestep.illegal.tolist(), strict=True):
                    info["illegal_move"] = illegal
            if timestep.ended.any():
                self._restart_ended(timestep, infos)
        return self._present(timestep), timestep.rewards.astype(np.float32), timestep.ended, infos

    def close(self) -> None:
        self._episodes.release()

    def get_images(self) -> list[Array | None]:
        drawn = self.render_mode == "rgb_array"
        return [self._episodes.render(game) if drawn else None for game in range(self.num_envs)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [self._attribute(attr_name, game) for game in self._games(indices)]

    def has_attr(self, attr_name: str) -> bool:
        return attr_name in ("game", "seat", "action_masks") or super().has_attr(attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if attr_name in _OPTIONS:
            raise OptionError(f"{attr_name} is fixed; only set_opponent changes an option")
        self._attributes.setdefault(attr_name, {}).update(
            dict.fromkeys(self._games(indices), value)
        )

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name == "action_masks" and indices is None:
            return list(self.action_masks())
        if method_name in _OPPONENT_METHODS:
            if indices is not None and len(set(self._games(indices))) < self.num_envs:
                raise OptionError(f"{method_name} applies to every game; leave out indices")
            return [getattr(self, method_name)(*args, **kwargs)] * self.num_envs
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: type[Any], indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._games(indices)]

    def _present(self, timestep: TimeStep) -> Observation:
        self._masks = timestep.masks.astype(np.bool_)
        if self.render_mode == "human":
            self._episodes.render(0)
        return present(self._kind, timestep.planes, timestep.masks)

    def _restart_ended(self, timestep: TimeStep, infos: list[dict[str, Any]]) -> None:
        games, last_observations = self._episodes.restart_ended(timestep)
        for index, game in enumerate(games.tolist()):
            info = infos[game]
            info["is_success"] = timestep.rewards.item(game) > 0
            info["illegal_move"] = timestep.illegal.item(game)
            info["terminal_observation"] = pick(last_observations, index)
            self.reset_infos[game] = self._first_info(timestep.masks[game].copy())

    def _first_info(self, mask: Array) -> dict[str, Any]:
        flag = {"illegal_move": False} if self._episodes.replaces_illegal_moves else {}
        return {"action_mask": mask, **flag}

    def _games(self, indices: VecEnvIndices) -> list[int]:
        return [range(self.num_envs)[index] for index in self._get_indices(indices)]

    def _attribute(self, name: str, game: int) -> Any:
        """What the single environment would have under that name."""
        if game in self._attributes.get(name, ()):
            return self._attributes[name][game]
        if name in ("game", "seat"):
            return getattr(self._episodes, name)(game)
        if name in ("observation_space", "action_space", "metadata", *_OPPONENT_METHODS):
            return getattr(self, name)
        if name in _OPTIONS:  # a pickle of an earlier release has them only in its episodes
            return getattr(self, name, getattr(self._episodes.options, name))
        if name == "render":
            return functools.partial(self._episodes.render, game)
        if name == "action_masks":
            return lambda: self._masks[game].copy()
        raise AttributeError(f"the environment has no attribute {name!r}")
