"""Models that number the cells board by board."""

import numpy as np
import pytest

from naive import action_of
from uttt_agents import Sampling, Search, compare, evaluate, exam, rate, tournament
from uttt_env import BOARD_MAJOR, Agent, AgentError, Opinion
from uttt_env.players.network_agent import NetworkAgent

OURS = np.arange(81)


class Echo(NetworkAgent):
    """Has learned which cells are legal, and says so in `order`."""

    def __init__(self, order, illegal=-5.0):
        self.order, self.illegal = order, illegal

    def outputs(self, planes):
        legal = planes[:, 2].reshape(-1, 81)[:, self.order]
        return [np.where(legal, 0, self.illegal), np.zeros(len(planes))]


class OwnAgent(Agent):
    def act(self, batch):
        return (batch.observe()[1] * (1 + self.opinion(batch).probabilities)).argmax(axis=1)

    def opinion(self, batch):
        return Opinion(batch.observe()[1][:, BOARD_MAJOR] / 9)


def theirs(observation, mask):
    return np.flatnonzero(mask[BOARD_MAJOR])[-1]


def doubts(result):
    return [warning for warning in result.warnings if "BOARD_MAJOR" in warning]


def test_board_major_is_its_own_inverse():
    assert BOARD_MAJOR.tolist() == [action_of(*divmod(index, 9)) for index in range(81)]
    assert BOARD_MAJOR[BOARD_MAJOR].tolist() == OURS.tolist()


@pytest.mark.parametrize(
    "agent",
    [Echo(BOARD_MAJOR), Sampling(Search(Echo(BOARD_MAJOR), 2)), OwnAgent(), theirs],
    ids=["network", "wrapped", "agent", "function"],
)
def test_eval_and_exam_warn_of_board_major_order(agent):
    assert len(doubts(evaluate(agent, "random", 20))) == len(doubts(exam(agent))) == 1


@pytest.mark.parametrize(
    "report",
    [
        lambda agent: rate(agent, games=4),
        lambda agent: compare(agent, "random", games=4),
        lambda agent: tournament([agent, "random", "cpu"], games=4),
    ],
    ids=["rate", "compare", "tournament"],
)
def test_every_other_report_warns_of_the_order_once(report):
    assert len(doubts(report(Echo(BOARD_MAJOR)))) == 1
    assert doubts(report(Echo(OURS))) == []


def test_an_opponents_order_is_checked_too():
    assert len(doubts(evaluate("cpu", Echo(BOARD_MAJOR), 2))) == 1


@pytest.mark.parametrize(
    "agent",
    [Echo(OURS), Echo(OURS, 0.0), Echo(OURS, 5.0), "mcts:2", lambda *_: 40, lambda *_: 99],
    ids=["right", "uniform", "all-illegal", "search", "constant", "no-cell"],
)
def test_agents_in_our_order_get_no_warning(agent):
    assert doubts(evaluate(agent, "random", 20)) + doubts(exam(agent)) == []


def test_masking_in_board_major_order_is_named_in_the_error():
    with pytest.raises(AgentError, match="masks in board-major order"):
        evaluate(Echo(BOARD_MAJOR, -np.inf), games=2)
