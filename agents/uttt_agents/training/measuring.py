"""The periodic evaluation of every learner."""

from collections.abc import Mapping

from uttt_agents.diagnosis.exam import exam
from uttt_agents.diagnosis.exam_file import has_exam
from uttt_agents.evaluation.evaluate import evaluate
from uttt_agents.reporting import curves
from uttt_agents.storage.history import Row
from uttt_env.players.agent import Agent
from uttt_env.rules import Rules

_SEED = 2**31  # not that of `uttt eval`, which best.zip would then be picked to suit


def measure(agent: Agent, opponents: Mapping[str, Agent], games: int, rules: Rules) -> Row:
    """The columns of the learning curves: a score against each opponent, and the exam."""
    row: Row = {}
    for name, opponent in opponents.items():
        result = evaluate(agent, opponent, games, _SEED, rules=rules)
        row |= curves.columns(curves.SCORE_PREFIX + name, result.score, result.interval)
    if has_exam(rules):
        graded = exam(agent, rules, worst=0)
        row |= curves.columns(curves.EXAM, graded.accuracy, graded.interval)
    return row
