"""Many games at once, with both sides played by the caller."""

import secrets
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from uttt_env.arrays import BOOLS, Array
from uttt_env.engine import batch
from uttt_env.engine.chance import LONGEST_OPENING, split_stream
from uttt_env.engine.observe import OBSERVATION_SIZE, PLANES, observe_movers
from uttt_env.engine.state import CELLS, MOVER, O_WINS, RESULT, UNDECIDED, WIDTH, X_WINS, new_states
from uttt_env.errors import IllegalMoveError, InvalidActionError, OptionError
from uttt_env.game import Game
from uttt_env.position import checked_states, naming_errors, parse_position
from uttt_env.rules import Rules, get_rules
from uttt_env.spaces import DICT_KEYS, Observation, observation_kind, observe_rows
from uttt_env.support import checks
from uttt_env.support.checks import checked_actions

MOST_GAMES = 4_000_000
Which = ArrayLike | slice  # an index, indices, a boolean mask or a slice
Opening: TypeAlias = int | tuple[int, int]


class Games:
    """Many games in which you play both sides, for self-play and for searches in batches.

    A refused call changes nothing.

    Args:
        count: How many games.
        rules: "standard", "super", "codingame" or a `Rules`.
        random_opening: How many random moves each game starts with, or a range (low, high).
        seed: Fixes the starters, the openings, and the randomness of agents that play these games.

    >>> from uttt_env import Games, sample_legal_actions
    >>> games = Games(256, seed=0)
    >>> observations, masks = games.observe()
    >>> rewards, ended = games.play(sample_legal_actions(masks, rng=0))
    >>> games.restart(ended)
    >>> observations.shape, masks.shape, rewards.shape
    ((256, 6, 9, 9), (256, 81), (256,))
    """

    def __init__(
        self,
        count: int,
        rules: str | Rules = "standard",
        random_opening: Opening = 0,
        seed: int | None = None,
    ) -> None:
        self.rules = get_rules(rules)
        self.random_opening = checked_opening(random_opening)
        seed = secrets.randbits(64) if seed is None else checks.integer("seed", seed, 0)
        # Two streams, so that copying games or asking an agent changes no later opening.
        streams = np.random.SeedSequence(seed).generate_state(2, np.uint64)[:, None]
        self._opening_stream, self._agent_stream = streams
        self._empty = self.rules.empty_state()
        self._states = new_states(checks.integer("count", count, 0, MOST_GAMES))
        self.restart()

    @classmethod
    def of(
        cls,
        positions: Iterable[Game | str],
        rules: str | Rules | None = None,
        seed: int | None = None,
    ) -> "Games":
        """From `Game` objects or 93-digit positions, by default under the first game's rules."""
        listed = [positions] if isinstance(positions, str) else list(positions)
        if rules is None:
            rules = next((each.rules for each in listed if isinstance(each, Game)), "standard")
        games = cls(len(listed), rules, seed=seed)
        games.restart(positions=listed)
        return games

    @classmethod
    def from_states(cls, states: Array, rules: str | Rules, seed: int | None = None) -> "Games":
        """From rows which the engine made under `rules`."""
        games = cls(0, rules, seed=seed)
        games._states = checked_states(states, games.rules).copy()
        return games

    @property
    def states(self) -> Array:
        """A copy of the engine's rows, whose layout is opaque."""
        return self._states.copy()

    @property
    def to_move(self) -> Array:
        """0 where X is to move and 1 where O is."""
        return self._states[:, MOVER].astype(np.int8)

    @property
    def ended(self) -> Array:
        """Which games are over: (n,) bool."""
        return np.asarray(self._states[:, RESULT] != UNDECIDED)

    @property
    def results(self) -> Array:
        """+1 where X has won, -1 where O has, and 0 for a draw or a game that goes on."""
        codes = self._states[:, RESULT]
        return np.asarray((codes == X_WINS).astype(np.int8) - (codes == O_WINS))

    def position_keys(self) -> Array:
        """Each game's `Game.position_key`, as uint64."""
        keys = np.empty(len(self), np.uint64)
        batch.position_keys(self._states, keys)
        return keys

    def game(self, index: int) -> Game:
        """One position as a `Game` of its own, without the moves that led to it."""
        index = checks.integer("index", index, -len(self), len(self) - 1)
        return Game.from_state(self._states[index], self.rules)

    def observe(
        self, kind: str = "planes", out: tuple[Observation, Any] | Observation | None = None
    ) -> tuple[Observation, Array]:
        """Observations from each mover's side, and masks (n, 81), which are empty once it is over.

        `out` is a pair of contiguous arrays or CPU tensors to fill, of any number type, or one
        for the observations alone.
        """
        if out is None:
            return observe_rows(self._states, kind)
        if not isinstance(out, tuple | list):
            out = out, np.empty((len(self), CELLS), np.bool_)
        if len(out) != 2:
            raise OptionError(f"out is one array or the pair (observations, masks), not {len(out)}")
        self._observe_into(observation_kind(kind), *out)
        return tuple(out)

    def play(self, actions: ArrayLike) -> tuple[Array, Array]:
        """Play `actions`. Returns the rewards of those who moved, and which ended. All are (n,)."""
        count = len(self._states)
        checked = checked_actions(actions, count)
        rewards, ended = np.empty(count, np.float32), np.empty(count, BOOLS)
        refused = batch.play_all(self._states, checked, rewards, ended)
        if refused != batch.ALL_ACCEPTED:
            refuse_move(self.game(refused), checked[refused], f"actions[{refused}]: ")
        return rewards, ended

    def restart(
        self,
        which: Which = slice(None),
        positions: Iterable[Game | str] | None = None,
        random_opening: ArrayLike | None = None,
    ) -> None:
        """Begin those games anew, from one of `positions` each or else with a random opening.

        `random_opening` replaces the usual one: a length, a tuple (low, high), or a list or an
        array with a length for each game restarted.
        """
        if positions is not None:
            games = self._indices(which)
            self._states[games] = self._rows_of(positions, len(games))
            return
        scratch = np.empty(WIDTH + LONGEST_OPENING, np.int16)
        dealer = self._empty, self.rules.starter == "random", self._opening_stream, scratch
        if random_opening is None and self._is_mask(which):
            low, high = opening_range(self.random_opening)
            batch.deal_where(self._states, which, low, high, *dealer)
            return
        games = self._indices(which)
        given = self.random_opening if random_opening is None else random_opening
        shortest, longest = np.empty((2, len(games)), np.int64)
        if isinstance(given, tuple) and len(given) == 2:
            shortest[:], longest[:] = opening_range(checked_opening(given))
        else:
            shortest[:] = longest[:] = _checked_lengths(given, len(games))
        batch.deal_some(self._states, games, shortest, longest, *dealer)

    def draw_streams(self) -> Array:
        """Fresh random state for each game, (n, 1) uint64, as a `Batch` takes it."""
        streams = np.empty((len(self), 1), np.uint64)
        split_stream(self._agent_stream, streams)
        return streams

    def copy(self) -> "Games":
        """A copy of all the games, with a random state of its own."""
        return self[:]

    __copy__ = copy

    def __setstate__(self, fields: dict[str, Any]) -> None:
        renamed = {"_dealing": "_opening_stream", "_luck": "_agent_stream"}  # since release 0.4
        vars(self).update({renamed.get(name, name): value for name, value in fields.items()})

    def __len__(self) -> int:
        return len(self._states)

    def __iter__(self) -> Iterator[Game]:
        return map(self.game, range(len(self)))

    def __getitem__(self, which: Which) -> "Games":
        """A copy of those games, with a random state of its own. An index may repeat."""
        chosen = object.__new__(type(self))
        vars(chosen).update(vars(self), _states=self._states[self._indices(which)])
        streams = np.empty((2, 1), np.uint64)
        split_stream(self._agent_stream, streams)
        chosen._opening_stream, chosen._agent_stream = streams
        return chosen

    def __setitem__(self, which: Which, games: "Games") -> None:
        indices = self._indices(which)
        if not isinstance(games, Games) or (len(games), games.rules) != (len(indices), self.rules):
            raise OptionError(
                f"expected {len(indices)} Games under {self.rules} rules, not {games!r}"
            )
        self._states[indices] = games._states

    def __repr__(self) -> str:
        return f"<{len(self)} Games under {self.rules} rules, {self.ended.sum()} ended>"

    def _is_mask(self, which: Which) -> TypeGuard[Array]:
        shape = (len(self._states),)
        return type(which) is np.ndarray and which.dtype == BOOLS and which.shape == shape

    def _indices(self, which: Which) -> Array:
        count = len(self._states)
        if isinstance(which, slice):
            return np.arange(count)[which].copy()
        given = np.asarray(which)
        if self._is_mask(given):
            return given.nonzero()[0]
        if given.ndim > 1 or (given.size and given.dtype.kind not in "iu"):
            raise OptionError(
                f"choose games by indices or by {count} bools, not by {given.dtype} {given.shape}"
            )
        outside = given[(given < -count) | (given >= count)]
        if outside.size:
            raise OptionError(f"there is no game {outside[0]} among {count}")
        return np.atleast_1d(given).astype(np.int64)

    def _rows_of(self, positions: Iterable[Game | str], count: int) -> Array:
        listed = [positions] * count if isinstance(positions, Game | str) else list(positions)
        if len(listed) != count:
            raise OptionError(f"got {len(listed)} positions for {count} games")
        rows = new_states(count)
        for index, each in enumerate(listed):
            with naming_errors(f"positions[{index}]"):
                rows[index] = (
                    each.state if isinstance(each, Game) else parse_position(each, self.rules)
                )
        return checked_states(rows, self.rules)

    def _observe_into(self, kind: str, observations: Observation, masks: Any) -> None:
        count = len(self._states)
        mask_buffers = [_buffer(masks, (count, CELLS))]
        if kind in DICT_KEYS:
            if not isinstance(observations, dict) or observations.keys() != set(DICT_KEYS[kind]):
                raise OptionError(f"out needs a dict with the keys {' and '.join(DICT_KEYS[kind])}")
            observations, inner_masks = (observations[key] for key in DICT_KEYS[kind])
            mask_buffers.append(_buffer(inner_masks, (count, CELLS)))
        shape = (OBSERVATION_SIZE,) if kind == "flat" else PLANES
        planes = _buffer(observations, (count, *shape)).reshape(count, *PLANES)
        features, flags = _as_bytes(planes), _as_bytes(mask_buffers[0])
        observe_movers(self._states, features, flags)
        for buffer, written in (planes, features), *((each, flags) for each in mask_buffers):
            if not np.may_share_memory(buffer, written):
                buffer[:] = written


