"""The exam: fixed positions in which every move's exact value is known."""

import functools
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

import numpy as np

from uttt_agents.diagnosis.themes import SIGNS, THEMES, describe_loss, themes_of
from uttt_agents.evaluation import exam_file
from uttt_agents.evaluation.checks.warnings import convention_warnings
from uttt_agents.evaluation.exam_file import STAGES
from uttt_agents.evaluation.matches.match import ask_or_forfeit, rules_for
from uttt_agents.evaluation.statistics import Sample
from uttt_agents.reporting.reports import Block, Report, Table, Verbatim, span
from uttt_env.arrays import Array
from uttt_env.drawing.board import draw_board
from uttt_env.engine.chance import new_streams
from uttt_env.engine.moves import open_cells
from uttt_env.engine.state import CELLS, NO_MOVE
from uttt_env.errors import OptionError
from uttt_env.game import Game
from uttt_env.players.agent import Agent, caveats_of, prepare
from uttt_env.players.make_agent import AgentLike, make_agent
from uttt_env.render.text import describe_move, describe_turn
from uttt_env.rules import Rules
from uttt_env.support import checks
from uttt_env.support.printing import counted

ALL = "all"
_BATCH = 256


class GroupScores(TypedDict):
    """An agent's result in some of the exam's positions."""

    positions: int
    mistakes: int
    accuracy: float
    interval: tuple[float, float]
    regret: float


class MoveValue(TypedDict):
    move: int
    value: int  # for the mover: -1, 0 or 1


class WrongAnswer(TypedDict):
    position: str  # 93 digits
    move: int
    best: int  # the value of a best move
    got: int  # the value of this one
    themes: list[str]
    moves: list[MoveValue]  # every legal one


@dataclass(frozen=True)
class Exam(Report):
    """How well an agent moves in solved positions.

    Attributes:
        agent, rules, version, positions: Who took which exam, and its size.
        accuracy: The share of positions answered with a best move, and its 95 % `interval`.
        regret: The mean value lost, where a win is 1, a draw 0 and a loss -1.
        illegal_moves: Each counts as losing the game.
        by_stage: The same for the early, middle and late positions.
        by_theme: The same over the positions in which that mistake can be made; `mistakes` is
            how often it was, and `accuracy` how often it was not. A move can have several themes.
        rungs: The accuracy of the ladder's opponents: overall as "all", and by stage and theme.
        worst: The costliest mistakes, the simplest positions first.
        warnings: Why the result may mislead.
    """

    agent: str
    rules: str
    version: int
    positions: int
    accuracy: float
    interval: tuple[float, float]
    regret: float
    illegal_moves: int
    by_stage: dict[str, GroupScores]
    by_theme: dict[str, GroupScores]
    rungs: dict[str, dict[str, float]]
    worst: list[WrongAnswer]
    warnings: list[str]

    def _blocks(self) -> list[Block]:
        return [
            f"{self.agent}: a best move in {self.accuracy:.3f} of {self.positions} positions, "
            f"95 % interval {span(self.interval)}",
            f"{self.rules} rules, exam version {self.version}; {self.regret:.3f} of value lost a "
            f"position, {self.illegal_moves} illegal moves",
            "",
            self._table("stage (open cells)", "best", self.by_stage),
            "",
            self._table("mistake", "avoided", self.by_theme),
            "",
            f"The rungs: {', '.join(f'{n} {scores[ALL]:.2f}' for n, scores in self._nearest(4))}",
            *(block for mistake in self.worst for block in _show_mistake(mistake, self.rules)),
        ]

    def _table(self, heading: str, share: str, groups: dict[str, GroupScores]) -> Table:
        rungs = dict(self._nearest(2))
        rows = [
            [
                f"{name} ({STAGES[name][0]}-{STAGES[name][-1]})" if name in STAGES else name,
                scores["positions"],
                f"{scores['accuracy']:.2f}",
                f"{scores['regret']:.2f}",
                *(f"{theirs[name]:.2f}" for theirs in rungs.values()),
            ]
            for name, scores in groups.items()
        ]
        return Table([heading, "of", share, "lost", *rungs], rows)

    def _nearest(self, count: int) -> list[tuple[str, dict[str, float]]]:
        by_distance = sorted(self.rungs.items(), key=lambda rung: abs(rung[1][ALL] - self.accuracy))
        return sorted(by_distance[:count], key=lambda rung: rung[1][ALL])


