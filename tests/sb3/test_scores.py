import csv
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from uttt_agents import evaluate
from uttt_agents.evaluation.matches.match import PERIODIC_SEED
from uttt_env import FileError, UtttError

pytest.importorskip("sb3_contrib")
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import CallbackList, EvalCallback, EveryNTimesteps
from stable_baselines3.common.logger import configure

from uttt_agents.sb3 import BoardPolicy, MaskedDQN, ScoreCallback, SelfPlayCallback
from uttt_env.sb3 import make_vec_env


def new_model(**options):
    envs = make_vec_env(8, **options)
    sizes = {"n_steps": 4, "batch_size": 32}
    return MaskablePPO(BoardPolicy, envs, learning_rate=0.01, seed=0, device="cpu", **sizes)


def test_the_log_holds_the_scores_of_evaluate_under_the_environments_rules(capsys):
    model, long_name = new_model(rules="super"), "noisy:0.25:noisy:0.25:line-builder"
    model.set_logger(configure("log", ["csv", "stdout", "tensorboard"]))
    callback = ScoreCallback("random", long_name, every=64, games=20)
    model.learn(160, [SelfPlayCallback(), callback])
    assert [steps for steps, _ in callback.history] == [64, 128, 160]
    expected = evaluate(model, "random", 20, PERIODIC_SEED, rules="super")
    last = list(csv.DictReader(Path("log/progress.csv").read_text().splitlines()))[-1]
    logged = [
        float(last[f"eval/{what} vs random"]) for what in ("score", "low of score", "high of score")
    ]
    assert logged == pytest.approx([expected.score, *expected.interval], abs=1e-3)
    assert f"eval/score vs {long_name}" in last
    assert f"160 steps: {expected.score:.3f}" in capsys.readouterr().out


def test_scoring_changes_no_weight():
    plain = new_model().learn(96, SelfPlayCallback())
    scored = new_model().learn(96, [SelfPlayCallback(), ScoreCallback(every=32, games=2)])
    np.testing.assert_array_equal(*(each.policy.parameters_to_vector() for each in (plain, scored)))


def test_the_best_model_is_kept_and_another_runs_is_not_replaced():
    def scoring(**options):
        return ScoreCallback("random", every=32, games=20, best_model_save_path="best", **options)

    callback, best = scoring(), Path("best/best_model.zip")
    model = new_model().learn(160, callback)
    scores = [results[0].score for _, results in callback.history]
    assert len(set(scores)) > 1
    assert evaluate(best, "random", 20, PERIODIC_SEED).score == max(scores)
    before = best.read_bytes()
    with pytest.raises(FileError, match="best model of another run"):
        new_model().learn(32, scoring())
    assert best.read_bytes() == before
    model.learn(32, scoring(), reset_num_timesteps=False)
    assert evaluate(best, "random", 20, PERIODIC_SEED).score >= max(scores)
    new_model().learn(32, scoring(overwrite=True))
    assert MaskablePPO.load(best).num_timesteps == 32


def keeping_the_best(**options):
    return ScoreCallback("random", games=2, best_model_save_path="best", verbose=0, **options)


def test_another_run_never_competes_for_the_best_model():
    callback = keeping_the_best()
    new_model().learn(32, callback).save("own")
    before = Path("best/best_model.zip").read_bytes()
    for other in new_model().learn(32), MaskablePPO.load("own", make_vec_env(8, rules="super")):
        for scoring in keeping_the_best(), callback:
            with pytest.raises(FileError, match="best model of another run"):
                other.learn(32, scoring, reset_num_timesteps=False)
    assert Path("best/best_model.zip").read_bytes() == before


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("reset", [False, True])
def test_a_saved_copy_competes_with_its_own_best_however_it_goes_on(monkeypatch, overwrite, reset):
    new_model().learn(32, keeping_the_best()).save("own")
    before = Path("best/best_model.zip").read_bytes()
    monkeypatch.setattr("uttt_agents.evaluation.matches.results.Evaluation.of", scoring_below_zero)
    model = MaskablePPO.load("own", make_vec_env(8))
    model.learn(32, keeping_the_best(overwrite=overwrite), reset_num_timesteps=reset)
    assert Path("best/best_model.zip").read_bytes() == before


def scoring_below_zero(*_):
    return SimpleNamespace(score=-1, interval=(-1, -1), warnings=[])


def evaluating(**callback):
    return EvalCallback(make_vec_env(1), eval_freq=4, n_eval_episodes=1, warn=False, **callback)


@pytest.mark.parametrize(
    ("nest", "first_steps"),
    [
        (lambda inner: EveryNTimesteps(40, inner), [40, 80]),
        (lambda inner: EveryNTimesteps(40, CallbackList([inner])), [40, 80]),
        (lambda inner: evaluating(callback_after_eval=inner), [32, 64, 96]),
        (lambda inner: evaluating(callback_on_new_best=inner), [32]),
    ],
)
def test_within_an_event_callback_it_scores_at_each_event(nest, first_steps):
    new_model().learn(96, nest(callback := keeping_the_best()))
    assert [steps for steps, _ in callback.history][: len(first_steps)] == first_steps
    assert Path("best/best_model.zip").exists()


def test_lost_games_can_be_replayed(uttt):
    callback = ScoreCallback("mcts:100", "minimax:2", games=4, record="lost")
    MaskedDQN(env=make_vec_env(8), seed=0).learn(8, callback)
    games = sorted(Path("lost").rglob("*.json"))
    assert len(games) == sum(result.losses for result in callback.history[0][1]) > 4
    assert uttt("replay", games[0]).status == 0


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (["nobody"], {}, "unknown agent"),
        ([], {"every": 0}, "every must be"),
        ([], {"record": "file"}, "is a file"),
    ],
)
def test_bad_arguments_are_refused_before_learning(arguments, options, cause):
    Path("file").touch()
    model = new_model()
    with pytest.raises(UtttError, match=cause):
        model.learn(32, ScoreCallback(*arguments, **options))
    assert model.num_timesteps == 0
