import itertools

import numpy as np
import pytest

from support import simulated_pairs
from uttt_agents.evaluation.statistics import Sample, fit_elo, misfit


@pytest.mark.parametrize("pairs", [50, 500])
@pytest.mark.parametrize("score", [0.1, 0.5, 0.8, 0.98])
def test_the_scores_interval_covers_the_truth(score, pairs):
    rng = np.random.default_rng(0)
    intervals = [Sample.of(simulated_pairs(rng, score, pairs)).interval for _ in range(1500)]
    coverage = np.mean([low <= score <= high for low, high in intervals])
    # With a handful of games not won, there is too little to tell pairs from single games by.
    assert 0.935 <= coverage <= (0.975 if pairs * (1 - score) > 5 else 1)


def test_the_interval_keeps_its_width_at_scores_of_0_and_1():
    assert Sample.of([1] * 100).interval == pytest.approx((0.963, 1), abs=1e-3)
    assert Sample.of([0] * 100).interval == pytest.approx((0, 0.037), abs=1e-3)
    assert Sample.of([0.5] * 100).interval == pytest.approx((0.481, 0.519), abs=1e-3)


def test_elos_interval_covers_the_truth():
    rng, truth = np.random.default_rng(0), {"a": 0, "b": 100, "c": 350, "d": 700}
    covered = []
    for _ in range(400):
        results = [
            (
                a,
                b,
                Sample.of(simulated_pairs(rng, 1 / (1 + 10 ** ((truth[b] - truth[a]) / 400)), 100)),
            )
            for a, b in itertools.combinations(truth, 2)
        ]
        ratings = fit_elo(results, {"a": 0})
        covered.append(
            [ratings[n].interval[0] <= truth[n] <= ratings[n].interval[1] for n in "bcd"]
        )
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 3, abs=0.03)


def test_elo_matches_its_definition():
    ratings = fit_elo([("strong", "random", Sample(10 / 11, 1e6))], {"random": 0})
    assert list(ratings) == ["strong", "random"]
    assert (ratings["strong"].elo, ratings["random"]) == (400, (0, (0, 0)))


def test_winning_everything_is_finite():
    results = [(a, b, Sample.of([1] * 50)) for a, b in itertools.combinations("abcd", 2)]
    ratings = fit_elo(results, {"d": 0})
    assert list(ratings) == list("abcd")
    assert 1000 < ratings["a"].elo < ratings["a"].interval[1] < 5000


def test_matches_that_contradict_each_other_widen_the_interval():
    anchors = {"mcts:10": 495, "line-builder": 365}

    def fitted(*scores):
        results = [("own", rung, Sample(s, 250)) for rung, s in zip(anchors, scores, strict=True)]
        ratings = fit_elo(results, anchors)
        return ratings["own"], misfit(results, ratings)

    (agreeing, fits), (torn, widening) = fitted(0.42, 0.61), fitted(0.2, 0.9)
    assert (agreeing.margin < 35, fits, widening > 5) == (True, 1, True)
    assert torn.interval[0] < 495 - 241 < 365 + 382 < torn.interval[1]  # what each match says
