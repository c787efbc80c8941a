"""A PettingZoo environment for two learners: `player_0` is X and `player_1` is O."""

from typing import Any

import numpy as np
from gymnasium import spaces

from uttt_env.arrays import Array
from uttt_env.engine.chance import between, deal, new_streams, random_move
from uttt_env.engine.observe import PLANES, observe
from uttt_env.engine.state import CELLS, new_states
from uttt_env.errors import extra
from uttt_env.game import Game
from uttt_env.games import Opening, opening_range
from uttt_env.option_attributes import OptionAttributes
from uttt_env.options import Options
from uttt_env.position import parse_start
from uttt_env.render.renderer import RENDER_METADATA, RENDER_MODES, Renderer
from uttt_env.rules import PLAYERS, Rules
from uttt_env.support import checks
from uttt_env.support.checks import checked_action

with extra("pettingzoo"):
    from pettingzoo import AECEnv
    from pettingzoo.utils.wrappers import OrderEnforcingWrapper

AGENTS = ("player_0", "player_1")
_OPTIONS = "rules", "render_mode", "random_opening", "illegal_move"


def env(
    rules: str | Rules = "standard",
    render_mode: str | None = None,
    random_opening: Opening = 0,
    illegal_move: str = "lose",
    **unknown: object,
) -> Any:
    """The PettingZoo environment, in which `player_0` is X and `player_1` is O.

    An observation is `{"observation": (9, 9, 6), "action_mask": (81,)}`. `rules`, `render_mode`,
    `random_opening` and `illegal_move` are as for `UltimateTicTacToeEnv`.
    """
    for name in unknown:
        checks.choice("environment option", name, _OPTIONS)
    options = Options.checked(
        rules=rules,
        render_mode=render_mode,
        random_opening=random_opening,
        illegal_move=illegal_move,
    )
    return OrderEnforcingWrapper(UltimateTicTacToeAECEnv(options))


class UltimateTicTacToeAECEnv(OptionAttributes, AECEnv):  # type: ignore[misc]
    """Observations are those of the Gymnasium environment's "dict", with channels last."""

    metadata = {  # noqa: RUF012
        **RENDER_METADATA,
        "name": "ultimate_tic_tac_toe_v0",
        "is_parallelizable": False,
    }

    _render_modes = RENDER_MODES

    def __init__(self, options: Options) -> None:
        super().__init__()
        self._options = options
        self._renderer = Renderer(options.render_mode)
        self._stream = np.random.SeedSequence().generate_state(1, np.uint64)
        self._show_options(options, opponent=None)
        self.possible_agents = list(AGENTS)
        self.action_spaces = {agent: spaces.Discrete(CELLS) for agent in AGENTS}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=spaces.Box(0, 1, (9, 9, PLANES[0]), np.int8),
                action_mask=spaces.Box(0, 1, (CELLS,), np.int8),
            )
            for agent in AGENTS
        }

    @property
    def game(self) -> Game:
        """A copy of the game so far."""
        return self._game.copy()

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        rules = self._options.rules
        position = (options or {}).get("position")  # PettingZoo requires ignoring unknown options
        start = None if position is None else parse_start(position, rules)
        if seed is not None:
            self._stream = new_streams(1, checks.integer("seed", seed, 0))[0]
        self._game = self._deal() if start is None else Game.from_state(start, rules)
        self.agents = list(AGENTS)
        self.rewards = dict.fromkeys(AGENTS, 0.0)
        self._cumulative_rewards = dict.fromkeys(AGENTS, 0.0)
        self.terminations = dict.fromkeys(AGENTS, False)
        self.truncations = dict.fromkeys(AGENTS, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in AGENTS}
        self._pass_turn()

    def observe(self, agent: str) -> dict[str, Array]:
        planes, mask = np.empty(PLANES, np.int8), np.empty(CELLS, np.int8)
        player = AGENTS.index(checks.choice("agent", agent, AGENTS))
        observe(self._game.state, player, planes, mask)
        return {"observation": planes.transpose(1, 2, 0).copy(), "action_mask": mask}

    def step(self, action: int | None) -> None:
        mover = self.agent_selection
        if self.terminations[mover] or self.truncations[mover]:
            self._was_dead_step(action)
            return
        move = checked_action(action)
        legal = move in self._game.legal_moves()
        if self._options.illegal_move == "random":
            self.infos[mover]["illegal_move"] = not legal
            self._game.play(move if legal else random_move(self._game.state, self._stream))
        elif legal or self._options.illegal_move == "raise":
            self._game.play(move)
        else:
            self._game.forfeit("illegal move")
            self.infos[mover]["illegal_move"] = True
        if result := self._game.result:
            self._renderer.count(result)
            self.terminations = dict.fromkeys(AGENTS, True)
            for agent, player in zip(AGENTS, PLAYERS, strict=True):
                self.rewards[agent] = {player: 1.0, "draw": 0.0}.get(result, -1.0)
            self._accumulate_rewards()
        self._pass_turn()

    def render(self) -> Any:
        return self._renderer.render(self._game)

    def close(self) -> None:
        """Nothing is held."""

    def _deal(self) -> Game:
        rules, (state, scratch) = self._options.rules, new_states(2)
        length = between(self._stream, *opening_range(self._options.random_opening))
        opening = np.empty(length, np.uint8)
        random_starter = rules.starter == "random"
        starter = deal(state, rules.empty_state(), random_starter, opening, self._stream, scratch)
        return Game(rules, PLAYERS[starter]).after(opening)

    def _pass_turn(self) -> None:
        self.agent_selection = AGENTS[PLAYERS.index(self._game.to_move)]
        if self.render_mode == "human":
            self.render()
