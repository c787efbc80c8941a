"""The kinds of mistake, which the exam and the analysis of games both count."""

from uttt_env.arrays import Array
from uttt_env.engine.jit import kernel
from uttt_env.engine.moves import is_legal, play
from uttt_env.engine.state import CELLS, MOVER, copy_state, outcome
from uttt_env.game import Game

THEMES = (
    "missed a win in one",
    "allowed a win in one",
    "missed a deeper win",
    "let a draw go",
    "gave away a free move",
)
OUTCOMES = {1: "win", 0: "draw", -1: "loss"}
SIGNS = {1: "W", 0: "=", -1: "L"}


def themes_of(game: Game, move: int, best: float, got: float) -> list[str]:
    """What kinds of mistake it was to play `move`, worth `got`, where `best` was to be had.

    A theme about wins and draws needs those values exact; pass NaN for estimates.
    """
    after = game.after([move])
    had_win_in_one = _can_win_at_once(game.state, game.state)
    applies = (
        had_win_in_one,
        _can_win_at_once(after.state, after.state),
        best == 1 and not had_win_in_one,
        best == 0 and got == -1,
        not after.result and after.forced_board is None,
    )
    return [theme for theme, does in zip(THEMES, applies, strict=True) if does]


def describe_loss(best: float, got: float) -> str:
    return f"threw away a {OUTCOMES[round(best)]} for a {OUTCOMES[round(got)]}"


@kernel
def _can_win_at_once(state: Array, scratch: Array) -> bool:
    """Tries every move, because `winning_move` misses wins by a filled board or a tiebreak."""
    for action in range(CELLS):
        if is_legal(state, action):
            copy_state(state, scratch)
            play(scratch, action)
            if outcome(scratch, state[MOVER]) == 1:
                return True
    return False
