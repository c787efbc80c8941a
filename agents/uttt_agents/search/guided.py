"""`search:N:AGENT`: a tree search that any agent with an opinion can guide."""

import functools
import warnings
from typing import NamedTuple

import numpy as np

from uttt_agents.search.forest import Forest, absorb, games_in_a_forest, new_forest, roll_out_each
from uttt_agents.search.halving import (
    collect_leaves,
    new_roots,
    take_priors,
    write_improved_policies,
)
from uttt_agents.search.tree import SearchResult, empty_result, rows_of
from uttt_env.arrays import Array
from uttt_env.engine.chance import new_streams
from uttt_env.errors import UtttWarning
from uttt_env.game import Game
from uttt_env.games import Games
from uttt_env.players.agent import (
    Agent,
    Batch,
    Opinion,
    malformed_opinion,
    opinion_as_arrays,
    values_of,
    warn_of_caveats,
    with_opinion,
)
from uttt_env.players.baselines import random_positions
from uttt_env.players.make_agent import AgentLike, make_agent
from uttt_env.players.wrapper import Wrapper
from uttt_env.rules import Rules
from uttt_env.support import checks
from uttt_env.support.threads import stop_if_given_up

MOST_SIMULATIONS = 50_000
_LEAVES_A_CALL = 1024  # or one for each game; this bounds the guide's memory and a wait for Ctrl-C
_ROUNDING = 1e-3
_NO_VALUES = "has a guide without values, so it values positions by random rollouts"
_MISLEADING = "plays by random rollouts in place of its guide's values, which "
_OUT_OF_RANGE = "has a guide whose values go outside -1 to 1, so they are clipped"
_GAMES, _ONE_IN, _ROLLOUTS = 96, 11, 32
# In these positions, self-play networks favour the side to move by up to 0.2, and PPO against the
# baselines by 0.8.
_MOST_BIAS = 0.4
_LEAST_CORRELATION = 0.3  # a little less than that of one random rollout


class _Job(NamedTuple):
    simulations: int
    explore: bool
    uses_values: bool  # the guide's, or else those of random rollouts
    caveats: set[str]  # those that this search has met


