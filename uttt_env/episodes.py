"""A batch of episodes around the compiled step. Each environment is a thin adapter over this."""

import contextlib
import math
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np
from gymnasium.error import ResetNeeded

from uttt_env.arrays import BOOLS, BYTES, Array
from uttt_env.engine import step
from uttt_env.engine.baselines import NOT_A_BASELINE
from uttt_env.engine.batch import ALL_ACCEPTED
from uttt_env.engine.observe import PLANES
from uttt_env.engine.state import CELLS, DRAW, MOVER, RESULT, UNDECIDED, WIDTH
from uttt_env.errors import GameOverError, OptionError
from uttt_env.game import Game
from uttt_env.games import MOST_GAMES, refuse_move
from uttt_env.options import Opponents, Options, make_opponents
from uttt_env.players.agent import Agent, ask, illegal_answer
from uttt_env.position import naming_errors, parse_start
from uttt_env.render.renderer import Renderer
from uttt_env.rules import PLAYERS, RESULTS, Player
from uttt_env.spaces import Observation, present
from uttt_env.support import checks
from uttt_env.support.checks import checked_actions
from uttt_env.support.threads import in_parts

_GAMES_WORTH_A_THREAD = 2048
_ONLY_GAME = np.zeros(1, np.int64)
_NO_UNDO = contextlib.nullcontext()

Seeds: TypeAlias = int | Sequence[int | None] | Array | None


class TimeStep(NamedTuple):
    """What the agent sees of each game, in arrays that nothing else holds."""

    planes: Array  # (n, 6, 9, 9) int8
    masks: Array  # (n, 81) int8
    rewards: Array  # (n,) float64
    ended: Array  # (n,) bool
    illegal: Array  # (n,) bool: whether the agent's last action was

    @classmethod
    def empty(cls, count: int) -> "TimeStep":
        planes, masks = np.empty((count, *PLANES), BYTES), np.empty((count, CELLS), BYTES)
        return cls(planes, masks, np.empty(count), np.empty(count, BOOLS), np.empty(count, BOOLS))


