"""The options that every environment takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypedDict

import numpy as np

from uttt_env.arrays import Array
from uttt_env.engine import step
from uttt_env.engine.baselines import NOT_A_BASELINE, TURN
from uttt_env.errors import OptionError
from uttt_env.games import Opening, checked_opening, opening_range
from uttt_env.players.agent import Agent, prepare, warn_of_caveats
from uttt_env.players.baselines import Baseline
from uttt_env.players.make_agent import AgentLike, make_agent
from uttt_env.players.names import names_a_file
from uttt_env.players.turned import Turned
from uttt_env.render.renderer import LIST_MODES, RENDER_MODES
from uttt_env.rules import PLAYERS, Rules, get_rules
from uttt_env.spaces import ObservationKind, observation_kind
from uttt_env.support import checks

Opponents: TypeAlias = AgentLike | Sequence[AgentLike]
SEATS = (*PLAYERS, "random")  # in the order of the engine's codes
ILLEGAL_MOVES = "lose", "raise", "random"  # likewise
MOST_OPPONENTS = 10_000


class EnvOptions(TypedDict, total=False):
    """The keyword arguments of `Options.checked`, for environments to pass on."""

    opponent: Opponents
    rules: str | Rules
    agent: str
    random_opening: Opening
    observation: str
    illegal_move: str
    render_mode: str | None


@dataclass(frozen=True)
class Options:
    opponents: list[Agent]
    rules: Rules
    agent: str
    random_opening: Opening
    observation: ObservationKind
    illegal_move: str
    render_mode: str | None

    @classmethod
    def checked(
        cls,
        opponent: Opponents = "cpu",
        rules: str | Rules = "standard",
        agent: str = "X",
        random_opening: Opening = 0,
        observation: str = "planes",
        illegal_move: str = "lose",
        render_mode: str | None = None,
        **unknown: object,
    ) -> "Options":
        for name in unknown:
            checks.choice("environment option", name, EnvOptions.__annotations__)
        rules = get_rules(rules)
        random_opening = checked_opening(random_opening)
        return cls(
            rules=rules,
            agent=checks.choice("agent seat", agent, SEATS),
            random_opening=random_opening,
            observation=observation_kind(observation),
            illegal_move=checks.choice("illegal_move", illegal_move, ILLEGAL_MOVES),
            render_mode=checks.choice(
                "render_mode", render_mode, (None, *RENDER_MODES, *LIST_MODES)
            ),
            opponents=make_opponents(opponent, rules, observation, random_opening),
        )

    @property
    def opponent(self) -> Agent | list[Agent]:
        return self.opponents[0] if len(self.opponents) == 1 else self.opponents

    def setup(self) -> Array:
        """The options as the compiled step reads them."""
        setup = np.zeros(step.CODES + len(self.opponents), np.int16)
        setup[: step.SEAT_CHOICE] = self.rules.empty_state()
        setup[step.SEAT_CHOICE] = SEATS.index(self.agent)
        setup[step.RANDOM_STARTER] = self.rules.starter == "random"
        setup[step.MIN_OPENING], setup[step.MAX_OPENING] = opening_range(self.random_opening)
        setup[step.ON_ILLEGAL] = ILLEGAL_MOVES.index(self.illegal_move)
        setup[step.OPPONENTS] = len(self.opponents)
        setup[step.CODES :] = [_baseline_code(opponent) for opponent in self.opponents]
        return setup


def listed_opponents(opponent: Opponents) -> Sequence[AgentLike]:
    listed: Sequence[AgentLike] = (
        [opponent] if isinstance(opponent, str) or not isinstance(opponent, Sequence) else opponent
    )
    checks.integer("the number of opponents", len(listed), 1, MOST_OPPONENTS)
    return listed


def make_opponents(
    opponent: Opponents, rules: Rules, observation: str, opening: Opening
) -> list[Agent]:
    listed = listed_opponents(opponent)
    if any(each is None or (isinstance(each, str) and _means_self_play(each)) for each in listed):
        raise OptionError(
            "an environment needs an opponent; to play both sides yourself, use uttt_env.Games"
        )
    agents = [make_agent(each, observation) for each in listed]
    for agent in agents:
        if any(opening_range(opening)) and not agent.takes_openings:
            raise OptionError(f"{agent.name} can only play from the empty board, with no opening")
        prepare(agent, rules)
        warn_of_caveats(agent, rules)
    return agents


def _means_self_play(name: str) -> bool:
    return name == "self" and not names_a_file(name)  # unless a run's folder has that name


def _baseline_code(agent: Agent) -> int:
    agent, symmetry = (agent.inner, agent.symmetry) if type(agent) is Turned else (agent, 0)
    # A subclass with its own `act` has to be asked like any other agent.
    if isinstance(agent, Baseline) and type(agent).act is Baseline.act:
        return agent.code + TURN * symmetry
    return NOT_A_BASELINE