class _Paper(NamedTuple):
    """The exam of some rules, as arrays with a row for each position."""

    questions: list[exam_file.Question]
    states: Array
    open_cells: Array
    losses: Array  # (n, 82): what each move loses; an illegal one, as in the last column, the game
    legal: Array  # (n, 82)
    themes: Array  # (themes, n, 82): whether that move is that mistake


def exam(
    agent: AgentLike,
    rules: str | Rules | None = None,
    seed: int = 0,
    worst: int = 3,
    observation: str = "planes",
    on_progress: Callable[[float], None] = lambda _share: None,
) -> Exam:
    """Ask the agent for a move in 2,550 solved positions, and grade its answers.

    A mistake can have several themes. "Deeper" wins take more than one move, a draw is "let go" by
    a move that loses, and a "free move" comes from sending the opponent to a closed board.

    Args:
        agent, rules, seed, observation: As for `evaluate`.
        worst: How many of the costliest mistakes to show.
        on_progress: Is called with the share that is done.

    >>> from uttt_agents import exam
    >>> round(exam("cpu").accuracy, 3)
    0.352
    """
    player = make_agent(agent, observation)
    rules, worst = rules_for([player], rules), checks.integer("worst", worst, 0)
    if not player.takes_openings:
        raise OptionError(f"{player.name} can only play from the empty board, so it has no exam")
    preset, paper = exam_file.exam_preset(rules), _paper(rules)
    prepare(player, rules)
    failures = list[str]()
    answers = _answers(player, rules, checks.integer("seed", seed, 0), failures, on_progress)
    rows, columns = _cells_of(answers)
    lost, illegal = paper.losses[rows, columns], ~paper.legal[rows, columns]
    by_stage = {
        name: _scores(lost[np.isin(paper.open_cells, cells)]) for name, cells in STAGES.items()
    }
    by_theme = {
        name: _scores((lost * (moves[rows, columns] | illegal))[moves.any(axis=1)])
        for name, moves in zip(THEMES, paper.themes, strict=True)
        if moves.any()  # some rules have no draws
    }
    order = np.lexsort((paper.open_cells, -lost))[: min(worst, np.count_nonzero(lost))]
    overall = _scores(lost)
    refused = [(paper.legal[row], answers[row]) for row in rows[illegal & (answers != NO_MOVE)]]
    return Exam(
        agent=player.name,
        rules=preset,
        version=exam_file.VERSION,
        positions=overall["positions"],
        accuracy=overall["accuracy"],
        interval=overall["interval"],
        regret=overall["regret"],
        illegal_moves=int(illegal.sum()) - len(failures),
        by_stage=by_stage,
        by_theme=by_theme,
        rungs=rungs_scores().get(preset, {}),
        worst=[_mistake(paper.questions[row], int(answers[row])) for row in order],
        warnings=[
            *convention_warnings(player, rules, refused),
            *caveats_of(player, rules),
            *_warnings(player, int(illegal.sum()), failures),
        ],
    )


def exam_accuracy(agent: Agent, rules: Rules) -> Sample:
    """The share of best moves alone, without the report and its checks."""
    prepare(agent, rules)
    answers = _answers(agent, rules, 0, [], lambda _share: None)
    return _accuracy(_paper(rules).losses[_cells_of(answers)])


