"""A session of play, with its clocks and score, and the sentences that both fronts show of it."""

import itertools
import os
import secrets
import threading
import time
from pathlib import Path

from uttt_agents.champion.agents import Champion
from uttt_agents.evaluation.matches.match import rules_for
from uttt_env.engine.chance import below, new_streams
from uttt_env.errors import FileError, ForfeitError, OptionError
from uttt_env.game import Game
from uttt_env.players.agent import Agent, prepare, warn_of_caveats
from uttt_env.players.baselines import BASELINES
from uttt_env.players.make_agent import make_agent
from uttt_env.players.names import AgentName
from uttt_env.record import HUMAN, Record
from uttt_env.rules import PLAYERS, Player, Rules, other
from uttt_env.support import checks
from uttt_env.support.printing import for_the_shell, printable

_HINT_EXPANSIONS = 50_000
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


class Session:
    """With a `save_path`, every change is saved at once.

    Attributes:
        save_problem: Why the last automatic save failed, if it did. Play goes on regardless.
    """

    def __init__(
        self, record: Record, agents: dict[Player, Agent], save_path: Path | None = None
    ) -> None:
        self.record, self.agents, self.save_path = record, agents, save_path
        self.save_problem: str | None = None
        for agent in agents.values():
            prepare(agent, record.game.rules)
            warn_of_caveats(agent, record.game.rules)
        self._turn_began = time.monotonic()
        self._thinking = threading.Lock()

    @classmethod
    def begin(
        cls,
        opponent: str = "cpu",
        rules: str | Rules | None = None,
        seat: str = "X",
        seed: int | None = None,
        save_path: Path | None = None,
    ) -> "Session":
        opposite = other(checks.choice("seat", seat, PLAYERS))
        seed = secrets.randbits(32) if seed is None else checks.integer("seed", seed, 0)
        agents = {} if opponent == HUMAN else {opposite: make_agent(opponent)}
        record = Record(_new_game(rules_for(list(agents.values()), rules), seed, 0), seed=seed)
        record.players[opposite] = opponent
        return cls(record, agents, save_path)

    @classmethod
    def resume(
        cls,
        path: Path,
        opponent: str | None = None,
        seat: str | None = None,
        save_path: Path | None = None,
    ) -> "Session":
        """Go on with a saved game. A model or a command plays only if `opponent` names it again."""
        record = Record.load(path)
        players = record.players
        if seat is None:
            seat = "O" if players["O"] == HUMAN and players["X"] != HUMAN else "X"
        own = checks.choice("seat", seat, PLAYERS)
        if opponent is None:
            opponent = players[other(own)]
            if not _is_built_in(opponent):
                raise FileError(
                    f"{path}: a saved game never loads a model or runs code, so name it again "
                    f"with --opponent {for_the_shell(opponent[:200])}"
                )
        agents = {} if opponent == HUMAN else {other(own): make_agent(opponent)}
        if len(record.game.moves) > 1 and not record.game.result:
            _check_can_join(agents)
        players.update({own: HUMAN, other(own): opponent})
        return cls(record, agents, save_path or path)

    @property
    def game(self) -> Game:
        return self.record.game

    @property
    def agent_to_move(self) -> bool:
        return not self.game.result and self.game.to_move in self.agents

    def seconds(self, player: Player) -> float:
        running = player == self.game.to_move and not self.game.result
        return self.record.clocks[player] + (time.monotonic() - self._turn_began) * running

    def play(self, move: int) -> None:
        self.accept(self.game.after([move]))

    def agent_turn(self, game: Game) -> Game:
        """`game` after its agent has moved or forfeited. It changes nothing: call it anywhere."""
        with self._thinking:
            seed = self.record.seed + sum(self.record.score.values())
            try:
                return game.after([self.agents[game.to_move].choose(game, seed)])
            except ForfeitError as error:
                lost = game.copy()
                lost.forfeit(str(error))
                return lost

    def accept(self, game: Game) -> None:
        """Make `game` the current one, as after `agent_turn`: clock, score and save follow."""
        self._stop_clock()
        self.record.game = game
        if game.result:
            self.record.score[game.result] += 1
        self.autosave()

    def hint(self, game: Game) -> int:
        return Champion(_HINT_EXPANSIONS).choose(game)

    def undo(self) -> None:
        """Take back a person's last move, and any reply to it."""
        earlier = [g for g in self.game.history()[:-1] if g.to_move not in self.agents]
        if not earlier:
            raise OptionError("there is no move to undo")
        _check_can_join(self.agents)
        if self.game.result and self.record.score[self.game.result]:
            self.record.score[self.game.result] -= 1
        self.accept(earlier[-1])

    def restart(self) -> None:
        """Begin a new game. The score stays."""
        self.close()
        record = self.record
        record.game = _new_game(self.game.rules, record.seed, sum(record.score.values()))
        record.clocks = dict.fromkeys(PLAYERS, 0.0)
        self._turn_began = time.monotonic()
        self.autosave()

    def save(self, path: Path | None = None) -> Path:
        """Save now, and from now on: to a new `path`, the one in use, or else a free name."""
        if path is not None and path != self.save_path and os.path.exists(path):
            raise FileError(f"{path} already exists; choose another name")
        names = (Path(f"uttt-game-{number}.json") for number in itertools.count(1))
        path = path or self.save_path or next(name for name in names if not name.exists())
        self._stop_clock()
        self.record.save(path)
        self.save_path, self.save_problem = path, None
        return path

    def autosave(self) -> None:
        if self.save_path:
            try:
                self.save()
            except FileError as error:
                self.save_problem = str(error)

    def close(self) -> None:
        for agent in self.agents.values():
            agent.release(self.game.state[None])

    def _stop_clock(self) -> None:
        mover = self.game.to_move
        self.record.clocks[mover], self._turn_began = self.seconds(mover), time.monotonic()


def _new_game(rules: Rules, seed: int, games_played: int) -> Game:
    drawn = below(new_streams(1, seed, games_played)[0], 2)
    return Game(rules, PLAYERS[drawn] if rules.starter == "random" else "X")


def _is_built_in(text: str) -> bool:
    name = AgentName.parse(text)
    families = *BASELINES, "minimax", "mcts", "champion"
    return text == HUMAN or (not name.wrappers and name.family in families)


def _check_can_join(agents: dict[Player, Agent]) -> None:
    for agent in agents.values():
        if not agent.takes_openings:
            raise OptionError(f"{agent.name} can only play a game straight through from its start")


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
