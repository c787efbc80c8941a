"""`Scorecard`: one agent's results against several opponents."""

from dataclasses import dataclass

from uttt_agents.evaluation.matches.results import Evaluation, advice_on, first_tracebacks
from uttt_agents.reporting.reports import Block, Report, Table, span
from uttt_env.support.printing import counted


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