def refuse_move(game: Game, action: int, place: str) -> NoReturn:
    """Raise what `game.play(action)` would, with `place` in front."""
    try:
        game.check_move(int(action))
    except (IllegalMoveError, InvalidActionError) as error:
        raise type(error)(f"{place}{error}") from None
    raise AssertionError("a kernel refused a move that Game accepts")


def _checked_lengths(lengths: ArrayLike, count: int) -> Array:
    array = np.asarray(lengths)
    whole = array.dtype.kind in "iu" or not array.size
    if (
        not whole
        or array.shape not in ((), (count,))
        or ((array < 0) | (array > LONGEST_OPENING)).any()
    ):
        raise OptionError(
            f"random_opening must be 1 or {count} integers from 0 to {LONGEST_OPENING}"
        )
    return array


def _buffer(given: Any, shape: tuple[int, ...]) -> Array:
    array = np.asarray(given)
    usable = array.flags.c_contiguous and array.flags.writeable and array.dtype.kind in "biuf"
    if isinstance(given, list | tuple) or array.shape != shape or not usable:
        raise OptionError(f"out needs a writable, contiguous array of numbers of shape {shape}")
    return array


def _as_bytes(buffer: Array) -> Array:
    """The buffer itself where the kernel can write into it, or else scratch space of its shape."""
    return buffer.view(np.int8) if buffer.itemsize == 1 else np.empty(buffer.shape, np.int8)


def checked_opening(opening: object) -> Opening:
    """A range may be a list too, which is how JSON and YAML give it."""
    if not isinstance(opening, tuple | list) or len(opening) != 2:
        return checks.integer("random_opening", opening, 0, LONGEST_OPENING)
    low, high = (checks.integer("random_opening", end, 0, LONGEST_OPENING) for end in opening)
    if low > high:
        raise OptionError(f"random_opening is (low, high), so ({low}, {high}) is backwards")
    return low, high


def opening_range(opening: Opening) -> tuple[int, int]:
    return opening if isinstance(opening, tuple) else (opening, opening)
