import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from support import FIXTURES, simulated_pairs
from uttt_agents import compare, evaluate
from uttt_agents.evaluation.statistics import paired_margin, runs_margin, student_t
from uttt_env import OptionError


def a_run(name, weights="weights-v2.npz", gain=0.0):
    Path(name).mkdir(parents=True)
    shutil.copy(FIXTURES / weights, f"{name}/model.npz")
    rows = [f"{n},{0.4 + n * (0.1 + gain)}" for n in range(1, 4)]
    Path(name, "progress.csv").write_text("\n".join(["minutes,exam", *rows]))


@pytest.mark.parametrize(("freedom", "point"), [(1, 12.706), (2, 4.303), (4, 2.776), (99, 1.984)])
def test_students_t(freedom, point):
    assert student_t(freedom) == pytest.approx(point, abs=1e-3)


@pytest.mark.parametrize("pairs", [50, 500])
@pytest.mark.parametrize("scores", [(0.5, 0.5), (0.8, 0.6), (0.9, 0.93)])
def test_the_interval_over_openings_covers_the_truth(scores, pairs):
    rng, covered = np.random.default_rng(0), []
    for _ in range(1500):
        first, second = (simulated_pairs(rng, score, pairs) for score in scores)
        error = np.mean(first - second) - (scores[0] - scores[1])
        covered.append(abs(error) <= paired_margin(first - second))
    assert 0.935 <= np.mean(covered) <= 0.985


@pytest.mark.parametrize("runs", [3, 8])
@pytest.mark.parametrize("spreads", [(0.04, 0.04), (0.06, 0.02)])
def test_the_interval_over_runs_covers_the_truth(spreads, runs):
    rng, covered = np.random.default_rng(0), []
    for _ in range(1200):
        first, second = (
            np.array([simulated_pairs(rng, rng.normal(mean, spread), 300) for _ in range(runs)])
            for mean, spread in zip((0.6, 0.5), spreads, strict=True)
        )
        by_openings = paired_margin(first.mean(axis=0) - second.mean(axis=0))
        margin = max(by_openings, runs_margin(first.mean(axis=1), second.mean(axis=1)))
        covered.append(abs(first.mean() - second.mean() - 0.1) <= margin)
    assert 0.93 <= np.mean(covered) <= 0.98


def test_two_agents_on_the_same_openings(uttt):
    report = uttt("compare", "cpu", "line-builder", "--opponent", "random", "--json").json
    scores = [evaluate(name, "random").score for name in ("cpu", "line-builder")]
    assert report["difference"] == pytest.approx(scores[0] - scores[1])
    assert report["interval"][0] < report["difference"] < report["interval"][1] < 0
    assert (report["unit"], report["verdict"][:11]) == ("opening", "B is better")


def test_identical_results_are_too_close_to_tell():
    result = compare("champion:20", "champion:21", games=20)
    assert (result.difference, result.verdict) == (0, "too close to tell")
    assert result.interval[1] > 0.15
    assert "try a stronger opponent" in str(result)


def test_patterns_make_the_run_the_unit_and_draw_the_curves(uttt):
    for number in range(2):
        a_run(f"runs/a-{number}", gain=number / 50), a_run(f"runs/b-{number}", gain=-number / 50)
    Path("runs/a-unfinished").mkdir()
    outcome = uttt("compare", "runs/a-*", "noisy:0.9:runs/b-*", "--games", 2, "--json")
    report = outcome.json
    assert [len(side) for side in report["matches"].values()] == [2, 2]
    assert (report["unit"], report["rules"]) == ("run", "codingame")
    assert "a-unfinished holds no model" in outcome.err
    assert bool(report["plot"]) == bool(find_spec("matplotlib")) == any(Path("runs").glob("*.png"))


def test_bad_sides(uttt):
    a_run("a-1"), a_run("a-2", "weights-v1.npz")
    assert "'b-*' matches no run" in uttt("compare", "a-1", "b-*").error
    assert "for codingame rules and a-2 for super" in uttt("compare", "a-*", "cpu").error


def test_a_run_counts_once(uttt):
    for name in "ent0.0-1", "ent0.0-2", "ent0.06-1", "ent0.06-2":
        shutil.copy(FIXTURES / "weights-v2.npz", f"{name}.npz")
    assert "ent0.06-1.npz is on both sides" in uttt("compare", "ent0.0*", "ent0.06*").error
    with pytest.raises(OptionError, match="is twice in B"):
        compare("cpu", ["ent0.0-1.npz", "./ent0.0-1.npz"])
    assert compare(["ent0.0-1.npz:1", "ent0.0-2.npz:1"], "ent0.0-1.npz:2", games=2).unit == "run"
