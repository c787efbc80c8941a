"""The native Gymnasium vector environment."""

from typing import Any

import numpy as np
from gymnasium.spaces import MultiDiscrete
from gymnasium.vector import AutoresetMode, VectorEnv
from typing_extensions import Unpack

from uttt_env.arrays import BOOLS, Array
from uttt_env.engine.jit import kernel
from uttt_env.engine.state import CELLS
from uttt_env.episodes import Episodes, Seeds, TimeStep
from uttt_env.errors import OptionError
from uttt_env.game import Game
from uttt_env.option_attributes import AgainstOpponents
from uttt_env.options import EnvOptions, Options
from uttt_env.render.renderer import GYMNASIUM_METADATA
from uttt_env.spaces import (
    Observation,
    action_space,
    batched_observation_space,
    observation_space,
    pick,
    present,
)
from uttt_env.support import checks

Info = dict[str, Any]
_NEXT_STEP, _SAME_STEP = AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP  # enum lookups are slow
_FLAGS = _NONE, _ALL, _WON, _FORFEITED, _ENDED, _ENDED_TOO = range(6)


class UltimateTicTacToeVectorEnv(AgainstOpponents, VectorEnv[Observation, Any, Array]):
    """Many games in one compiled call, with the results of `SyncVectorEnv` over the single one.

    Args:
        num_envs: How many games, up to 4,000,000.
        autoreset_mode: An `AutoresetMode` or its value, such as "SameStep".
        threads: How many threads may step a large batch. The results do not depend on it.
        options: As for `UltimateTicTacToeEnv`.

    >>> import gymnasium
    >>> envs = gymnasium.make_vec("uttt_env:UltimateTicTacToe-v0", 3, opponent="random")
    >>> observations, info = envs.reset(seed=0)
    >>> observations, rewards, terminated, truncated, info = envs.step([0, 40, 80])
    >>> observations.shape, rewards.shape, info["action_mask"].shape
    ((3, 6, 9, 9), (3,), (3, 81))
    """

    metadata = {**GYMNASIUM_METADATA, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int = 1,
        **options: Unpack[EnvOptions],
    ) -> None:
        if not isinstance(autoreset_mode, AutoresetMode):
            values = [mode.value for mode in AutoresetMode]
            autoreset_mode = AutoresetMode(checks.choice("autoreset_mode", autoreset_mode, values))
        self.autoreset_mode = autoreset_mode
        self.metadata = {**self.metadata, "autoreset_mode": autoreset_mode}
        self._episodes = Episodes(num_envs, Options.checked(**options), threads)
        self._kind = self._episodes.options.observation
        self.num_envs = self._episodes.count
        self._show_options(self._episodes.options, threads=threads)
        self.single_action_space = action_space(self._episodes.options.rules)
        self.single_observation_space = observation_space(self._kind)
        self.action_space = MultiDiscrete(np.full(self.num_envs, CELLS))
        self.observation_space = batched_observation_space(self._kind, self.num_envs)

    def game(self, index: int) -> Game:
        """A copy of one of the games."""
        return self._episodes.game(checks.integer("index", index, 0, self.num_envs - 1))

    def action_masks(self) -> Array:
        """The legal actions as (num_envs, 81) bools."""
        return self._episodes.timestep().masks.view(np.bool_)

    def reset(
        self, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        """Begin every game anew, or those of `options["reset_mask"]`. Game i gets `seed + i`.

        `options["position"]` is one start position for all, or a list with one or None for each.
        """
        options = dict(options or {})
        chosen = np.array(options.pop("reset_mask", np.ones(self.num_envs, np.bool_)))
        if chosen.dtype != np.bool_ or chosen.shape != (self.num_envs,):
            raise OptionError(
                f"reset_mask must be {self.num_envs} bools, not {chosen.dtype} {chosen.shape}"
            )
        timestep = self._episodes.reset(np.flatnonzero(chosen), seed, options)
        if not chosen.all():
            timestep = self._episodes.timestep()
        if (first_seed := checks.as_int(seed)) is not None:
            super().reset(seed=first_seed)
        if self.render_mode == "human":
            self.render()
        # Every game's mask, where SyncVectorEnv gives empty ones for the games that go on.
        info = _info(np.ones_like(chosen), action_mask=timestep.masks)
        if self._episodes.replaces_illegal_moves:
            info |= _info(chosen, illegal_move=np.zeros_like(chosen))
        return present(self._kind, timestep.planes, timestep.masks), info

    def step(self, actions: Any) -> tuple[Observation, Array, Array, Array, Info]:
        """Play `actions`, (num_envs,), and the replies. A refused action changes no game."""
        episodes = self._episodes
        if self.autoreset_mode is _SAME_STEP:
            with episodes.all_or_nothing():
                timestep = episodes.step(actions)
                truncated, info = _truncated_and_info(timestep)
                if "is_success" in info:
                    info = self._restart_ended(timestep, info)
        else:
            timestep = episodes.step(actions, self.autoreset_mode is _NEXT_STEP)
            truncated, info = _truncated_and_info(timestep)
        if self.render_mode == "human":
            self.render()
        if episodes.replaces_illegal_moves:
            restarted = timestep.ended & (self.autoreset_mode is _SAME_STEP)
            info |= _info(info["_action_mask"], illegal_move=timestep.illegal & ~restarted)
        observations = present(self._kind, timestep.planes, timestep.masks)
        return observations, timestep.rewards, timestep.ended, truncated, info

    def render(self) -> tuple[Any, ...]:
        """A frame, or a list of them, for each game. The "human" mode prints only the first."""
        shown = 1 if self.render_mode == "human" else self.num_envs
        frames = [self._episodes.render(index) for index in range(shown)]
        return (*frames, *[None] * (self.num_envs - shown))

    def close_extras(self, **kwargs: Any) -> None:
        """Free what the opponents hold, such as a bot's processes."""
        if hasattr(self, "_episodes"):  # Gymnasium also closes one whose options were refused
            self._episodes.release()

    def _restart_ended(self, timestep: TimeStep, info: Info) -> Info:
        """Replace the ended games in `timestep` by new ones, and make `info` their final one."""
        games, last_observations = self._episodes.restart_ended(timestep)
        final = np.full(self.num_envs, None)
        for index, game in enumerate(games.tolist()):
            final[game] = pick(last_observations, index)
        final_info = info | _info(timestep.ended, action_mask=np.zeros_like(timestep.masks))
        masks = {key: info[key] for key in ("action_mask", "_action_mask")}
        return _info(timestep.ended, final_obs=final, final_info=final_info) | masks


def _truncated_and_info(timestep: TimeStep) -> tuple[Array, Info]:
    """One kernel fills the flags, because a NumPy call for each would be a tenth of the step."""
    flags = np.empty((len(_FLAGS), len(timestep.ended)), BOOLS)
    any_ended = _fill_flags(timestep.rewards, timestep.ended, timestep.illegal, flags)
    info = {"action_mask": timestep.masks, "_action_mask": flags[_ALL]}
    if any_ended:
        info["is_success"], info["_is_success"] = flags[_WON], flags[_ENDED]
        info["illegal_move"], info["_illegal_move"] = flags[_FORFEITED], flags[_ENDED_TOO]
    return flags[_NONE], info


@kernel
def _fill_flags(rewards: Array, ended: Array, illegal: Array, flags: Array) -> bool:
    """Returns whether any game has ended. Short loops are what the compiler vectorises."""
    flags[_NONE], flags[_ALL], any_ended = False, True, False
    for game in range(len(ended)):
        flags[_WON, game] = rewards[game] > 0
    for game in range(len(ended)):
        flags[_FORFEITED, game] = illegal[game] & ended[game]
    for game in range(len(ended)):
        flags[_ENDED, game] = flags[_ENDED_TOO, game] = ended[game]
        any_ended |= ended[game]
    return any_ended


def _info(present_in: Array, **values: Any) -> Info:
    """Gymnasium's layout: beside each key, `_key` says which games have it."""
    return values | {f"_{key}": present_in.copy() for key in values}
