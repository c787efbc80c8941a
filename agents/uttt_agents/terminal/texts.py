"""Sentences that both fronts show."""

from uttt_agents.terminal.session import Session
from uttt_env.rules import Player, Rules
from uttt_env.support.printing import printable

_STARTERS = {"X": "X starts.", "random": "A coin decides who starts."}
_FULL_BOARDS = {
    "drawn": "A full board with no line is drawn (D) and counts for nobody.",
    "filler": "A full board with no line goes to whoever filled it, and counts in lines.",
}
_TIEBREAKS = {
    "draw": "the game is a draw",
    "last-mover": "whoever moved last wins",
    "most-boards": "whoever holds more boards wins, and equal numbers draw",
}


def rules_page(rules: Rules) -> list[str]:
    """A title and paragraphs."""
    return [
        f"Rules: {rules}",
        f"Nine small boards make one large one. {_STARTERS[rules.starter]} Any first move will do.",
        "The cell that you take sends the other player to the board in the same place: "
        "take a top right cell, and they must play in the top right board.",
        f"Three in a row wins a board. {_FULL_BOARDS[rules.full_board]}",
        "A won or full board is closed. A player who is sent there may play in any open board.",
        "Three boards in a row win the game. If all nine close with no such line, "
        f"{_TIEBREAKS[rules.tiebreak]}.",
        "Type a move as a row and a column, each from 1 to 3. "
        "On a free move, one pair picks the board and a second the cell.",
    ]


def announce_starter(session: Session) -> str:
    game = session.game
    drawn = ", by the toss of a coin" if game.rules.starter == "random" else ""
    return f"{describe_player(session, game.first)} starts{drawn}."


def describe_player(session: Session, player: Player) -> str:
    return f"{player} ({printable(session.record.players[player][:100])})"


def describe_clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}:{rest:02}"
