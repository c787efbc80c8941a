"""`uttt train` and `uttt selfplay`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Context, Option

import uttt_agents
from uttt_agents.cli import options
from uttt_agents.cli.output import note, note_row, resumable, working
from uttt_agents.storage.history import Row
from uttt_agents.training.algorithm import Algorithm
from uttt_agents.training.algorithms import ALGORITHMS, DEFAULT_ALGORITHM
from uttt_agents.training.hyperparameter_fields import help_lines, parse_assignments
from uttt_env.support.printing import printable

# \b keeps a paragraph's lines as they are.
EPILOG = "\n\n".join(
    "\n  ".join([f"\b\nFor --set, under {name}:", *help_lines(algorithm.hyperparameters)])
    for name, algorithm in ALGORITHMS.items()
)

LEARNERS = {f"train --algorithm {name}": each.summary for name, each in ALGORITHMS.items()} | {
    "selfplay": "A champion of your own, which plays by search."
}


def _by_algorithm(say: Callable[[Algorithm], object]) -> str:
    """What `say` gives for each algorithm for which it gives anything."""
    return "; ".join(f"{name}: {say(each)}" for name, each in ALGORITHMS.items() if say(each))


_SUMMARIES = " ".join(f"{name}: {each.summary}" for name, each in ALGORITHMS.items())
_STEPS = _by_algorithm(lambda each: each.steps)
_MINUTES = _by_algorithm(lambda each: each.minutes)
_OPPONENTS = _by_algorithm(lambda each: " and ".join(each.opponents))
_TEACHERS = _by_algorithm(lambda each: each.teacher)
_POLICIES = _by_algorithm(lambda each: ", ".join(each.policies))


def train(
    context: Context,
    out: options.Out,
    algorithm: Annotated[
        str | None,
        Option(metavar="NAME", show_default=DEFAULT_ALGORITHM, help=_SUMMARIES),
    ] = None,
    steps: Annotated[
        int | None,
        Option(show_default=_STEPS, help="The length of the whole run."),
    ] = None,
    minutes: Annotated[
        float | None, Option(show_default=_MINUTES, help="The same, in time.")
    ] = None,
    opponent: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            show_default=_OPPONENTS,
            help="An agent or self; can repeat.",
        ),
    ] = None,
    rules: options.RulesName = None,
    opening: options.Opening = None,
    seed: options.RunSeed = None,
    policy: Annotated[
        str | None,
        Option(metavar="NAME", show_default="cnn", help=f"FILE.py:NAME, or {_POLICIES}."),
    ] = None,
    teacher: Annotated[
        str | None,
        Option(metavar="AGENT", show_default=_TEACHERS, help="The agent to learn from."),
    ] = None,
    init: Annotated[
        Path | None, Option(metavar="RUN", help="Start from that run's weights, not random ones.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="NAME=VALUE", help="A hyperparameter, as listed below; can repeat."
        ),
    ] = None,
    device: options.Device = "cpu",
    threads: Annotated[int, Option(min=1, help="Threads that learn.")] = 1,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a policy, with MaskablePPO, by self-play, or from a teacher."""
    rows: list[Row] = []

    def on_row(row: Row) -> None:
        rows.append(row)
        note_row(row)

    with resumable(context, out), working("training") as show_progress:
        result = uttt_agents.train(
            out,
            algorithm,
            steps=steps,
            minutes=minutes,
            opponent=opponent or None,
            rules=rules,
            opening=opening,
            seed=seed,
            policy=policy,
            teacher=teacher,
            init=init,
            device=device,
            threads=threads,
            resume=resume,
            overwrite=overwrite,
            hyperparameters=parse_assignments(assignments or []),
            on_defaults=_note_defaults,
            on_row=on_row,
            on_progress=show_progress,
        )
    if not rows:
        note("The run has reached its limit; pass a larger --steps or --minutes to go on.")
    _print_saved(result)


def _print_saved(result: uttt_agents.Training) -> None:
    teachers = "".join(f", taught by {name}" for name in result.teachers)
    print(printable(f"Saved {result.model}{teachers}"))


def _note_defaults(defaults: dict[str, float]) -> None:
    listed = " ".join(f"{name}={value:g}" for name, value in defaults.items())
    note(f"Defaults that fit this run: {listed}")


def selfplay(
    context: Context,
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
        Path | None, Option(metavar="RUN", help="Start from that run, or from a weights file.")
    ] = None,
    device: options.Device = "cpu",
    ray: options.Ray = None,
    threads: options.Threads = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a champion of your own, which plays by search."""
    with resumable(context, out), working("self-play") as show_progress:
        result = uttt_agents.selfplay(
            out,
            rules=rules,
            minutes=minutes,
            seed=seed,
            width=width,
            init=init,
            device=device,
            threads=threads,
            ray=ray,
            resume=resume,
            overwrite=overwrite,
            on_row=note_row,
            on_progress=show_progress,
        )
    _print_saved(result)
