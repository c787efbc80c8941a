"""Moves as text: typed pairs, and cells that are numbered by row or by board."""

from uttt_env.engine.state import ACTION_AT
from uttt_env.errors import IllegalMoveError, NotationError
from uttt_env.game import Game
from uttt_env.move_text.entries import read_entries
from uttt_env.move_text.words import NOTATIONS, Notation
from uttt_env.support import checks


class TypedEntry:
    """Turns `row col` pairs into moves. On a free move the first pair picks the board."""

    def __init__(self) -> None:
        self.picked_board: int | None = None

    def board_in_play(self, game: Game) -> int | None:
        return self.picked_board if game.forced_board is None else game.forced_board

    def enter(self, game: Game, row: int, column: int) -> int | None:
        """The action that this pair completes, if any. A refused pair only raises."""
        index = 3 * checks.integer("row", row, 1, 3) + checks.integer("column", column, 1, 3) - 4
        board = self.board_in_play(game)
        if board is None:
            if index not in game.playable_boards():
                raise IllegalMoveError(f"board {index + 1} ({row} {column}) is closed")
            self.picked_board = index
            return None
        action = int(ACTION_AT[board, index])
        if action not in game.legal_moves():
            raise IllegalMoveError(f"cell {row} {column} of board {board + 1} is taken")
        self.picked_board = None
        return action


def read_moves(text: str, game: Game, notation: str = "typed") -> tuple[Game, list[str]]:
    """A copy of `game` after the moves in `text`, and notes on what was skipped."""
    notation = checks.choice("notation", notation, NOTATIONS)
    game, typed = game.copy(), TypedEntry()
    entries, notes = read_entries(text, notation)
    for count, (where, numbers, player) in enumerate(entries, 1):
        place = f"{where}, entry {count} ({' '.join(map(str, numbers))})"
        if game.result:
            raise NotationError(f"{place}: the game had already ended")
        if player not in (None, game.to_move):
            advice = "" if game.moves else f"; pass --first {player}"
            raise NotationError(
                f"{place}: it names {player}, but {game.to_move} is to move{advice}"
            )
        try:
            if notation != "typed":
                game.play(_action(numbers, notation))
            elif (action := typed.enter(game, *numbers)) is not None:
                game.play(action)
        except IllegalMoveError as error:
            if notation != "typed":
                raise NotationError(f"{place}: {error}") from error
            notes.append(f"{place} skipped: {error}")
    if typed.picked_board is not None:
        raise NotationError(f"{entries[-1].place}: the last move has a board but no cell")
    return game, notes


def _action(numbers: tuple[int, ...], notation: Notation) -> int:
    index = numbers[0] if len(numbers) == 1 else 9 * numbers[0] + numbers[1]
    return int(ACTION_AT.flat[index]) if notation in ("board-cell", "board-major") else index
