"""Models whose values, or whose masked moves, follow other conventions than ours."""

import re

import numpy as np
import pytest

import uttt_env
from uttt_agents import Search, compare, evaluate, exam, make_agent, rate, tournament, train
from uttt_agents.evaluation.checks import warnings
from uttt_env import Agent, Opinion, Rules

torch = pytest.importorskip("torch")

from uttt_agents.layers import BoardNetwork, Tactics  # noqa: E402

CUSTOM = Rules.from_json(Rules.from_json("super").to_json() | {"tiebreak": Rules().tiebreak})


class Tactician(torch.nn.Module):
    """Plays and values by what the rules imply, about as well as a briefly trained network."""

    def __init__(self):
        super().__init__()
        self.tactics = Tactics()

    def forward(self, planes):
        seen = self.tactics(planes).flatten(2)
        logits = 9 * seen[:, 20] - 6 * seen[:, 18] + 2 * seen[:, 6] - seen[:, 16] - 2 * seen[:, 21]
        threats = seen[:, 12].amax(1) - seen[:, 13].amax(1)
        return logits, (0.5 * threats + (seen[:, 3] - seen[:, 4]).sum(1) / 45).tanh()


class Greedy(Tactician):
    """Builds lines and takes boards, which beats random play but is too weak for the exam."""

    def forward(self, planes):
        seen = self.tactics(planes).flatten(2)
        return 9 * seen[:, 6] + 3 * seen[:, 8], torch.zeros(len(planes))


class Pessimist(Agent):
    """The champion, with values for the side that has just moved."""

    champion = make_agent("champion:1")

    def act(self, batch):
        return self.champion.act(batch)

    def opinion(self, batch):
        probabilities, values = self.champion.opinion(batch)
        return Opinion(probabilities, -values)


class Changed(torch.nn.Module):
    """A network with lines of code before and after it, as a warning gives them."""

    def __init__(self, network, *lines):
        super().__init__()
        self.network = network
        self.before = "\n".join(line for line in lines if line.startswith("planes"))
        self.after = "\n".join(line for line in lines if not line.startswith("planes"))

    def forward(self, planes):
        names = {"planes": planes, "uttt_env": uttt_env, "torch": torch}
        exec(self.before, names)
        names["logits"], names["values"] = self.network(names["planes"])
        exec(self.after, names)
        return names["logits"], names["values"]


X_MOVES = "planes[:, 0].sum((1, 2)) == planes[:, 1].sum((1, 2))"
FOR_X = f"values = torch.where({X_MOVES}, values, -values)"
NEGATED, FROM_0 = "values = -values", "values = (values + 1) / 2"
OUTPUTS = "logits = logits[:, uttt_env.BOARD_MAJOR]"
INPUTS = "planes = planes.flatten(2)[..., uttt_env.BOARD_MAJOR].view_as(planes)"


def doubts(result):
    return [warning for warning in result.warnings if "Nothing was converted" in warning]


def opinion_of(network):
    batch = uttt_env.Batch.of(uttt_env.Games(40, random_opening=(0, 40), seed=0))
    return make_agent(network).opinion(batch)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ([FOR_X], "for X, the side that starts, from -1 to 1"),
        ([NEGATED], "for the side that has just moved, from -1 to 1"),
        ([FROM_0], "for the side to move, from 0 to 1"),
        ([FOR_X, FROM_0], "for X, the side that starts, from 0 to 1"),
        ([NEGATED, FROM_0], "for the side that has just moved, from 0 to 1"),
        ([OUTPUTS], "board-major"),
        ([INPUTS], "board-major"),
        ([INPUTS, OUTPUTS], "board-major"),
    ],
)
def test_the_warning_names_the_convention_and_its_line_converts_it(lines, words):
    theirs = Changed(Tactician(), *lines)
    (warning,) = doubts(evaluate(theirs, "random", 2))
    assert words in warning
    assert doubts(exam(theirs)) == [warning]
    converted = opinion_of(Changed(theirs, *re.findall("`(.*?)`", warning)))
    for ours, expected in zip(converted, opinion_of(Tactician()), strict=True):
        assert np.allclose(ours, expected, atol=1e-5)


@pytest.mark.parametrize("rules", ["standard", "super", "codingame"])
def test_an_agents_values_are_checked_under_each_preset_and_inside_a_search(rules):
    result = evaluate(Search(Pessimist(), 2), "random", 2, rules=rules)
    assert "`values = -values`" in doubts(result)[0]
    assert doubts(evaluate(Search(Tactician(), 2), "random", 2, rules=rules)) == []


@pytest.mark.long
def test_an_mlp_against_the_cpu_gets_only_the_warning_of_habits(quickly):
    network = make_agent(train("mlp", policy="mlp", steps=600_000)).as_network().module
    assert (exam(network).accuracy < 0.45, evaluate(network, "random").score > 0.8) == (True, True)
    result = evaluate(network, "cpu")
    assert result.score > 0.95
    assert ["habits" in warning for warning in result.warnings] == [True]


def test_a_network_too_weak_for_the_exam_shows_its_order_in_games():
    assert doubts(evaluate(Greedy(), "random", 2)) == []
    (warning,) = doubts(evaluate(Changed(Greedy(), OUTPUTS), "random", 2))
    assert "against random" in warning
    assert f"add `{OUTPUTS}`" in warning


def test_a_network_that_masks_by_itself_is_checked_too():
    masking = "logits = logits.masked_fill(planes[:, 2].flatten(1) == 0, -torch.inf)"
    ours = Changed(Tactician(), masking)
    assert doubts(evaluate(ours, "random", 2)) == []
    assert "board-major" in doubts(evaluate(Changed(ours, INPUTS, OUTPUTS), "random", 2))[0]


@pytest.mark.parametrize("seed", range(5))
def test_an_untrained_network_gets_no_warning(seed):
    torch.manual_seed(seed)
    network = BoardNetwork()
    for each in network, Changed(network, "values = values.sigmoid()"):
        assert doubts(evaluate(each, "random", 2)) == []


def test_a_network_that_always_expects_to_win_is_not_taken_for_one_from_0_to_1():
    assert doubts(evaluate(Changed(Tactician(), "values = 0.8 + values / 5"), "random", 2)) == []


def test_custom_rules_say_what_was_not_checked_only_where_values_are_searched():
    def warnings(agent):
        return " ".join(evaluate(agent, "random", 2, rules=CUSTOM).warnings)

    assert "not checked, because these rules have no exam" in warnings(Search(Tactician(), 2))
    without_values = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(486, 81))
    for agent in Tactician(), Search(without_values, 2), "search:2:mcts:20":
        assert "not checked" not in warnings(agent)


@pytest.mark.parametrize(
    "report",
    [
        lambda agent: evaluate(agent, ["cpu", "random"], games=2),
        lambda agent: rate(agent, games=2),
        lambda agent: compare("cpu", "random", opponent=agent, games=2),
        lambda agent: tournament([agent, "random", "cpu"], games=2),
    ],
    ids=["scorecard", "rate", "compare", "tournament"],
)
def test_a_report_of_many_matches_checks_an_agent_once(report, monkeypatch):
    calls, checking = [], warnings.kind_of_values
    monkeypatch.setattr(warnings, "kind_of_values", lambda *a: calls.append(a) or checking(*a))
    assert len(doubts(report(Changed(Tactician(), NEGATED)))) == len(calls) == 1
