"""95 % intervals of the difference between two scores."""

import math

import numpy as np
from numpy.typing import ArrayLike

from uttt_agents.evaluation.statistics import Z


def paired_margin(differences: ArrayLike, distinct: int | None = None) -> float:
    """Half the interval of a mean difference over openings, of which only `distinct` count."""
    values = np.asarray(differences, float)
    count = distinct or len(values)
    # Add one pseudo-observation, so that identical results still get an interval.
    return Z * math.sqrt(count * values.var() + 1) / count


def runs_margin(first: ArrayLike, second: ArrayLike) -> float:
    """Half of Welch's interval, from each run's score. A side with one run is taken as exact."""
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
    """The two-sided 95 % point of Student's t distribution."""
    import mpmath  # here, because few commands need it and it is slow to import

    def excess(t: float) -> float:
        ratio = freedom / (freedom + t * t)
        return float(mpmath.betainc(freedom / 2, 0.5, 0, ratio, regularized=True)) - 0.05

    return float(mpmath.findroot(excess, (1.9, 13), solver="ridder"))
