import runpy
from collections import Counter

import numpy as np
import pytest

from naive import NaiveGame, board_and_cell
from support import ROOT
from uttt_agents import exam, exam_positions
from uttt_agents.diagnosis.exam import rungs_scores
from uttt_agents.diagnosis.themes import THEMES, themes_of
from uttt_agents.evaluation import exam_file
from uttt_env import PRESETS, Agent, OptionError, Rules
from uttt_env.engine.moves import open_cells

MAKER = runpy.run_path(str(ROOT / "benchmarks/make_exam.py"))
pytestmark = pytest.mark.kernels


def naive_of(game):
    digits, naive = game.position(), NaiveGame(game.rules, game.to_move)
    meaning = [None, "X", "O", "draw"]
    for board, cell in map(board_and_cell, range(81)):
        naive.cells[board][cell] = meaning[int(digits[9 * board + cell])]
    naive.boards, naive.sent_to = [meaning[int(d)] for d in digits[81:90]], game.forced_board
    return naive


class ByTheKey(Agent):
    def __init__(self, pick):
        self.moves = {g.position(): pick(values, key=values.get) for g, values in exam_positions()}

    def act(self, batch):
        return [self.moves[game.position()] for game in batch.games()]


@pytest.mark.parametrize("rules", PRESETS)
def test_the_exam_has_its_documented_positions(rules):
    questions = exam_positions(rules)
    cells = [open_cells(game.state) for game, _ in questions]
    stages = Counter(next(s for s, span in exam_file.STAGES.items() if n in span) for n in cells)
    assert stages == dict.fromkeys(exam_file.STAGES, 850)
    assert len({MAKER["symmetric_key"](game) for game, _ in questions}) == len(questions)
    assert all(set(values.values()) <= {-1, 0, 1} for _, values in questions)
    assert all(len(set(values.values())) > 1 for _, values in questions)
    assert sum(path.stat().st_size for path in exam_file.FOLDER.iterdir()) < 1_000_000


@pytest.mark.parametrize("rules", PRESETS)
def test_labels_and_themes_agree_with_the_naive_rules(rules):
    small = [question for question in exam_positions(rules) if open_cells(question[0].state) <= 9]
    assert len(small) >= 40

    def wins_at_once(naive):
        return any(naive.after(move).result == naive.to_move for move in naive.legal_moves())

    for game, values in small[:40]:
        naive, best = naive_of(game), max(values.values())
        assert values == {move: -naive.after(move).minimax() for move in naive.legal_moves()}
        for move in (move for move in values if values[move] < best):
            after, themes = naive.after(move), themes_of(game, move, best, values[move])
            is_free = not after.result and after.boards[after.sent_to] is not None
            deeper = best == 1 and not wins_at_once(naive)
            expected = [wins_at_once(naive), wins_at_once(after), deeper, best == 0, is_free]
            assert [theme in themes for theme in THEMES] == expected


def test_make_exam_reproduces_the_shipped_exam():
    made, shipped = MAKER["make_questions"](Rules(), per_stage=1), exam_positions()[::850]
    assert [(g.position(), v) for g, v in made] == [(g.position(), v) for g, v in shipped]


def test_the_best_and_the_worst_possible_marks():
    best, worst = exam(ByTheKey(max)), exam(ByTheKey(min))
    assert (best.accuracy, best.regret, best.worst, best.interval[1]) == (1, 0, [], 1)
    assert {
        scores["accuracy"] for scores in [*best.by_stage.values(), *best.by_theme.values()]
    } == {1}
    spreads = [max(values.values()) - min(values.values()) for _, values in exam_positions()]
    assert (worst.accuracy, worst.regret) == (0, pytest.approx(np.mean(spreads)))
    assert [each["best"] - each["got"] for each in worst.worst] == [2, 2, 2]
    assert str(worst).count("[L]") == 3


def test_an_illegal_answer_is_a_mistake_and_is_reported():
    result = exam(lambda observation, mask: 99)
    assert (result.accuracy, result.illegal_moves) == (0, 2550)
    assert "2550 illegal answers" in str(result)


@pytest.mark.parametrize("rules", PRESETS)
@pytest.mark.parametrize("rung", ["random", "mcts:100", "champion:1"])
def test_the_shipped_scores_match_the_rungs_play(uttt, rules, rung):
    report = uttt("exam", rung, "--rules", rules, "--json").json
    assert round(report["accuracy"], 3) == report["rungs"][rung]["all"]
    assert {"interval", "regret", "by_stage", "by_theme"} <= report.keys()


def test_the_docs_publish_the_scores_that_ship():
    page, scores = (ROOT / "docs/diagnosis.md").read_text("utf-8"), rungs_scores()
    for rung in scores["standard"]:
        cells = " | ".join(f"{scores[preset][rung]['all']:.3f}" for preset in PRESETS)
        assert f"| `{rung}` | {cells} |" in page


def test_custom_rules_have_no_exam():
    with pytest.raises(OptionError, match="exams for standard, super, codingame, but none for"):
        exam("cpu", Rules(full_board="filler"))
