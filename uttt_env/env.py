"""The Gymnasium environment."""

from typing import Any, SupportsIndex

import gymnasium
import numpy as np
from typing_extensions import Unpack

from uttt_env.arrays import Array
from uttt_env.episodes import Episodes
from uttt_env.game import Game
from uttt_env.option_attributes import AgainstOpponents
from uttt_env.options import EnvOptions, Options
from uttt_env.players.sb3_agent import calling_model, take_rules_of_its_env
from uttt_env.render.renderer import GYMNASIUM_METADATA
from uttt_env.rules import Player, Rules
from uttt_env.spaces import Observation, action_space, observation_space, present
from uttt_env.support import checks
from uttt_env.support.checks import checked_action


class UltimateTicTacToeEnv(AgainstOpponents, gymnasium.Env[Observation, SupportsIndex]):
    """Ultimate Tic-Tac-Toe against an opponent. One step is the agent's move and the reply.

    An action is 9 * row + column, from 0 to 80, and an observation is six planes, (6, 9, 9). The
    reward is +1, -1 or 0 for the agent, on the last step only. `info["action_mask"]` is (81,).

    Args:
        opponent: A name, an agent, a function, or a list of them to draw from each episode.
        rules: "standard", "super", "codingame" or a `Rules`.
        agent: The agent's seat: "X", "O" or "random".
        random_opening: How many random moves are played before the episode starts, or a range
            (low, high), ends included, from which each episode draws that number.
        observation: "planes", "flat", "dict", "box", "torchrl" or "tianshou".
        illegal_move: "lose", "raise", or "random" to have a random legal move played instead.
        render_mode: None, "ansi", "human", "rgb_array", "ansi_list" or "rgb_array_list".

    >>> import gymnasium
    >>> env = gymnasium.make("uttt_env:UltimateTicTacToe-v0", opponent="cpu")
    >>> observation, info = env.reset(seed=0)
    >>> observation, reward, terminated, truncated, info = env.step(40)
    >>> observation.shape, reward, terminated
    ((6, 9, 9), 0.0, False)
    >>> info["action_mask"].nonzero()[0]  # the CPU's reply has sent us to the top left board
    array([ 0,  1,  2,  9, 10, 11, 18, 19, 20])
    """

    metadata = dict(GYMNASIUM_METADATA)  # noqa: RUF012

    def __init__(self, **options: Unpack[EnvOptions]) -> None:
        self._episodes = Episodes(1, Options.checked(**options))
        self._kind = self._episodes.options.observation
        self._show_options(self._episodes.options)
        self.action_space = action_space(self.rules)
        self.observation_space = observation_space(self._kind)

    @property
    def game(self) -> Game:
        """A copy of the game so far, with its moves. Playing in it does not change the episode."""
        return self._episodes.game(0)

    @property
    def seat(self) -> Player:
        """The agent's side in this episode."""
        return self._episodes.seat(0)

    @property
    def rules(self) -> Rules:
        """The variant that is played."""
        return self._episodes.options.rules

    def action_masks(self) -> Array:
        """The legal actions as 81 bools."""
        return np.asarray(self._episodes.timestep().masks[0].view(np.bool_))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Begin an episode, from `options["position"]` if given. A starting opponent moves here."""
        seed = None if seed is None else checks.integer("seed", seed, 0)
        if learner := calling_model("_setup_learn"):
            take_rules_of_its_env(learner)
        planes, mask = self._episodes.reset_one(seed, options)
        super().reset(seed=seed)
        if self.render_mode == "human":
            self.render()
        info: dict[str, Any] = {"action_mask": mask}
        if self._episodes.replaces_illegal_moves:
            info["illegal_move"] = False
        return present(self._kind, planes, mask), info

    def step(self, action: SupportsIndex) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Play `action` and the reply: (observation, reward, terminated, truncated, info)."""
        episodes = self._episodes
        planes, mask, reward = episodes.step_one(checked_action(action))
        observation = planes if self._kind == "planes" else present(self._kind, planes, mask)
        info: dict[str, Any] = {"action_mask": mask}
        if reward is not None:
            info["is_success"] = reward > 0
        if reward is not None or episodes.replaces_illegal_moves:
            info["illegal_move"] = episodes.moved_illegally()
        if self.render_mode == "human":
            self.render()
        if reward is None:
            return observation, 0.0, False, False, info
        return observation, float(reward), True, False, info

    def render(self) -> Any:
        """The board as text under "ansi", or as (384, 384, 3) pixels under "rgb_array"."""
        return self._episodes.render(0)

    def close(self) -> None:
        """Free what the opponent holds, such as a bot's process."""
        self._episodes.release()
