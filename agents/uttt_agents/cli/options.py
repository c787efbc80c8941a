"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from uttt_env.move_text.words import NOTATIONS

AGENTS = (
    "FILE.py:NAME[:WEIGHTS.pt], a run's folder, a model (.onnx, .zip, .npz), cpu, random, "
    "line-builder, minimax:N, mcts:N, champion:N or exec:COMMAND; "
    "perhaps after search:N:, sample:, legal:, noisy:0.2:, turned:K:, isolated: or trusted:"
)

AgentName = Annotated[str, Argument(metavar="AGENT", help=f"{AGENTS}.", show_default=False)]
Opponent = Annotated[  # a list, so that a repeated option can be refused
    list[str] | None, Option(metavar="NAME", show_default="cpu", help="Any agent.")
]
RulesName = Annotated[
    str | None,
    Option(
        "--rules",
        metavar="NAME",
        help="standard, super or codingame. By default those of the model or file, else standard.",
    ),
]
Seed = Annotated[int, Option(help="The same seed gives the same games.")]
RunSeed = Annotated[int | None, Option("--seed", show_default="0", help="Seeds the whole run.")]
Opening = Annotated[
    int | None, Option(show_default="4", help="Random moves played before each game.")
]
Seat = Annotated[
    str | None, Option(metavar="X|O", help="Fix the agent's seat. By default it plays both.")
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Record = Annotated[
    Path | None, Option(metavar="DIR", help="Save each game there, for `uttt replay`.")
]
Out = Annotated[Path, Option(metavar="DIR", help="The run's folder.")]
Resume = Annotated[bool, Option("--resume", help="Go on with the run in --out, or start it.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the run in --out.")]
Device = Annotated[str, Option(help="Where torch computes: cpu, cuda, mps or auto.")]
Ray = Annotated[
    str | None, Option("--ray", metavar="ADDRESS", help="Play the games on this Ray cluster.")
]
Threads = Annotated[
    int | None, Option(min=1, show_default="all cores", help="Local threads that play games.")
]
Notation = Annotated[
    str, Option(metavar="NAME", help=f"How a text file writes its moves: {', '.join(NOTATIONS)}.")
]
First = Annotated[str, Option(metavar="X|O", help="Who starts in a text file of moves.")]
Delay = Annotated[float, Option(help="Seconds between moves in a terminal.")]
