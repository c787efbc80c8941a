"""One game, with every move checked."""

import functools
from collections.abc import Iterable
from typing import Any, SupportsIndex

import numpy as np

from uttt_env.arrays import Array
from uttt_env.drawing.board import draw_board
from uttt_env.drawing.picture import draw_svg
from uttt_env.engine import moves as engine
from uttt_env.engine import state as layout
from uttt_env.engine.batch import position_key
from uttt_env.engine.bits import MEMBERS
from uttt_env.engine.moves import perft
from uttt_env.errors import GameOverError, IllegalMoveError
from uttt_env.position import checked_states, format_position, parse_position
from uttt_env.rules import PLAYERS, RESULTS, Player, Result, Rules, get_rules, other
from uttt_env.spaces import Observation, observe_rows, pick
from uttt_env.support import checks
from uttt_env.support.checks import checked_action

_FIELDS = "rules", "_start", "_state", "_moves", "_forfeit", "_result", "_forced_moves"


class Game:
    """A game of Ultimate Tic-Tac-Toe. A move is an action: 9 * row + column, from 0 to 80.

    A refused move raises and leaves the game as it was.

    Args:
        rules: "standard", "super", "codingame" or a `Rules`.
        first: Who moves first, "X" or "O".

    >>> from uttt_env import Game
    >>> game = Game()
    >>> game.play(40)
    >>> game.to_move, game.forced_board, game.legal_moves()
    ('O', 4, [30, 31, 32, 39, 41, 48, 49, 50])
    >>> game.undo()
    40
    """

    __slots__ = (*_FIELDS, "__dict__", "__weakref__")  # slots, because searches copy games often
    _result: Result | None

    def __init__(self, rules: str | Rules = "standard", first: Player = "X") -> None:
        self.rules = get_rules(rules)
        self._start = self.rules.empty_state(first)
        self._state = self._start.copy()
        self._moves: list[int] = []
        self._forfeit: str | None = None
        self._cache_outlook()

    @classmethod
    def from_position(cls, text: str, rules: str | Rules = "standard") -> "Game":
        """A game that starts from a 93-digit position."""
        return cls.from_state(parse_position(text, get_rules(rules)), rules)

    @classmethod
    def from_state(cls, state: Array, rules: str | Rules) -> "Game":
        """A game that starts from a row which the engine made under `rules`."""
        game = cls(rules)
        (start,) = checked_states(np.atleast_1d(state)[None, : layout.WIDTH], game.rules)
        game._start, game._state = start.copy(), start.copy()
        game._cache_outlook()
        return game

    @property
    def state(self) -> Array:
        """A copy of the engine's row. Its layout is opaque: only `from_state` is promised it."""
        state = self._state.copy()
        state[layout.RESULT] = RESULTS.index(self._result)  # the engine knows no forfeits
        return state

    @property
    def moves(self) -> list[int]:
        """The moves played since the start position."""
        return self._moves.copy()

    @property
    def first(self) -> Player:
        """Who was to move in the start position."""
        return PLAYERS[int(self._start[layout.MOVER])]

    @property
    def to_move(self) -> Player:
        """Whose turn it is: "X" or "O"."""
        return PLAYERS[int(self._state[layout.MOVER])]

    @property
    def result(self) -> Result | None:
        """The winner, "draw", or None while the game goes on."""
        return self._result

    @property
    def forfeit_reason(self) -> str | None:
        """Why the game was forfeited, or None if it was not."""
        return self._forfeit

    @property
    def last_move(self) -> int | None:
        """The latest action, or None if none is known."""
        action = int(self._state[layout.LAST_MOVE])
        return None if action == layout.NO_MOVE else action

    @property
    def forced_board(self) -> int | None:
        """The board that the mover was sent to, 0 to 8, or None on a free move."""
        board = int(self._state[layout.FORCED])
        return None if board == layout.ANY_BOARD or self.result else board

    def playable_boards(self) -> list[int]:
        """The boards that may be played in now, from 0 to 8 in reading order."""
        boards = engine.playable_boards(self.state)
        return [int(board) for board in np.flatnonzero(MEMBERS[boards])]

    def legal_moves(self) -> list[int]:
        """The legal actions in ascending order; none once the game is over."""
        if self._result:
            return []
        if self._forced_moves:
            return [*self._forced_moves]
        actions = np.empty(layout.CELLS, np.uint8)
        count = engine.list_moves(self._state, actions)
        return sorted(actions[:count].tolist())

    def observe(self, kind: str = "planes") -> tuple[Observation, Array]:
        """What the side to move sees, (6, 9, 9) for "planes", and its legal actions, (81,) bool."""
        observations, masks = observe_rows(self.state[None], kind)
        return pick(observations, 0), masks[0]

    def check_move(self, move: SupportsIndex) -> int:
        """Return `move` as an int if it is legal; otherwise raise what `play` would."""
        action = checked_action(move)
        if self.result:
            raise GameOverError(f"move {action} comes after the end of the game")
        if engine.is_legal(self._state, action):
            return action
        board = int(layout.BOARD_OF[action])
        if board in self.playable_boards():
            reason = "the cell is taken"
        elif self.forced_board is None:
            reason = "its board is closed"
        else:
            reason = "it is outside the board in play"
        raise IllegalMoveError(
            f"move {action} is illegal: {reason}; the legal moves are {self.legal_moves()}"
        )

    def play(self, move: SupportsIndex) -> None:
        """Play `move` for the side to move, or raise `IllegalMoveError`."""
        action = checked_action(move)
        outlook = engine.ILLEGAL if self._result else engine.try_move(self._state, action)
        if outlook == engine.ILLEGAL:
            self.check_move(action)  # raises, with the reason
        self._result, self._forced_moves = _unpacked(outlook)
        self._moves.append(action)

    def undo(self) -> int:
        """Take back the last move, with any forfeit after it, and return that move."""
        if not self._moves:
            raise IllegalMoveError("there is no move to undo")
        move = self._moves.pop()
        self._state, self._forfeit = self._start.copy(), None
        engine.replay(self._state, np.array(self._moves, np.uint8))
        self._cache_outlook()
        return move

    def after(self, moves: Iterable[SupportsIndex]) -> "Game":
        """A copy in which `moves` have been played."""
        game = self.copy()
        for move in moves:
            game.play(move)
        return game

    def at(self, ply: int) -> "Game":
        """A copy of the game as it stood after its first `ply` moves."""
        ply = checks.integer("ply", ply, 0, len(self._moves))
        return self.from_state(self._start, self.rules).after(self._moves[:ply])

    def history(self) -> list["Game"]:
        """The game at its start and after each move."""
        games = [self.at(0)]
        for move in self._moves:
            games.append(games[-1].after([move]))
        return [*games[:-1], self.copy()]

    def forfeit(self, reason: str) -> None:
        """End the game as a loss for the side to move. The position does not change."""
        if self.result:
            raise GameOverError("a game that has ended cannot be forfeited")
        self._forfeit, self._result = reason, other(self.to_move)

    def copy(self) -> "Game":
        """An independent copy, with the moves so far."""
        game = object.__new__(type(self))
        game.rules, game._start, game._forfeit = self.rules, self._start, self._forfeit
        game._state, game._moves = self._state.copy(), self._moves.copy()
        game._result, game._forced_moves = self._result, self._forced_moves
        if self.__dict__:  # a subclass's attributes, or a user's
            game.__dict__ = self.__dict__.copy()
        return game

    __copy__ = copy

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _FIELDS} | self.__dict__

    def __setstate__(self, fields: dict[str, Any]) -> None:
        for name, value in fields.items():
            setattr(self, name, value)
        self._cache_outlook()  # the cached fields differ between releases

    def position_key(self) -> int:
        """A 64-bit hash of the position, whatever order of moves led to it."""
        return int(position_key(self.state))

    def position(self) -> str:
        """The 93-digit position."""
        return format_position(self._state)

    def perft(self, depth: int) -> int:
        """The number of sequences of `depth` legal moves from here."""
        if checks.integer("depth", depth, 0, layout.CELLS) == 0:
            return 1
        states = np.tile(self.state, (depth, 1))
        return perft(states, np.empty((depth, layout.CELLS), np.uint8), np.empty(depth, np.int64))

    def __str__(self) -> str:
        return draw_board(self._state)

    def __repr__(self) -> str:
        return f"<Game {self.rules}, {len(self._moves)} moves, {self.position()}>"

    def _repr_svg_(self) -> str:
        return draw_svg(self.state, self.playable_boards())

    def _cache_outlook(self) -> None:
        """Keep the result and the moves beside the row, because searches read them often."""
        result, self._forced_moves = _unpacked(engine.outlook(self._state))
        self._result = result if self._forfeit is None else other(self.to_move)


@functools.cache
def _unpacked(outlook: int) -> tuple[Result | None, tuple[int, ...]]:
    """The result, and the moves of the board in play, which are none on a free move."""
    result, board, cells = np.unravel_index(outlook, engine.OUTLOOKS)
    moves = layout.ACTION_AT[board, MEMBERS[cells] != 0].tolist() if cells else []
    return RESULTS[result], tuple(moves)
