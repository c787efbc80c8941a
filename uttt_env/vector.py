"""The native Gymnasium vector environment."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.spaces import MultiDiscrete
from gymnasium.vector import AutoresetMode, VectorEnv

from uttt_env.arrays import Array
from uttt_env.engine.state import CELLS
from uttt_env.episodes import Episodes, Report, Seeds
from uttt_env.errors import OptionError
from uttt_env.game import Game
from uttt_env.option_attributes import OptionAttributes
from uttt_env.options import EnvOptions, Opponents, Options
from uttt_env.render.renderer import GYMNASIUM_METADATA, Renderer
from uttt_env.spaces import (
    Observation,
    action_space,
    batched_observation_space,
    observation_space,
    pick,
    present,
)
from uttt_env.support import checks

if TYPE_CHECKING:
    from typing_extensions import Unpack

Info = dict[str, Any]
_NEXT_STEP, _SAME_STEP = AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP  # slow to look up


class UltimateTicTacToeVectorEnv(OptionAttributes, VectorEnv[Observation, Any, Array]):
    """Many games in one compiled call, with the results of `SyncVectorEnv` over the single one.

    Args:
        autoreset_mode: An `AutoresetMode` or its value, such as "SameStep".
        threads: How many threads may step a large batch. The results do not depend on it.
        options: As for `UltimateTicTacToeEnv`.
    """

    metadata = {**GYMNASIUM_METADATA, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int = 1,
        **options: "Unpack[EnvOptions]",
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
        return self._episodes.report().masks.view(np.bool_)

    def set_opponent(self, opponent: Opponents) -> None:
        """Change the opponent of every game from the next reply on."""
        self._episodes.set_opponent(opponent)
        vars(self)["opponent"] = opponent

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
        report = self._episodes.reset(np.flatnonzero(chosen), seed, options)
        if not chosen.all():
            report = self._episodes.report()
        if (first_seed := checks.as_int(seed)) is not None:
            super().reset(seed=first_seed)
        self._show()
        info = _info(chosen, action_mask=report.masks * chosen[:, None])
        if self._episodes.replaces_illegal_moves:
            info |= _info(chosen, illegal_move=np.zeros_like(chosen))
        return present(self._kind, report.features, report.masks), info

    def step(self, actions: Any) -> tuple[Observation, Array, Array, Array, Info]:
        restart = self.autoreset_mode is _NEXT_STEP
        with self._episodes.all_or_nothing():
            report = self._episodes.step(actions, restart)
            info = self._ending_info(report) if np.count_nonzero(report.ended) else {}
        self._show()
        info["action_mask"], info["_action_mask"] = report.masks, self._everywhere.copy()
        if self._episodes.replaces_illegal_moves:
            restarted = report.ended & (self.autoreset_mode is _SAME_STEP)
            info |= _info(self._everywhere, illegal_move=report.illegal & ~restarted)
        observations = present(self._kind, report.features, report.masks)
        return observations, report.rewards, report.ended, np.zeros(self.num_envs, np.bool_), info

    def render(self) -> tuple[Any, ...]:
        """A frame, or a list of them, for each game. The "human" mode prints only the first."""
        shown = 1 if self.render_mode == "human" else self.num_envs
        frames = [self._episodes.render(index) for index in range(shown)]
        return (*frames, *[None] * (self.num_envs - shown))

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_episodes"):  # Gymnasium also closes one whose options were refused
            self._episodes.release()

    def _ending_info(self, report: Report) -> Info:
        """Under SAME_STEP this also puts new games in place of the ended ones in `report`."""
        ended = report.ended
        info = {  # spelled out, because this is on the path of nearly every step
            "is_success": report.rewards > 0.0,
            "illegal_move": report.illegal & ended,
            "_is_success": ended.copy(),
            "_illegal_move": ended.copy(),
        }
        if self.autoreset_mode is not _SAME_STEP:
            return info
        games, last_observations = self._episodes.restart_ended(report)
        final = np.full(self.num_envs, None)
        for index, game in enumerate(games.tolist()):
            final[game] = pick(last_observations, index)
        info |= _info(ended, action_mask=np.zeros_like(report.masks))
        return _info(ended, final_obs=final, final_info=info)

    @property
    def _renderer(self) -> Renderer:  # type: ignore[override]
        return self._episodes.renderer

    @functools.cached_property
    def _everywhere(self) -> Array:
        return np.ones(self.num_envs, np.bool_)

    def _show(self) -> None:
        if self.render_mode == "human":
            self.render()


def _info(present_in: Array, **values: Any) -> Info:
    """Gymnasium's layout: beside each key, `_key` says which games have it."""
    return values | {f"_{key}": present_in.copy() for key in values}
