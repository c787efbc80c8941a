"""Rates measured in turns, so that a drift in the machine's speed hits all alike."""

from collections.abc import Callable
from statistics import median

ROUNDS = 7


def compare(unit: str, rates: dict[str, Callable[[], float]]) -> dict[str, float]:
    """Each one's median rate, and its median ratio to the first. A warm-up round is dropped."""
    rounds = [{name: rate() for name, rate in rates.items()} for _ in range(1 + ROUNDS)][1:]
    peer, *ours = rates
    medians = {f"{name}, {unit}": median(each[name] for each in rounds) for name in rates}
    return medians | {
        f"{name} / {peer}": median(each[name] / each[peer] for each in rounds) for name in ours
    }
