"""What a second worker gains."""

from typing import Any

from benchmarks import growth


def minute() -> dict[str, Any]:
    """The default run on one worker and on two."""
    rows = {count: growth.row("ppo", 1, threads=count) for count in (1, 2)}
    one, two = (row["million moves, median"] for row in rows.values())
    figures = {f"ppo on {n}, 1 min: {key}": each for n in rows for key, each in rows[n].items()}
    return {"steps on two workers, against one": two / one} | figures
