"""`uttt rate` and `uttt tournament`."""

import itertools
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import uttt_agents
from uttt_agents.cli import options
from uttt_agents.cli.output import check_plot_name, new_path, note, resumable, show, working
from uttt_agents.evaluation.matches.entrants import is_pattern
from uttt_agents.evaluation.ratings.ladder import games_in_a_rating
from uttt_agents.reporting.reports import Report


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
