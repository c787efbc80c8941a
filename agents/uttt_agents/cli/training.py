"""`uttt train` and `uttt selfplay`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Context, Option

import uttt_agents
from uttt_agents.cli import options
from uttt_agents.cli.output import RunLog, note, resumable, working
from uttt_agents.execution.distributed import Place, place_under_torchrun
from uttt_agents.storage.checkpoints import Checkpoint, checkpoint_in
from uttt_agents.storage.run_files import RUN_FILES
from uttt_agents.storage.run_folder import RunFolder
from uttt_agents.training.algorithms import ALGORITHMS, BOARD, DEFAULT_ALGORITHM
from uttt_agents.training.configuring import Request, device_of, resolve
from uttt_agents.training.hyperparameters import help_lines
from uttt_env.errors import OptionError
from uttt_env.support.printing import printable

LEARNERS = {f"train --algorithm {name}": each.summary for name, each in ALGORITHMS.items()} | {
    "selfplay": "A champion of your own, which plays by search."
}


def train(
    context: Context,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run's folder. Required, to train.")
    ] = None,
    algorithm: Annotated[
        str | None,
        Option(metavar="NAME", show_default=DEFAULT_ALGORITHM, help=f"{', '.join(ALGORITHMS)}."),
    ] = None,
    steps: Annotated[int | None, Option(help="The length of the whole run, in moves.")] = None,
    minutes: Annotated[float | None, Option(help="The same, in time.")] = None,
    opponent: Annotated[
        list[str] | None, Option(metavar="NAME", help="For ppo: self, or an agent; can repeat.")
    ] = None,
    evaluate_against: Annotated[
        list[str] | None,
        Option(metavar="AGENT", help="An opponent of the periodic evaluation; can repeat."),
    ] = None,
    rules: options.RulesName = None,
    opening: Annotated[int | None, Option(help="The most random moves before a game.")] = None,
    seed: options.RunSeed = None,
    policy: Annotated[
        str | None,
        Option(
            metavar="NAME", show_default=BOARD, help="board, FILE.py:NAME; for ppo, cnn or mlp."
        ),
    ] = None,
    teacher: Annotated[
        str | None, Option(metavar="AGENT", help="For imitation: the agent to learn from.")
    ] = None,
    init: Annotated[
        Path | None, Option(metavar="RUN", help="Start from its weights; or from a model or a .pt.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A hyperparameter; can repeat."),
    ] = None,
    show_settings: Annotated[
        bool,
        Option(
            "--show-settings", help="Print the settings and hyperparameters of this run, and stop."
        ),
    ] = False,
    device: options.Device = "cpu",
    threads: Annotated[int, Option(min=1, help="Workers, each a process on one core.")] = 1,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a policy, by self-play, against opponents, or from a teacher.

    The defaults depend on the algorithm, the network and the length. To see them, add
    --show-settings.
    """
    request = Request(
        algorithm=algorithm,
        steps=steps,
        minutes=minutes,
        opponent=opponent or None,
        evaluate_against=evaluate_against or None,
        rules=rules,
        opening=opening,
        seed=seed,
        policy=policy,
        teacher=teacher,
        init=init,
        device=device,
        threads=threads,
        hyperparameters=_parse_assignments(assignments or []),
    )
    is_first = (place_under_torchrun() or Place()).rank == 0
    if show_settings and (out or not resume):
        if is_first:
            resumes = resume and out and RunFolder(out, RUN_FILES).can_resume()
            checkpoint = Checkpoint.read(checkpoint_in(out)) if out and resumes else None
            _print_settings(request, checkpoint)
        return
    if out is None:
        context.fail("Missing option '--out'.")
    if not is_first:
        uttt_agents.train(out, **vars(request))
        return
    with resumable(context, out), working("training") as show_progress:
        log = RunLog(show_progress)
        result = uttt_agents.train(
            out,
            **vars(request),
            resume=resume,
            overwrite=overwrite,
            on_defaults=partial(_note_defaults, request),
            on_row=log.note_row,
            on_progress=log.show_progress,
        )
    if not log.rows:
        note("The run has reached its limit; pass a larger --steps or --minutes to go on.")
    _print_saved(result)


def _parse_assignments(assignments: list[str]) -> dict[str, str]:
    for text in assignments:
        if "=" not in text:
            raise OptionError(f"--set takes NAME=VALUE, as in learning_rate=1e-3, not {text!r}")
    pairs = (text.split("=", 1) for text in assignments)
    return {name.strip().replace("-", "_"): value for name, value in pairs}


def _print_settings(request: Request, checkpoint: Checkpoint | None) -> None:
    config = resolve(request, checkpoint)[0]
    names = "algorithm", "policy", "rules", "steps", "minutes", "opening", "seed", "teacher", "init"
    flags = [(name, getattr(config, name)) for name in names]
    flags += [("opponent", name) for name in config.opponents]
    flags += [("evaluate-against", name) for name in config.evaluate_against]
    print(printable(" ".join(f"--{name} {value}" for name, value in flags if value is not None)))
    lines = help_lines(config.method.hyperparameters, vars(config.hyperparameters))
    print("", "For --set:", *(f"  {line}" for line in lines), sep="\n")


def _print_saved(result: uttt_agents.Training) -> None:
    teachers = "".join(f", taught by {name}" for name in result.teachers)
    print(printable(f"Saved {result.model}{teachers}"))


def _note_defaults(request: Request, defaults: dict[str, float]) -> None:
    listed = " ".join(f"{name}={value:g}" for name, value in defaults.items())
    note(f"Defaults that fit this run: {listed}")
    if request.algorithm is None and device_of(request) != "cpu":
        note("On a GPU, --algorithm klent learns several times as fast as the default, ppo.")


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
        log = RunLog(show_progress)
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
            on_row=log.note_row,
            on_progress=log.show_progress,
        )
    _print_saved(result)