def rungs_scores() -> dict[str, dict[str, dict[str, float]]]:
    """By preset and by rung."""
    path = exam_file.FOLDER / "rungs.json"
    return dict(json.loads(path.read_text())) if path.exists() else {}  # absent during make_exam


@functools.cache
def _paper(rules: Rules) -> _Paper:
    questions = exam_file.exam_positions(rules)
    best = np.array([max(values.values()) for _, values in questions])
    losses = np.tile(best[:, None] + 1, CELLS + 1)
    legal, themes = np.zeros(losses.shape, bool), np.zeros((len(THEMES), *losses.shape), bool)
    for row, (game, values) in enumerate(questions):
        for move, value in values.items():
            losses[row, move], legal[row, move] = best[row] - value, True
            for theme in themes_of(game, move, best[row], value) if losses[row, move] else ():
                themes[THEMES.index(theme), row, move] = True
    states = exam_file.solved_positions(rules)[0]
    return _Paper(questions, states, np.array([*map(open_cells, states)]), losses, legal, themes)


def _answers(
    agent: Agent, rules: Rules, seed: int, failures: list[str], on_progress: Callable[[float], None]
) -> Array:
    """The agent's move in each position. A forfeit gives NO_MOVE, and a reason in `failures`."""
    states = _paper(rules).states
    streams, answers = new_streams(len(states), seed), np.full(len(states), NO_MOVE)
    size = 1 if agent.one_game_at_a_time else _BATCH
    for start in range(0, len(states), size):
        part = slice(start, start + size)
        answers[part], forfeits = ask_or_forfeit(agent, rules, states[part], streams[part])
        failures += map(str, forfeits.values())
        agent.release(states[part])
        on_progress(start / len(states))
    return answers


def _cells_of(answers: Array) -> tuple[Array, Array]:
    """The answers' rows and columns in the tables of a `_Paper`."""
    return np.arange(len(answers)), np.where((answers >= 0) & (answers < CELLS), answers, CELLS)


def _accuracy(lost: Array) -> Sample:
    return Sample(float(np.mean(lost == 0)), len(lost))


def _scores(lost: Array) -> GroupScores:
    sample = _accuracy(lost)
    return {
        "positions": len(lost),
        "mistakes": int(np.count_nonzero(lost)),
        "accuracy": sample.score,
        "interval": sample.interval,
        "regret": float(lost.mean()),
    }


def _mistake(question: exam_file.Question, move: int) -> WrongAnswer:
    game, values = question
    best = max(values.values())
    return {
        "position": game.position(),
        "move": move,
        "best": best,
        "got": values.get(move, -1),
        "themes": themes_of(game, move, best, values[move]) if move in values else [],
        "moves": [{"move": each, "value": value} for each, value in values.items()],
    }


def _show_mistake(mistake: WrongAnswer, rules: str) -> Iterator[Block]:
    move, values = mistake["move"], {each["move"]: each["value"] for each in mistake["moves"]}
    labels = {m: f"[{SIGNS[v]}]" if m == move else f" {SIGNS[v]} " for m, v in values.items()}
    game = Game.from_position(mistake["position"], rules)
    played = describe_move(move) if move in values else f"the illegal move {move}"
    themes = "".join(f"; {theme}" for theme in mistake["themes"])
    yield from ("", f"{describe_turn(game)}; W, = and L are what each move leads to.")
    yield Verbatim(draw_board(game.state, labels=labels))
    yield f"It played {played}, and {describe_loss(mistake['best'], mistake['got'])}{themes}"


def _warnings(agent: Agent, not_legal: int, failures: list[str]) -> Iterator[str]:
    if failures:
        positions = counted(len(failures), "position")
        yield f"{agent.name} failed in {positions}, first by: {failures[0]}"
    if illegal := not_legal - len(failures):
        advice = f"; try legal:{agent.name}" if agent.has_opinion else ""
        yield f"{agent.name} gave {counted(illegal, 'illegal answer')}, counted as wrong{advice}"
