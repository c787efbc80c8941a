"""The commands that play matches: eval, exam, compare, watch, rate and tournament."""

import contextlib
import itertools
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import uttt_agents
from uttt_agents.cli import options
from uttt_agents.cli.output import check_plot_name, new_path, note, resumable, show, working
from uttt_agents.evaluation.matches.entrants import is_pattern
from uttt_agents.evaluation.ratings.compare import with_curves
from uttt_agents.evaluation.ratings.ladder import games_in_a_rating
from uttt_agents.reporting.reports import Report
from uttt_env.errors import FileError, OptionError
from uttt_env.support.files import optional_output
from uttt_env.support.printing import counted

_SIDE = "An agent, or a quoted pattern for several runs, such as 'runs/cnn-*'."


def evaluate(
    agent: options.AgentName,
    opponent: Annotated[
        list[str] | None,
        Option(metavar="NAME", show_default="cpu", help="Any agent; repeat it for a table."),
    ] = None,
    games: Annotated[int, Option(help="How many games to play against each.")] = 1000,
    seed: options.Seed = 0,
    opening: options.Opening = None,
    rules: options.RulesName = None,
    seat: options.Seat = None,
    record: options.Record = None,
    only_losses: Annotated[
        bool, Option("--only-losses", help="With --record, keep the agent's losses alone.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Score an agent against one opponent or several, from both seats."""
    opponents, done = opponent or ["cpu"], itertools.count(1)
    with working("playing") as show_progress:
        result = uttt_agents.evaluate(
            agent,
            opponents if len(opponents) > 1 else opponents[0],
            games,
            seed,
            opening,
            rules,
            seat,
            record=record,
            only_losses=only_losses,
            on_game=lambda _game: show_progress(next(done) / (games * len(opponents))),
        )
    show(result, as_json)
    if record:
        matches = result.matches if isinstance(result, uttt_agents.Scorecard) else [result]
        saved = sum(match.losses if only_losses else match.games for match in matches)
        note(f"Saved {counted(saved, 'game')} in {record}")


def exam(
    agent: options.AgentName,
    rules: options.RulesName = None,
    seed: Annotated[int, Option(help="Fixes the agent's randomness.")] = 0,
    worst: Annotated[int, Option(help="How many of the worst mistakes to show.")] = 3,
    as_json: options.AsJson = False,
) -> None:
    """Grade an agent's moves in solved positions, by kind of mistake."""
    with working("asking") as show_progress:
        result = uttt_agents.exam(agent, rules, seed, worst, on_progress=show_progress)
    show(result, as_json)


def compare(
    a: Annotated[str, Argument(metavar="A", help=_SIDE, show_default=False)],
    b: Annotated[str, Argument(metavar="B", help=_SIDE, show_default=False)],
    opponent: options.Opponent = None,
    games: Annotated[int, Option(help="For each agent.")] = 1000,
    seed: options.Seed = 0,
    opening: options.Opening = None,
    rules: options.RulesName = None,
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", show_default="a new one in runs", help="For the learning curves."),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Tell whether A is better than B, over games or over seeds."""
    check_plot_name(plot)
    with working("playing") as show_progress:
        result = uttt_agents.compare(
            a, b, _only(opponent), games, seed, opening, rules, plot, show_progress
        )
        if plot is None and (is_pattern(a) or is_pattern(b)):
            with optional_output(), contextlib.suppress(FileError):  # models may have no curves
                result = with_curves(result, new_path("compare", ".png"))
    show(result, as_json)


def watch(
    agent: options.AgentName,
    opponent: options.Opponent = None,
    games: Annotated[int, Option(help="The agent is X in the first, O in the second.")] = 1,
    delay: options.Delay = 0.3,
    seed: options.Seed = 0,
    opening: options.Opening = None,
    rules: options.RulesName = None,
    seat: options.Seat = None,
    record: options.Record = None,
    explain: Annotated[
        bool, Option("--explain", help="Show its probabilities, its value and its proven mistakes.")
    ] = False,
) -> None:
    """Watch an agent play in the terminal, and see what it thinks."""
    rival = _only(opponent)
    uttt_agents.watch(agent, rival, games, delay, seed, opening, rules, seat, record, explain)


def _only(opponents: list[str] | None) -> str:
    if opponents and len(opponents) > 1:
        raise OptionError("this command takes one --opponent; only `uttt eval` takes several")
    return opponents[0] if opponents else "cpu"


def rate(
    agent: Annotated[
        list[str],
        Argument(
            metavar="AGENT...",
            help=f"{options.AGENTS}. Several, or a quoted pattern, are rated as a series.",
        ),
    ],
    games: Annotated[int, Option(help="Against each of the two nearest rungs.")] = 200,
    seed: options.Seed = 0,
    rules: options.RulesName = None,
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", show_default="a new one in runs", help="For the curve of a series."),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Place an agent or a series on the ladder, in Elo above random play."""
    check_plot_name(plot)
    result: Report
    with working("rating") as show_progress:
        if plot or len(agent) > 1 or is_pattern(agent[0]):
            plot = plot or new_path("rate", ".png")
            result = uttt_agents.rate_series(
                agent, games, seed, rules, plot=plot, on_progress=show_progress
            )
        else:
            shares = (done / games_in_a_rating(games) for done in itertools.count(1))
            result = uttt_agents.rate(
                agent[0], games, seed, rules, on_game=lambda _: show_progress(next(shares))
            )
    show(result, as_json, warnings_apart=True)


def tournament(
    context: Context,
    agents: Annotated[
        list[str], Argument(metavar="AGENT...", help=f"{options.AGENTS}, or a pattern.")
    ],
    games: Annotated[int, Option(help="For each pair of agents.")] = 200,
    seed: options.Seed = 0,
    opening: options.Opening = None,
    rules: options.RulesName = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", show_default="a new folder in runs", help="Keeps games and results."),
    ] = None,
    ray: options.Ray = None,
    threads: options.Threads = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Play a round robin, and rate every agent."""
    folder = out or new_path("tournament")
    with resumable(context, folder), working("playing") as show_progress:
        result = uttt_agents.tournament(
            agents,
            games,
            seed,
            opening,
            rules,
            out=out if resume else folder,
            resume=resume,
            overwrite=overwrite,
            threads=threads,
            ray=ray,
            on_progress=show_progress,
        )
    show(result, as_json, warnings_apart=True)
    note(f"Saved in {folder}")
