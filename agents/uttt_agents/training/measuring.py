"""A run's periodic evaluation, whose games are shared out among its workers."""

import math
from dataclasses import astuple

from uttt_agents.diagnosis.exam import exam_accuracy
from uttt_agents.evaluation.exam_file import has_exam
from uttt_agents.evaluation.matches.match import Match, PlayedGame
from uttt_agents.evaluation.matches.scoring import PERIODIC_SEED, play_match, sample_of
from uttt_agents.evaluation.statistics import Sample
from uttt_agents.reporting import curves
from uttt_agents.storage.history import Row
from uttt_agents.training.learner import Learner


def measure(learner: Learner) -> Row:
    """The columns of the learning curves: a score against each opponent, and the exam."""
    row: Row = {}
    for name in learner.evaluation_opponents:
        sample = play_together(learner, learner.group.from_first(name))
        row |= curves.columns(curves.SCORE_PREFIX + name, sample.score, sample.interval)
    if has_exam(learner.rules):
        sample = exam_accuracy(learner.agent(), learner.rules)
        row |= curves.columns(curves.EXAM, sample.score, sample.interval)
    return row


def play_together(learner: Learner, opponent: str) -> Sample:
    """Each worker plays its share of the games that one alone would play."""
    group, games = learner.group, learner.evaluation_games
    share = math.ceil(games / group.size)
    numbers = range(games)[group.rank * share :][:share]
    players = learner.agent(), learner.evaluation_opponents[opponent]
    match = Match.between(*players, learner.rules, seed=PERIODIC_SEED)
    parts = group.from_each([astuple(game) for game in play_match(match, numbers)])
    return sample_of(match, [PlayedGame(*game) for part in parts for game in part])
