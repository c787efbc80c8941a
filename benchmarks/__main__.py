"""Usage: python -m benchmarks [NAME...] [--json]. Run it while nothing else runs."""

import argparse
import json
import platform
import sys
from functools import partial

from benchmarks import (
    checks,
    gpu,
    growth,
    guided,
    learners,
    policies,
    resources,
    sb3,
    search,
    steps,
    training,
    workers,
)
from uttt_agents.storage.run_files import versions
from uttt_env.support.threads import core_count

BENCHMARKS = {
    "steps": steps.steps,
    "games": steps.both_sides,
    "game": steps.one_game,
    "threads": steps.threads,
    "simulations": search.simulations,
    "guided": guided.simulations,
    "minimax": guided.minimax,
    "mcts-match": search.mcts_match,
    "latency": search.latency,
    "onnx": policies.exported,
    "isolated": policies.isolated,
    "memory": resources.memory,
    "startup": resources.startup,
}
SLOW = {  # run only when they are named
    "champion-match": search.champion_match,
    "klent": partial(growth.row, "klent", 1),
    "klent-super": partial(growth.row, "klent", 1, "super"),
    "klent-codingame": partial(growth.row, "klent", 1, "codingame"),
    "klent-long": partial(growth.row, "klent", 10),
    "klent-hour": partial(growth.row, "klent", 60),
    "klent-search": guided.strength,
    "workers-minute": workers.minute,
    "ppo-long": partial(growth.row, "ppo", 10),
    "gpu": gpu.table,
    **{name: partial(gpu.row, name) for name in gpu.ROWS},
    "checks": checks.table,
    "elo": training.elo_against_time,
    "selfplay": learners.selfplay,
    "learners": learners.table,
    **{name: partial(learners.row, name) for name in learners.ROWS},
    "sb3": sb3.table,
    **{name: partial(sb3.row, name) for name in sb3.ROWS},
}
ALL = BENCHMARKS | SLOW


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(ALL))
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - ALL.keys():
        parser.error(f"unknown benchmark {unknown.pop()!r}; choose from {', '.join(ALL)}")

    machine = {"machine": platform.machine(), "cores": core_count()}
    results = {"setup": machine | versions("gymnasium", "open-spiel", "mctx")}
    for name in arguments.names or BENCHMARKS:
        results[name] = ALL[name]()
        lines = (f"  {key:<58}{_shown(value)}" for key, value in results[name].items())
        print(name, *lines, sep="\n", flush=True, file=sys.stderr if arguments.json else sys.stdout)
    if arguments.json:
        print(json.dumps(results))


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"
    return " to ".join(map(_shown, value)) if isinstance(value, tuple) else str(value)


if __name__ == "__main__":
    main()
