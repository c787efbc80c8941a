"""Scoring an agent against one opponent or several, and saving the games."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import overload

from uttt_agents.evaluation.checks.habits import with_turned_score
from uttt_agents.evaluation.checks.warnings import conventions_of
from uttt_agents.evaluation.matches.match import Match, PlayedGame, game_numbers, play_match
from uttt_agents.evaluation.matches.results import (
    Evaluation,
    advice_on,
    first_tracebacks,
    merged_warnings,
    warned,
)
from uttt_agents.reporting.reports import Block, Report, Table, span
from uttt_agents.storage.run_folder import RunFolder
from uttt_env.errors import OptionError
from uttt_env.game import Game
from uttt_env.options import Opponents, listed_opponents
from uttt_env.players.make_agent import AgentLike, make_agent
from uttt_env.players.names import told_apart
from uttt_env.record import Record
from uttt_env.rules import Rules, other
from uttt_env.support.printing import counted

_NAME = r"game-([0-9]+)\.json"


@dataclass(frozen=True)
class Scorecard(Report):
    """An agent against several opponents. `str` gives the table that `uttt eval` prints.

    Attributes:
        agent: Its name.
        matches: One for each opponent, in the order given, with the games that it would get alone.
        warnings: Why the scores may mislead.
    """

    agent: str
    matches: list[Evaluation]
    warnings: list[str]

    def _blocks(self) -> list[Block]:
        rows = [_row(match) for match in self.matches]
        first, terms = self.matches[0], f"{self.matches[0].games} games each"
        # An opponent may bring its own rules, and an outside bot takes no opening.
        if len({(match.rules, match.opening) for match in self.matches}) == 1:
            terms += f", {first.rules} rules, opening of {first.opening}"
        else:
            for row, match in zip(rows, self.matches, strict=True):
                row |= {"rules": match.rules, "opening": match.opening}
        headings = [name for name in rows[0] if any(row[name] != "" for row in rows)]
        return [
            f"{self.agent} against {counted(len(rows), 'opponent')}",
            f"{terms}, seed {first.seed}",
            Table(headings, [[row[name] for name in headings] for row in rows]),
            *advice_on(self.matches),
            *first_tracebacks(self.matches),
        ]


def _row(match: Evaluation) -> dict[str, object]:
    return {
        "opponent": match.opponent,
        "wins": match.wins,
        "draws": match.draws,
        "losses": match.losses,
        "score": f"{match.score:.3f}",
        "95 % interval": span(match.interval),
        "turned": f"{match.turned['score']:.3f}" if match.turned else "",
    }


@overload
def evaluate(  # type: ignore[overload-overlap]  # a name is a sequence too
    agent: AgentLike, opponent: AgentLike = ..., games: int = ..., seed: int = ...,
    opening: int | None = ..., rules: str | Rules | None = ..., seat: str | None = ...,
    observation: str = ..., record: str | os.PathLike[str] | None = ..., only_losses: bool = ...,
    on_game: Callable[[PlayedGame], None] = ...,
) -> Evaluation: ...  # fmt: skip
@overload
def evaluate(
    agent: AgentLike, opponent: Sequence[AgentLike], games: int = ..., seed: int = ...,
    opening: int | None = ..., rules: str | Rules | None = ..., seat: str | None = ...,
    observation: str = ..., record: str | os.PathLike[str] | None = ..., only_losses: bool = ...,
    on_game: Callable[[PlayedGame], None] = ...,
) -> Scorecard: ...  # fmt: skip
def evaluate(
    agent: AgentLike,
    opponent: Opponents = "cpu",
    games: int = 1000,
    seed: int = 0,
    opening: int | None = None,
    rules: str | Rules | None = None,
    seat: str | None = None,
    observation: str = "planes",
    record: str | os.PathLike[str] | None = None,
    only_losses: bool = False,
    on_game: Callable[[PlayedGame], None] = lambda _game: None,
) -> Evaluation | Scorecard:
    """Score an agent against an opponent. Each random opening is played from both seats.

    Against `cpu` or `line-builder`, a seventh as many games follow on turned and mirrored boards.
    They show whether the score rests on that opponent's habits, and are no part of it.

    Args:
        agent: A name, a path, a network, a model, an `Agent` or `f(observation, mask)`.
        opponent: The same; or a list, which gives a `Scorecard` with a row for each.
        games: How many to play against each opponent.
        seed: Fixes the openings and both players' randomness.
        opening: Random moves before each game: by default 4, or none with an `exec:` bot.
        rules: By default the agent's own, else the opponent's, else "standard".
        seat: "X" or "O" to fix the agent's seat.
        observation: The format in which a function receives positions.
        record: A folder to save the games in; with `only_losses`, the agent's losses alone.
        on_game: Is called with each game as it ends, which is not in the order of their numbers.

    >>> from uttt_agents import evaluate
    >>> result = evaluate("line-builder", opponent="random", games=100)
    >>> result.wins, result.draws, result.losses, result.score
    (79, 1, 20, 0.795)
    >>> table = evaluate("line-builder", opponent=["random", "mcts:100"], games=100)
    >>> table.matches[0].score
    0.795
    """
    if only_losses and record is None:
        raise OptionError("--only-losses needs --record DIR")
    player, listed = make_agent(agent, observation), listed_opponents(opponent)
    rivals = [make_agent(each, observation) for each in listed]
    names = told_apart(listed, [rival.name for rival in rivals])
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise OptionError(f"the opponent {repeated[0]} is named twice; name each once")
    matches = [Match.between(player, rival, rules, opening, seed, seat) for rival in rivals]
    numbers = game_numbers(games)
    for match in matches:
        match.prepare()  # raise any error before a game is played or a folder is made
    played = [(m, play_and_record(m, numbers, record, only_losses, on_game)) for m in matches]
    # Our own questions come last, so they change nothing for an agent that keeps state.
    results = [
        with_turned_score(match, replace(Evaluation.of(match, finished), opponent=name))
        for (match, finished), name in zip(played, names, strict=True)
    ]
    doubts = conventions_of([player, *rivals], played)
    if listed is opponent:
        return Scorecard(player.name, results, doubts + merged_warnings(results))
    return warned(results[0], doubts)


def play_and_record(
    match: Match,
    numbers: range,
    record: str | os.PathLike[str] | None,
    only_losses: bool = False,
    on_game: Callable[[PlayedGame], None] = lambda _game: None,
    watch: Callable[[Game], None] | None = None,
) -> list[PlayedGame]:
    """Games are saved as game-0001.json and so on, after those that are in the folder `record`.

    All games keep their order in the match. Losses alone are numbered as they end.
    """
    if record is None:
        return play_match(match, numbers, on_game, watch)
    folder = RunFolder(record, [f"./{_NAME}"])
    with folder.locked():
        found = (re.fullmatch(_NAME, name) for name in os.listdir(folder.path))
        first = 1 + max((int(name[1]) for name in found if name), default=0)
        losses = itertools.count()

        def save(game: PlayedGame) -> None:
            if not (only_losses and game.points):
                number = first + (next(losses) if only_losses else game.number)
                _record(match, game).save(folder / f"game-{number:04}.json")
            on_game(game)

        return play_match(match, numbers, save, watch)


def _record(match: Match, played: PlayedGame) -> Record:
    record = Record(played.replayed(match.rules), seed=match.seed)
    sides = played.seat, other(played.seat)
    record.players.update(zip(sides, (match.agent.name, match.opponent.name), strict=True))
    record.clocks.update(zip(sides, played.seconds, strict=True))
    record.score[played.result] = 1
    return record
