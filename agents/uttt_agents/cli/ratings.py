"""`uttt rate` and `uttt tournament`."""

import itertools
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from uttt_agents.cli import options
from uttt_agents.cli.output import note, print_json, print_table, progress_bar, resumable
from uttt_agents.evaluation import ladder
from uttt_agents.evaluation.evaluate import Evaluation
from uttt_agents.evaluation.statistics import Rating
from uttt_agents.evaluation.tournament import PICTURE, Standings, Tournament
from uttt_agents.workers import open_workers
from uttt_env.checks import printable
from uttt_env.errors import MissingExtraError, OptionError
from uttt_env.rules import get_rules


def rate(
    agent: options.AgentName,
    games: Annotated[int, Option(help="Against each of the two nearest rungs.")] = 200,
    seed: options.Seed = 0,
    rules: options.RulesName = None,
    as_json: options.AsJson = False,
) -> None:
    """Place an agent on the published ladder, in Elo above random play."""
    with progress_bar("rating", ladder.games_in_a_rating(games)) as show_done:
        done = itertools.count(1)
        placement = ladder.rate(agent, games, seed, rules, on_game=lambda _: show_done(next(done)))
    if as_json:
        print_json(placement.to_json())
    else:
        own = Rating(placement.elo, placement.interval)
        scores = {match.opponent: f"{match.score:.3f}" for match in placement.matches}
        rungs = {**ladder.ladder(get_rules(placement.rules)), f"> {agent}": own}
        ranked = sorted(rungs, key=lambda name: -rungs[name].elo)
        rows = [(name, rungs[name], scores.get(name, "")) for name in ranked]
        print_table([f"{placement.rules} rules", "Elo", "score against it"], rows)
        margin = Rating(placement.elo, placement.match_interval).margin
        print(printable(f"{agent}: Elo {own}, or ± {margin:.0f} relative to the rungs played"))
    _warn(placement.matches)


def tournament(
    agents: Annotated[list[str], Argument(metavar="AGENT...", help=f"{options.AGENTS}.")],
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
    if resume and not out:
        raise OptionError("--resume needs the --out DIR of the interrupted tournament")
    event = Tournament(agents, games, rules, opening, seed)
    folder = out or _new_folder()
    with open_workers(ray, threads) as workers:
        event.claim(folder, resume, overwrite)
        with resumable(folder), progress_bar("playing", event.total_games) as show_done:
            standings = event.play(folder, workers, show_done)
    if as_json:
        print_json(standings.to_json())
    else:
        _print_cross_table(standings)
    _warn(standings.matches)
    _plot(standings, folder)
    note(f"Saved in {folder}")


def _plot(standings: Standings, folder: Path) -> None:
    try:
        from uttt_agents.plots import plot_ratings

        plot_ratings(folder / PICTURE, standings.ratings, f"{standings.matches[0].rules} rules")
    except MissingExtraError as error:
        note(f"No plot: {error}")


def _new_folder() -> Path:
    names = (f"runs/tournament-{time.strftime('%Y%m%d')}-{n}" for n in itertools.count(1))
    return next(path for path in map(Path, names) if not path.exists())


def _print_cross_table(standings: Standings) -> None:
    names, table = list(standings.ratings), standings.cross_table()
    rows = [
        [place, name, standings.ratings[name]]
        + ["-" if rival == name else f"{table[name][rival]:.2f}" for rival in names]
        for place, name in enumerate(names, 1)
    ]
    print_table(["", "agent", "Elo", *(str(n + 1) for n in range(len(names)))], rows, names=2)
    print(printable(f"Elo above {standings.anchor}, with 95 % intervals; scores are the row's."))


def _warn(matches: list[Evaluation]) -> None:
    for match in matches:
        for warning in match.warnings:
            note(f"warning: {match.agent} against {match.opponent}: {warning}")
