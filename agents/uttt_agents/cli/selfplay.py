"""`uttt selfplay`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from uttt_agents.cli import options
from uttt_agents.cli.output import describe_row, note, progress_bar, resumable
from uttt_agents.runs import check_unchanged
from uttt_agents.workers import open_workers
from uttt_env.errors import OptionError
from uttt_env.rules import get_rules


def selfplay(
    out: options.Out,
    rules: options.RulesName = None,
    minutes: Annotated[
        float | None, Option(show_default="15", help="The length of the whole run.")
    ] = None,
    seed: options.RunSeed = None,
    width: Annotated[
        int | None, Option(show_default="256, or as in --init", help="Hidden units.")
    ] = None,
    init: Annotated[
        Path | None, Option(metavar="FILE", help="Start from these weights, not random ones.")
    ] = None,
    device: options.Device = "cpu",
    ray: options.Ray = None,
    threads: options.Threads = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a champion of your own by search-guided self-play."""
    from uttt_agents.training.champion.run import MODEL, SelfPlayRun

    if init and resume:
        raise OptionError("--init starts a new run: drop either it or --resume")
    asked = options.given(rules=rules and get_rules(rules), seed=seed, width=width)
    with open_workers(ray, threads, background=True) as workers:
        if resume:
            run = SelfPlayRun.resume(out, minutes, device)
            began = {"rules": run.rules, "seed": run.seed, "width": run.learner.width}
            check_unchanged(began, asked)
        else:
            asked |= options.given(minutes=minutes, init=init)
            run = SelfPlayRun.start(out, device=device, overwrite=overwrite, **asked)
        with resumable(out), progress_bar("self-play", run.minutes) as show_done:

            def report(row: dict[str, Any]) -> None:
                note(describe_row(row))
                show_done(run.minutes_spent)

            run.learn(workers, report)
    print(f"Saved {out / MODEL}")
