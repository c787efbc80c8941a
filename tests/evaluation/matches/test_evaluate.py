import itertools
from pathlib import Path

import pytest

from support import Counting, first_legal
from uttt_agents import evaluate
from uttt_agents.evaluation.matches.match import Match
from uttt_env import AgentError, OptionError, Record, make_agent

pytestmark = pytest.mark.kernels


def games_of(match, numbers):
    return [(g.seat, g.first, g.moves, g.result) for g in match.play(numbers)]


def test_the_baselines_have_their_known_strength():
    for name, wins in ("cpu", 0.56), ("line-builder", 0.81):
        result = evaluate(name, "random", games=4000, opening=0)
        assert result.wins / 4000 == pytest.approx(wins, abs=0.025)


@pytest.mark.parametrize(
    ("rules", "shares"), [("standard", (0.42, 0.22, 0.36)), ("codingame", (0.50, 0.07, 0.43))]
)
def test_random_play_has_its_known_results(rules, shares):
    result = evaluate("random", "random", 6000, opening=0, rules=rules, seat="X")
    assert [n / 6000 for n in result.by_seat["X"].values()] == pytest.approx(shares, abs=0.025)


def test_the_figures_add_up():
    result = evaluate("line-builder", "random", games=200, seed=3)
    assert result.wins + result.draws + result.losses == result.games == 200
    assert result.score == pytest.approx((result.wins + result.draws / 2) / 200)
    assert result.interval[0] < result.score < result.interval[1]
    assert [sum(seat.values()) for seat in result.by_seat.values()] == [100, 100]
    assert (result.distinct_games, result.illegal_moves, result.warnings) == (200, 0, [])


def test_each_opening_is_played_from_both_seats():
    match = Match.between(make_agent("random"), make_agent("random"), "super", opening=6)
    games = list(match.play(range(40)))
    for as_x, as_o in zip(games[::2], games[1::2], strict=True):
        assert (as_x.seat, as_o.seat) == ("X", "O")
        assert (as_x.first, as_x.moves[:6]) == (as_o.first, as_o.moves[:6])
    assert len({game.moves[:6] for game in games}) == 20
    assert {game.first for game in games} == {"X", "O"}
    assert all(game.replayed(match.rules).result == game.result for game in games)
    assert evaluate("cpu", "cpu", 100).score == 0.5


def test_a_game_depends_on_its_number_and_not_on_its_batch():
    match = Match.between(Counting(), make_agent("mcts:3"), seed=4)
    apart = (games_of(match, range(start, start + 3)) for start in range(0, 12, 3))
    assert games_of(match, range(12)) == list(itertools.chain(*apart))
    assert max(match.agent.batches) == 12


def test_repeated_games_warn_and_add_no_certainty():
    result = evaluate("line-builder", "cpu", games=1000, opening=0)
    assert result.distinct_games == 2
    assert "only 2 of 1000 games were distinct" in str(result)
    assert result.interval[1] - result.interval[0] > 0.75


def test_an_odd_number_of_games_is_played_with_a_warning():
    result = evaluate("line-builder", "random", games=7, seed=1)
    assert (result.games, result.score) == (7, (result.wins + result.draws / 2) / 7)
    assert "played as X only" in str(result)


def test_illegal_moves_lose_and_are_counted():
    result = evaluate(lambda observation, mask: 99, games=20)
    assert (result.illegal_moves, result.losses, result.interval[0]) == (20, 20, 0)
    assert result.interval[1] > 0.2


def test_an_opponents_illegal_move_is_never_a_win():
    def broken(observation, mask):
        return 99

    with pytest.raises(AgentError, match=r"'broken'.*illegal move 99"):
        evaluate(first_legal, broken, games=2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"games": 0}, "games must be"),
        ({"seed": -1}, "seed"),
        ({"seat": "Z"}, "X, O"),
        ({"opening": 41}, "0 to 40"),
    ],
)
def test_bad_conditions(options, cause):
    with pytest.raises(OptionError, match=cause):
        evaluate("cpu", **options)


@pytest.mark.parametrize("only_losses", [False, True])
def test_an_exception_late_in_a_batch_loses_no_finished_game(only_losses):
    def failing_late(observation, mask):
        return 1 / 0 if observation[:2].sum() > 40 else first_legal(observation, mask)

    whole, delivered = [], []
    evaluate(first_legal, "random", 100, on_game=whole.append)
    options = {"record": "games", "only_losses": only_losses, "on_game": delivered.append}
    with pytest.raises(ZeroDivisionError):
        evaluate(failing_late, "random", 100, **options)
    ended = {game.number: game for game in whole if len(game.moves) <= 40}
    assert ended.keys() <= {game.number for game in delivered}
    assert len(ended) > 20
    saved = [Record.load(path).game.moves for path in sorted(Path("games").glob("*.json"))]
    in_order = sorted(delivered, key=lambda game: game.number)
    kept = [game for game in delivered if not game.points] if only_losses else in_order
    assert saved == [list(game.moves) for game in kept]