class Episodes:
    """`count` games against the opponents. A call that raises leaves every game as it was."""

    _substituted: list[Agent] | None = None  # the usual opponents, while a substitute plays
    _lent_steps: float | None = None  # the steps left before a lent substitute leaves

    def __init__(self, count: int, options: Options, threads: int = 1) -> None:
        self.count = checks.integer("num_envs", count, 1, MOST_GAMES)
        self.threads = checks.integer("threads", threads, 1, 1024)
        self.renderer = Renderer(options.render_mode)
        self._rows = np.zeros((self.count, step.EPISODE_WIDTH), np.int16)
        self._rows[:, RESULT] = DRAW  # so that a step before the first reset is refused
        self._streams = _consecutive(secrets.randbits(64), self.count)
        self._starts: dict[int, Array] = {}  # of the games that began from a position
        self._begun = False
        self._can_undo = False  # true within all_or_nothing
        self._configure(options)

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        self._configure(self.options)  # the derived fields differ between releases

    def set_opponent(self, opponent: Opponents) -> None:
        old = self.options
        agents = make_opponents(opponent, old.rules, old.observation, old.random_opening)
        for agent in self._asked_opponents:
            if not any(agent is staying for staying in agents):
                agent.release(self._rows[:, :WIDTH])
        self._rows[:, step.OPPONENT] %= len(agents)
        self._configure(replace(old, opponents=agents))
        self._substituted = self._lent_steps = None

    def substitute_opponent(self, opponent: Opponents | None) -> None:
        own = self._substituted or self.options.opponents
        self.set_opponent(own if opponent is None else opponent)
        self._substituted = None if opponent is None else own

    def lend_opponent(self, opponent: Opponents) -> None:
        """A substitute that also leaves by itself, once a game is reset before its end."""
        self.substitute_opponent(opponent)
        self._lent_steps = math.inf

    def limit_loan(self, steps: float) -> bool:
        """Let it play at most `steps` from now on. Returns whether it is still there."""
        if self._lent_steps is not None:
            self._lent_steps = steps
        return self._lent_steps is not None

    def reset(
        self, games: Array, seeds: Seeds = None, options: Mapping[str, Any] | None = None
    ) -> TimeStep:
        """Begin those games anew. The result covers them alone."""
        starts = self._parse_starts(games, options or {})
        if not self._begun and len(games) < self.count:
            raise ResetNeeded("the first reset has to include every game")
        if self._lent_steps is not None and not self._rows[games, RESULT].all():
            self.substitute_opponent(None)
        with self.all_or_nothing(always=bool(starts)):
            self._seed(games, seeds)
            self.release(games)
            step.begin_some(self._rows, self._streams, self._setup, _without(games, starts))
            if starts:
                placed, rows = np.array([*starts]), np.stack([*starts.values()])
                step.begin_some_at(self._rows, self._streams, self._setup, placed, rows)
            self._forget(games)
            self._starts |= starts
            self._ask_opponents()
            if starts and self._rows[placed, RESULT].any():
                raise OptionError(
                    "the opponent is to move in that position and ends the game, "
                    "so the agent has no turn; give the agent the other seat"
                )
        self._begun = True
        return self.timestep(games)

    def reset_each(self, seeds: Seeds, options: Sequence[Mapping[str, Any]]) -> TimeStep:
        """Begin every game anew, each with options of its own."""
        if not any(options):
            return self.reset(np.arange(self.count), seeds)
        with self.all_or_nothing(always=True):
            self._begun = True
            for game, own in enumerate(options):
                self.reset(np.array([game]), seeds, own)
        return self.timestep()

    def restart_ended(self, timestep: TimeStep) -> tuple[Array, Observation]:
        """Put new games in place of the ended ones, in `timestep` too.

        Returns their indices and their last observations.
        """
        games = np.flatnonzero(timestep.ended)
        last = present(self.options.observation, timestep.planes[games], timestep.masks[games])
        timestep.planes[games], timestep.masks[games], *_ = self.reset(games)
        return games, last

    def step(self, actions: Any, restart: bool = False) -> TimeStep:
        """With `restart`, a game that has ended ignores its action and begins anew."""
        checked = checked_actions(actions, self.count)
        if not self._begun:
            self._refuse(0, checked[0])
        if self._lent_steps == 0:
            self.substitute_opponent(None)
        elif self._lent_steps:
            self._lent_steps -= 1
        timestep = TimeStep.empty(self.count)
        if self._is_plain():
            self._step_each(checked, restart, timestep)
            return timestep
        keeps_track = self._starts or self.renderer.mode
        restarting = np.flatnonzero(self._rows[:, RESULT]) if keeps_track else None
        with self.all_or_nothing():
            self._step_each(checked, restart, timestep)
            if restarting is not None:
                self._forget(restarting)
            if self._asked_opponents:
                self._ask_opponents()
                step.write_timesteps(self._rows, *timestep)
                self.release(np.flatnonzero(timestep.ended))
        if self.renderer.mode:
            self._count_results(np.flatnonzero(timestep.ended).tolist())
        return timestep

    def reset_one(self, seed: int | None, options: Mapping[str, Any] | None) -> tuple[Array, Array]:
        """`reset` for a batch of one, without the cost of a batch: planes and mask."""
        if seed is not None or options or not self._is_plain():
            timestep = self.reset(_ONLY_GAME, seed, options)
            return timestep.planes[0], timestep.masks[0]
        planes, mask = np.empty(PLANES, BYTES), np.empty(CELLS, BYTES)
        step.begin_one(self._rows, self._streams, self._setup, planes, mask)
        self._begun = True
        return planes, mask

    def step_one(self, action: int) -> tuple[Array, Array, int | None]:
        """`step` for a batch of one: planes, mask, and the reward if the episode has ended."""
        if self._asked_opponents:
            timestep = self.step([action])
            reward = int(timestep.rewards[0]) if timestep.ended[0] else None
            return timestep.planes[0], timestep.masks[0], reward
        planes, mask = np.empty(PLANES, BYTES), np.empty(CELLS, BYTES)
        status = step.step_one(self._rows, self._streams, self._setup, action, planes, mask)
        if status == step.GOES_ON:
            return planes, mask, None
        if status == step.REFUSED:
            self._refuse(0, action)
        if self.renderer.mode:
            self._count_results([0])
        return planes, mask, status

    def timestep(self, games: Array | slice = slice(None)) -> TimeStep:
        rows = self._rows[games]
        timestep = TimeStep.empty(len(rows))
        step.write_timesteps(rows, *timestep)
        return timestep

    def moved_illegally(self) -> bool:
        """Whether the agent's last action in the first game was illegal."""
        return bool(self._rows[0, step.WAS_ILLEGAL])

    def seat(self, index: int) -> Player:
        return PLAYERS[int(self._row(index)[step.SEAT])]

    def game(self, index: int) -> Game:
        row, rules = self._row(index), self.options.rules
        start = self._starts.get(index, rules.empty_state(PLAYERS[row[step.FIRST]]))
        game = Game.from_state(start, rules).after(row[step.MOVES :][: row[step.LENGTH]])
        if row[step.WAS_ILLEGAL] and not self.replaces_illegal_moves:
            game.forfeit("illegal move")
        return game

    def render(self, index: int) -> Any:
        return self.renderer.render(self.game(index), index)

    def release(self, games: Array | slice = slice(None)) -> None:
        for agent in self._asked_opponents:
            agent.release(self._rows[games, :WIDTH])

    def _is_plain(self) -> bool:
        """Whether the kernels do all the work, with nobody to ask and nothing to keep track of."""
        return not (
            self._asked_opponents or self._substituted or self._starts or self.renderer.mode
        )

    def _step_each(self, actions: Array, restart: bool, timestep: TimeStep) -> None:
        if self.threads == 1:
            refused = step.step_each(
                self._rows, self._streams, self._setup, actions, restart, *timestep
            )
        else:
            refused = self._step_in_parts(actions, restart, timestep)
        if refused != ALL_ACCEPTED:
            self._refuse(refused, actions[refused])

    def _step_in_parts(self, actions: Array, restart: bool, timestep: TimeStep) -> int:
        rows, streams, setup = self._rows, self._streams, self._setup

        def step_part(part: slice) -> None:
            outputs = (each[part] for each in timestep)
            step.step_each(rows[part], streams[part], setup, actions[part], restart, *outputs)

        refused = step.first_refused(rows, setup, actions, restart)  # before any part has moved
        if refused == ALL_ACCEPTED:
            in_parts(step_part, self.count, min(self.threads, self.count // _GAMES_WORTH_A_THREAD))
        return refused

    def _configure(self, options: Options) -> None:
        self.options, self._setup = options, options.setup()
        self.replaces_illegal_moves = options.illegal_move == "random"
        # Baselines play inside the step; the others are asked from Python.
        # An agent that is listed twice is drawn twice as often, but still asked once a batch.
        numbers: dict[int, list[int]] = {}
        for number in np.flatnonzero(self._setup[step.CODES :] == NOT_A_BASELINE).tolist():
            numbers.setdefault(id(options.opponents[number]), []).append(number)
        self._asked_numbers = list(numbers.values())
        self._asked_opponents = [options.opponents[same[0]] for same in self._asked_numbers]

    def _row(self, index: int) -> Array:
        if not self._begun:
            raise ResetNeeded("there is no game yet: call reset first")
        return np.asarray(self._rows[index])

    def _seed(self, games: Array, seeds: Seeds) -> None:
        if isinstance(seeds, Sequence) or (isinstance(seeds, np.ndarray) and seeds.ndim):
            if len(seeds) != self.count:
                raise OptionError(f"got {len(seeds)} seeds for {self.count} games")
            seeded = [game for game in games.tolist() if seeds[game] is not None]
            values = [checks.integer("seed", seeds[game], 0) % 2**64 for game in seeded]
            self._streams[seeded, 0] = np.array(values, np.uint64)
        elif seeds is not None:
            self._streams[games] = _consecutive(checks.integer("seed", seeds, 0), self.count)[games]

    def _parse_starts(self, games: Array, options: Mapping[str, Any]) -> dict[int, Array]:
        """The rows that the options of a `reset` ask some of `games` to start from."""
        for key in options:
            checks.choice("reset option", key, ["position"])
        given, rules = options.get("position"), self.options.rules
        if given is None:
            return {}
        if not isinstance(given, list | tuple | np.ndarray):
            return dict.fromkeys(games.tolist(), parse_start(given, rules))
        if len(given) != self.count:
            raise OptionError(f"got {len(given)} positions for {self.count} games")
        starts = {}
        for game in games.tolist():
            if given[game] is not None:
                with naming_errors(f"position[{game}]"):
                    starts[game] = parse_start(given[game], rules)
        return starts

    def _forget(self, games: Array) -> None:
        """Drop what is known of those games' last episodes."""
        if self.renderer.mode:
            self.renderer.start_anew(games)
        if self._starts:
            for game in games.tolist():
                self._starts.pop(game, None)

    def _ask_opponents(self) -> None:
        """Get the replies that the compiled step left open, in one call to each opponent."""
        if not self._asked_opponents:
            return
        rows, rules = self._rows, self.options.rules
        waiting = (rows[:, MOVER] != rows[:, step.SEAT]) & (rows[:, RESULT] == UNDECIDED)
        for agent, numbers in zip(self._asked_opponents, self._asked_numbers, strict=True):
            games = np.flatnonzero(waiting & (rows[:, step.OPPONENT, None] == numbers).any(axis=1))
            if len(games):
                streams = self._streams[games]
                actions = ask(agent, rules, rows[games, :WIDTH], streams)
                self._streams[games] = streams
                bad = step.answer_some(rows, games, actions)
                if bad != ALL_ACCEPTED:
                    position = Game.from_state(rows[games[bad]], rules)
                    raise illegal_answer(agent, actions[bad], position)

    def all_or_nothing(self, always: bool = False) -> contextlib.AbstractContextManager[None]:
        """Undo the block if it raises.

        Baselines cannot fail, which saves them the copy. A block within another needs none either.
        """
        needed = not self._can_undo and (always or self._asked_opponents)
        return self._undoing() if needed else _NO_UNDO

    @contextlib.contextmanager
    def _undoing(self) -> Iterator[None]:
        before = self._rows.copy(), self._streams.copy(), self._starts.copy(), self._begun
        self._can_undo = True
        try:
            yield
        except BaseException:
            self._rows, self._streams, self._starts, self._begun = before
            raise
        finally:
            self._can_undo = False

    def _count_results(self, games: list[int]) -> None:
        for game in games:
            self.renderer.count(RESULTS[self._rows[game, RESULT]], game)

    def _refuse(self, index: int, action: int) -> NoReturn:
        game = self.game(index)
        place = f"actions[{index}]: " if self.count > 1 else ""
        if game.result:
            raise GameOverError(f"{place}the game is over; call reset before the next step")
        refuse_move(game, action, place)


def _without(games: Array, excluded: Mapping[int, object]) -> Array:
    return np.setdiff1d(games, [*excluded]) if excluded else games


def _consecutive(seed: int, count: int) -> Array:
    """The streams of the seeds `seed`, `seed + 1` and so on."""
    return np.arange(count, dtype=np.uint64)[:, None] + np.uint64(seed % 2**64)
