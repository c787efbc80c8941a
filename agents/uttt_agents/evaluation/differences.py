"""95 % intervals of the difference between two scores."""

import math

import numpy as np
from numpy.typing import ArrayLike

from uttt_agents.evaluation.statistics import Z


def paired_margin(differences: ArrayLike, distinct: int | None = None) -> float:
    """From the difference on each opening. Repeats beyond the `distinct` ones add no certainty."""
    values = np.asarray(differences, float)
    count = distinct or len(values)
    # As if one more opening had gone wholly to one side: no difference seen is not none there.
    return Z * math.sqrt(count * values.var() + 1) / count


def runs_margin(first: ArrayLike, second: ArrayLike) -> float:
    """Welch's, from each run's score. A side with one run is taken as exact."""
    sides = [side for side in (np.asarray(first), np.asarray(second)) if len(side) > 1]
    variances = [side.var(ddof=1) / len(side) for side in sides]
    total = float(sum(variances))
    if not total:
        return 0.0
    shares = (
        variance**2 / (len(side) - 1) for variance, side in zip(variances, sides, strict=True)
    )
    return student_t(total**2 / sum(shares)) * math.sqrt(total)


def student_t(freedom: float) -> float:
    """The two-sided 95 % point of Student's t, which saves a dependency on SciPy.

    With t = sqrt(freedom) * tan(angle), the angle's density is cos(angle) ** (freedom - 1).
    """
    edges = np.linspace(0, math.pi / 2, 20_001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(0.95 * mass[-1], mass, edges[1:]))
