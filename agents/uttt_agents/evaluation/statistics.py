"""Scores, their differences and Elo ratings, with 95 % intervals."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Z = 1.959964
_ELO_PER_LOGIT = 400 / math.log(10)


class Sample(NamedTuple):
    """A score from 0 to 1, and how many independent wins and losses it is as certain as."""

    score: float
    weight: float

    @classmethod
    def of(cls, scores: ArrayLike, distinct: int | None = None) -> "Sample":
        """From each opening's mean score. Repeats beyond the `distinct` ones add no certainty."""
        values = np.asarray(scores, float)
        count, score = distinct or len(values), float(values.mean())
        # Draws and pairing make scores vary less than coin flips do. The added 1 pulls that
        # ratio towards a coin's, which is all that a one-sided result can vouch for.
        dispersion = (count * float(values.var()) + 1) / (count * score * (1 - score) + 1)
        return cls(score, count / dispersion)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's interval, which keeps its width at a score of 0 or 1."""
        score, pull = self.score, Z * Z / self.weight
        centre = (score + pull / 2) / (1 + pull)
        reach = math.sqrt(pull * (score * (1 - score) + pull / 4)) / (1 + pull)
        return max(0.0, min(centre - reach, score)), min(1.0, max(centre + reach, score))


class Rating(NamedTuple):
    """An `elo` with its 95 % `interval`."""

    elo: float
    interval: tuple[float, float]

    @classmethod
    def around(cls, elo: float, margin: float) -> "Rating":
        """The rating `elo` ± `margin`."""
        return cls(round(elo, 1), (round(elo - margin, 1), round(elo + margin, 1)))

    @property
    def margin(self) -> float:
        """Half the width of the interval."""
        return (self.interval[1] - self.interval[0]) / 2

    def __str__(self) -> str:
        return f"{self.elo:.0f} ± {self.margin:.0f}"


Results = Sequence[tuple[str, str, Sample]]


def fit_elo(results: Results, anchors: Mapping[str, float]) -> dict[str, Rating]:
    """Bradley-Terry ratings from (player, opponent, the player's score), best first.

    `anchors` fixes some players' Elo. Firth's correction keeps the rest finite when someone wins
    everything, at the price of one virtual draw a player. The intervals are widened by `misfit`.
    """
    ratings = _fit(results, anchors)
    factor = misfit(results, ratings)
    if factor == 1:
        return ratings
    return {name: Rating.around(r.elo, factor * r.margin) for name, r in ratings.items()}


def misfit(results: Results, ratings: Mapping[str, Rating]) -> float:
    """How many times too far for chance the results lie from the ratings; 1 if they do not.

    This is the root of the deviance per degree of freedom, where that is significant at 5 %.
    """
    freedom = len(results) - sum(rating.margin > 0 for rating in ratings.values())
    if freedom < 1:
        return 1.0
    deviance = 0.0
    for player, opponent, (score, weight) in results:
        lead = (ratings[player].elo - ratings[opponent].elo) / _ELO_PER_LOGIT
        for share, logit in (score, lead), (1 - score, -lead):
            if share > 0:
                deviance += 2 * weight * share * math.log(share * (1 + math.exp(-logit)))
    import mpmath  # here, because few commands need it and it is slow to import

    p_value = mpmath.gammainc(freedom / 2, max(deviance, 0) / 2, regularized=True)  # chi-squared
    return math.sqrt(deviance / freedom) if p_value < 0.05 else 1.0


def _fit(results: Results, anchors: Mapping[str, float]) -> dict[str, Rating]:
    names = list(dict.fromkeys(name for *pair, _ in results for name in pair))
    design = np.array([[(n == a) - (n == b) for n in names] for a, b, _ in results], float)
    scores, weights = np.array([sample for *_, sample in results]).T
    free = np.array([name not in anchors for name in names])
    start = np.mean(list(anchors.values()))
    logits = np.array([anchors.get(name, start) for name in names]) / _ELO_PER_LOGIT
    unknown = design[:, free]
    for _ in range(1000):
        expected = 1 / (1 + np.exp(-design @ logits))
        information = weights * expected * (1 - expected)
        covariance = np.linalg.inv(unknown.T * information @ unknown)
        leverage = information * (unknown @ covariance * unknown).sum(axis=1)
        surprise = weights * (scores - expected) + leverage * (0.5 - expected)
        change = covariance @ unknown.T @ surprise
        logits[free] += change / (2 + np.abs(change).max())  # damped: Newton's steps overshoot
        if np.abs(change).max() < 1e-7:
            break
    margins = np.zeros(len(names))
    margins[free] = Z * np.sqrt(covariance.diagonal())
    table = _ELO_PER_LOGIT * np.column_stack([logits, margins])
    ratings = {name: Rating.around(*row) for name, row in zip(names, table.tolist(), strict=True)}
    return dict(sorted(ratings.items(), key=lambda entry: -entry[1].elo))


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
