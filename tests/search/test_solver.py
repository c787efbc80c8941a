import pytest

from naive import NaiveGame
from support import endgame, random_game
from uttt_agents import analyze, solve
from uttt_agents.diagnosis.analyst import Analyst
from uttt_agents.search.solver import Solver
from uttt_env import PRESETS, Game, Rules

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("rules", [*PRESETS.values(), Rules(full_board="filler")], ids=str)
def test_the_solver_agrees_with_naive_minimax(rules):
    solver, values = Solver(), set()
    for seed in range(60):
        game = endgame(seed, rules, 10)
        naive = NaiveGame(rules, moves=game.moves)
        for move in game.legal_moves():  # one table throughout, so that stale bounds would show
            expected = naive.after(move).minimax()
            assert solver.value(game.after([move]).state, float("inf")) == expected
            values.add(expected)
    assert values >= {1, -1}


def test_the_solver_gives_up_when_time_runs_out():
    assert solve(Game(), seconds=0.01) is None


@pytest.mark.parametrize("rules", PRESETS)
def test_analysis_proves_every_move_and_a_line_to_the_end(rules):
    analyst = Analyst(PRESETS[rules])
    for seed in range(10):
        game = endgame(seed, rules, 9)
        naive, analysis = NaiveGame(game.rules, moves=game.moves), analyst.analyze(game, 60)
        assert analysis.moves == {m: (-naive.after(m).minimax(), True) for m in game.legal_moves()}
        assert (analysis.value, analysis.proven) == (naive.minimax(), True)
        assert analysis.moves[analysis.move].value == analysis.value
        ending = game.after(analysis.line).result
        assert {game.to_move: 1, "draw": 0}.get(ending, -1) == analysis.value
        assert ending is not None


@pytest.mark.parametrize("rules", ["standard", Rules(full_board="filler")])
def test_an_opening_is_only_estimated(rules):
    game = random_game(0, rules, plies=4)
    analysis = analyze(game, 0.01)
    assert (analysis.proven, list(analysis.moves)) == (False, game.legal_moves())
    assert game.after(analysis.line).moves[4] == analysis.move
    assert -1 < analysis.value < 1


def test_a_review_finds_exactly_the_moves_that_threw_something_away():
    analyst, found = Analyst(Rules()), 0
    for seed in range(12):
        start = endgame(seed, "standard", 9)
        game, naive = Game.from_position(start.position()), NaiveGame(Rules(), moves=start.moves)
        expected = []
        while not game.result:
            move = game.legal_moves()[0]
            if -naive.after(move).minimax() < naive.minimax():
                expected.append((len(game.moves) + 1, move, True))
            game.play(move)
            naive.play(move)
        _, mistakes = analyst.review(game, 600)
        assert [(m.number, m.move, m.proven) for m in mistakes] == expected
        found += len(expected)
    assert found > 3
