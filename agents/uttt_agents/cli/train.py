"""`uttt train`."""

from typing import Annotated

from typer import Option

from uttt_agents.cli import options
from uttt_agents.cli.output import describe_row, note, progress_bar, resumable
from uttt_agents.runs import check_unchanged
from uttt_agents.training.ppo.settings import DEFAULT_STEPS, Settings
from uttt_env.rules import get_rules


def train(
    out: options.Out,
    steps: Annotated[
        int | None, Option(show_default=str(DEFAULT_STEPS), help="The length of the whole run.")
    ] = None,
    minutes: Annotated[float | None, Option(help="The length of the whole run, in time.")] = None,
    opponent: Annotated[
        list[str] | None,
        Option(metavar="NAME", show_default="cpu and random", help="An agent or self; can repeat."),
    ] = None,
    rules: options.RulesName = None,
    opening: options.Opening = None,
    seed: options.RunSeed = None,
    policy: Annotated[
        str | None, Option(metavar="mlp|cnn", show_default="cnn", help="The network.")
    ] = None,
    device: options.Device = "cpu",
    threads: Annotated[int, Option(min=1, help="Threads for torch.")] = 1,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a policy with MaskablePPO, in both seats, from random openings."""
    from uttt_agents.training.ppo.run import MODEL, PpoRun

    asked = options.given(
        opponents=tuple(opponent) if opponent else None,
        rules=None if rules is None else get_rules(rules),
        opening=opening,
        seed=seed,
        policy=policy,
    )
    if resume:
        run = PpoRun.resume(out, steps, minutes, device)
        check_unchanged(vars(run.settings), asked)
    else:
        run = PpoRun.start(out, Settings(steps=steps, minutes=minutes, **asked), device, overwrite)
    if run.progress == 1:
        note("The run has reached its limit; pass a larger --steps or --minutes to go on.")
    with resumable(out), progress_bar("training", 1) as show_progress:
        run.learn(lambda row: note(describe_row(row)), show_progress, threads)
    print(f"Saved {out / MODEL}")