class Search(Wrapper):
    """AlphaZero's kind of tree search over a batch of games, guided by a policy and its values.

    As a player it first tests those values, and uses random rollouts where they would mislead it.

    Args:
        agent: The guide: a torch module, an ONNX file, an SB3 model, a run, or any agent that
            has `opinion`.
        simulations: For each move, up to 50,000. Each asks the agent about one position at most.
        observation: As for `make_agent`.

    >>> from uttt_agents import Search
    >>> from uttt_env import Games
    >>> games = Games(16, seed=0)
    >>> found = Search("champion:1", simulations=8).run(games, explore=True)
    >>> found.actions.shape, found.policies.shape, found.values.shape
    ((16,), (16, 81), (16,))
    >>> rewards, ended = games.play(found.actions)
    """

    _tried_under: Rules | None = None
    _trusts_values = True

    def __init__(
        self, agent: AgentLike, simulations: int = 32, observation: str = "planes"
    ) -> None:
        self.simulations = checks.integer("simulations", simulations, 1, MOST_SIMULATIONS)
        super().__init__(with_opinion(make_agent(agent, observation)))
        self.name = f"search:{simulations}:{self.inner.name}"
        self.caveats: list[str] = list(self.caveats)

    def run(self, games: Games | Game | Batch, explore: bool = False) -> SearchResult:
        """Search each of `games`, none of which may be over, for a training loop's targets.

        The guide's values are used however poor they are, since it has yet to learn them.
        With `explore`, noise from the games' seed varies the moves, as self-play needs.
        """
        batch = games if isinstance(games, Batch) else Batch.of(games)
        if self._tried_under != batch.rules:
            self._try_guide(batch.rules)
            warn_of_caveats(self, batch.rules)
        return self._search(batch, explore, uses_values=True)

    def act(self, batch: Batch) -> Array:
        return Search.act_with_opinion(self, batch)[0]

    def opinion(self, batch: Batch) -> Opinion:
        return Search.act_with_opinion(self, batch)[1]

    def act_with_opinion(self, batch: Batch) -> tuple[Array, Opinion]:
        actions, policies, values = self._search(batch, False, self._trusts_values)
        return actions, Opinion(policies, values)

    def prepare(self, rules: Rules) -> None:
        """Test the guide's values, anew each time, because it may have learned since."""
        self._try_guide(rules)
        fault = fault_of_values(self.inner, rules)
        self.caveats[:] = [each for each in self.caveats if not each.startswith(_MISLEADING)]
        self._note({_MISLEADING + fault} if fault else set())
        self._trusts_values = fault is None

    def _try_guide(self, rules: Rules) -> None:
        """A trial finds the guide's caveats before play, and takes loading out of a move's time."""
        self.inner.prepare(rules)
        games = Games(4, rules, seed=0)
        games.restart(random_opening=[0, 20, 30, 40])
        trial = _Job(2, explore=False, uses_values=True, caveats=set())
        self._search_group(Batch.of(games), trial, empty_result(len(games)))
        self._note(trial.caveats)
        self._tried_under = rules

    def _search(self, batch: Batch, explore: bool, uses_values: bool) -> SearchResult:
        job = _Job(self.simulations, explore, uses_values, caveats=set())
        result, size = empty_result(len(batch)), games_in_a_forest(self.simulations)
        for start in range(0, len(batch), size):
            games = slice(start, start + size)
            group = Batch(batch.rules, batch.states[games], batch.streams[games])
            self._search_group(group, job, rows_of(result, games))
        for caveat in self._note(job.caveats):
            warnings.warn(f"{self.name} {caveat}", UtttWarning, stacklevel=3)
        return result

    def _search_group(self, batch: Batch, job: _Job, result: SearchResult) -> None:
        forest = new_forest(batch.states, batch.streams, job.simulations)
        roots = new_roots(len(batch), job.simulations, job.explore)
        size = max(len(batch), _LEAVES_A_CALL)
        priors = self._consult(forest, slice(0, len(batch)), batch.rules, job)
        take_priors(forest, roots, priors, job.explore)
        while collect_leaves(forest, roots):
            count = int(forest.leaves.size[0])
            for start in range(0, count, size):
                self._consult(forest, slice(start, min(start + size, count)), batch.rules, job)
        write_improved_policies(forest.tree.nodes, roots, result)

    def _consult(self, forest: Forest, rows: slice, rules: Rules, job: _Job) -> Array:
        """Give some waiting leaves the guide's opinion, and return its probabilities."""
        stop_if_given_up()
        states, streams = forest.leaves.states[rows], forest.leaves.streams[rows]
        said = self.inner.opinion(Batch(rules, states.copy(), streams))
        probabilities, values = opinion_as_arrays(self.inner, len(states), said)
        if values is None or not job.uses_values:
            job.caveats.update([_NO_VALUES] if values is None else [])
            roll_out_each(states, streams, values := np.empty(len(states)))
        elif (largest := abs(values).max()) > 1:
            job.caveats.update([_OUT_OF_RANGE] if largest > 1 + _ROUNDING else [])
            values = values.clip(-1, 1)
        if not absorb(forest, rows.start, probabilities, values):
            raise malformed_opinion(self.inner)
        return probabilities

    def _note(self, caveats: set[str]) -> list[str]:
        """Add caveats, in place because wrappers share the list. Returns the new ones."""
        new = sorted(caveats.difference(self.caveats))
        self.caveats += new
        return new


def search_from_name(rest: str, observation: str) -> Search:
    usage = "search takes simulations and an agent, as in search:32:runs/first"
    parts = checks.matching("([0-9]{1,12}):(.+)", rest, usage)
    return Search(parts[2], int(parts[1]), observation)


def fault_of_values(guide: Agent, rules: Rules) -> str | None:
    """How the guide's values differ from the results of random rollouts, as a sentence's end.

    A policy that was trained against weak opponents expects to win whenever it is to move. A search
    needs values that hold for both sides, or a line's value follows from its length alone.
    """
    states, results = _positions_and_results(rules)
    if (values := values_of(guide, rules, states)) is None:
        return None
    values = values.clip(-1, 1)
    if abs(bias := (values - results).mean()) > _MOST_BIAS:
        return f"expect whichever side is to move to {'win' if bias > 0 else 'lose'}"
    if values.std() == 0 or np.corrcoef(values, results)[0, 1] < _LEAST_CORRELATION:
        return "say little about who is winning"
    return None


@functools.cache
def _positions_and_results(rules: Rules) -> tuple[Array, Array]:
    """Positions from all stages of random games, and the mover's mean result in random rollouts."""
    states = random_positions(rules, _GAMES)[::_ONE_IN]
    repeated = np.repeat(states, _ROLLOUTS, axis=0)
    results = np.empty(len(repeated))
    roll_out_each(repeated, new_streams(len(repeated), 1), results)
    return states, results.reshape(-1, _ROLLOUTS).mean(axis=1)
