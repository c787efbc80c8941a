"""The smaller match against turned forms of the CPU."""

import numpy as np
import pytest

from support import Counting
from uttt_agents import Match, Turned, evaluate, make_agent
from uttt_env import Agent


class KnowsTheCpu(Agent):
    """Takes the move after which the CPU's own way of playing wins soonest against the CPU."""

    def act(self, batch):
        rows, moves = np.nonzero(batch.observe()[1])
        games, cpu = batch.as_games()[rows], make_agent("cpu")
        worth, going, sign = np.zeros(len(rows)), np.arange(len(rows)), 1.0
        actions = moves
        while len(games):
            rewards, ended = games.play(actions)
            worth[going] += sign * rewards
            games, going, sign = games[~ended], going[~ended], -0.9 * sign
            actions = cpu.choose_each(games)
        table = np.full((len(batch), 81), -2.0)
        table[rows, moves] = worth
        return table.argmax(axis=1)


def about_habits(result):
    return [warning for warning in result.warnings if "habits" in warning]


def test_a_player_that_only_beats_the_cpu_gets_a_warning():
    result = evaluate(KnowsTheCpu(), "cpu", games=1000)
    assert result.score > 0.97 > 0.93 > result.turned["score"]
    (warning,) = about_habits(result)
    assert f"only {result.turned['score']:.3f} against cpu on a turned or mirrored" in warning


@pytest.mark.parametrize("agent", ["random", "minimax:1", "champion:1"])
@pytest.mark.parametrize("opponent", ["cpu", "line-builder", "noisy:0.2:cpu", "turned:3:cpu"])
def test_a_player_without_habits_keeps_its_score(agent, opponent):
    result = evaluate(agent, opponent)
    assert abs(result.turned["score"] - result.score) < 0.12
    assert result.warnings == []


def test_the_turned_match_cycles_through_the_symmetries():
    agent, cpu = make_agent("minimax:1"), make_agent("cpu")
    points = [
        next(Match.between(agent, Turned(cpu, 1 + n % 7), seed=5).play(range(n, n + 1))).points
        for n in range(42)
    ]
    assert evaluate(agent, cpu, 300, seed=5).turned["score"] == pytest.approx(np.mean(points))


def test_the_main_match_is_untouched(tmp_path):
    seen = []
    result = evaluate("random", games=140, seed=3, record="games", on_game=seen.append)
    alone = list(Match.between(make_agent("random"), make_agent("cpu"), seed=3).play(range(140)))
    seen.sort(key=lambda game: game.number)
    assert [game.moves for game in seen] == [game.moves for game in alone]
    assert result.score == np.mean([game.points for game in alone])
    assert len(list(tmp_path.glob("games/*.json"))) == result.games == 140


@pytest.mark.parametrize("games", [14, 30, 100, 1000])
def test_an_agent_is_asked_at_most_a_quarter_more(games):
    evaluate(whole := Counting(), games=games)
    list(Match.between(bare := Counting(), make_agent("cpu")).play(range(games)))
    assert sum(bare.batches) < sum(whole.batches) < 1.25 * sum(bare.batches)


@pytest.mark.parametrize(("opponent", "games"), [("random", 100), ("mcts:2", 100), ("cpu", 12)])
def test_no_turned_match_against_other_opponents_or_for_a_few_games(uttt, opponent, games):
    arguments = "eval", "random", "--opponent", opponent, "--games", games
    assert uttt(*arguments, "--json").json["turned"] is None
    assert "turned" not in uttt(*arguments).out


def test_the_command_prints_the_turned_score_in_one_line(uttt):
    turned = uttt("eval", "random", "--json").json["turned"]
    assert list(turned) == ["score", "interval"]
    (line,) = (line for line in uttt("eval", "random").out.splitlines() if "turned" in line)
    assert line.startswith(f"against cpu on a turned or mirrored board: {turned['score']:.3f}, 95")


def test_an_agent_that_fails_on_a_turned_board_keeps_its_result():
    known = {}

    def learning(planes, mask):
        return known.setdefault(planes.tobytes(), int(mask.argmax()))

    match = Match.between(make_agent(learning), make_agent("cpu"))
    score = np.mean([game.points for game in match.play(range(28))])
    result = evaluate(lambda planes, mask: known[planes.tobytes()], games=28)
    assert (result.score, result.turned) == (score, None)
    assert "on a turned or mirrored board, where it raised KeyError" in result.warnings[0]
