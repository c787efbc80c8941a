"""Making the exam's positions: python benchmarks/make_exam.py FOLDER

The games have four random opening moves, and then one move in ten is random. Each gives at most one
position to a stage. Every budget is in nodes and every draw is seeded, so any machine makes the
same set.
"""

import argparse
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from uttt_agents.champion.agents import Champion
from uttt_agents.diagnosis.exam import ALL, Exam, exam
from uttt_agents.evaluation.exam_file import STAGES, Question
from uttt_agents.evaluation.ratings.ladder import ladder
from uttt_agents.search.solver import Solver
from uttt_env.engine.moves import open_cells
from uttt_env.engine.state import CELLS
from uttt_env.game import Game
from uttt_env.players.baselines import RandomAgent
from uttt_env.rules import PLAYERS, PRESETS, Rules
from uttt_env.support import files
from uttt_env.symmetry import COUNT, transform_observations

POSITIONS_A_STAGE = 850
_EXPANSIONS = 30
_OPENING, _RANDOM_MOVE_RATE = 4, 0.1
_NODES_A_POSITION = 3_000_000
_ILLEGAL = -2  # in place of a move's value


def make_questions(
    rules: Rules, per_stage: int = POSITIONS_A_STAGE, seed: int = 0
) -> list[Question]:
    """Solved positions in which the moves differ in value, stage by stage."""
    found: dict[str, list[Question]] = {stage: [] for stage in STAGES}
    seen, solver = set[bytes](), Solver()
    for number in itertools.count():
        wanted = [stage for stage in STAGES if len(found[stage]) < per_stage]
        if not wanted:
            break
        for stage, game in _candidates(rules, np.random.default_rng([seed, number])):
            likeness = symmetric_key(game)
            if stage in wanted and likeness not in seen:
                seen.add(likeness)
                values = _move_values(solver, game)
                if values and len(set(values.values())) > 1:
                    found[stage].append((game, values))
    return [question for questions in found.values() for question in questions]


def symmetric_key(game: Game) -> bytes:
    """The same for positions that the mover sees alike, up to a symmetry."""
    planes = np.stack([game.observe()[0]] * COUNT)
    return bytes(min(each.tobytes() for each in transform_observations(planes, np.arange(COUNT))))


def _candidates(rules: Rules, rng: np.random.Generator) -> Iterator[tuple[str, Game]]:
    """Play one game, and draw one of its positions for each stage that it reached."""
    game = Game(rules, PLAYERS[rng.integers(2)] if rules.starter == "random" else "X")
    champion, chance = Champion(_EXPANSIONS, threads=1), RandomAgent()
    by_stage: dict[str, list[Game]] = {stage: [] for stage in STAGES}
    while not game.result:
        cells = open_cells(game.state)
        for stage, span in STAGES.items():
            if cells in span and len(game.legal_moves()) > 1:
                by_stage[stage].append(game)
        at_random = len(game.moves) < _OPENING or rng.random() < _RANDOM_MOVE_RATE
        player = chance if at_random else champion
        game = game.after([player.choose(game, int(rng.integers(2**32)))])
    for stage, positions in by_stage.items():
        if positions:
            yield stage, positions[rng.integers(len(positions))]


def mark_rungs() -> dict[str, dict[str, dict[str, float]]]:
    """The accuracy of every rung in the exams that ship, as `rungs.json` holds it."""
    return {
        preset: {rung: _accuracies(exam(rung, rules)) for rung in ladder(rules)}
        for preset, rules in PRESETS.items()
    }


def save_questions(questions: list[Question], path: Path) -> None:
    positions = np.array([game.position() for game, _ in questions], np.bytes_)
    values = np.full((len(questions), CELLS), _ILLEGAL, np.int8)
    for row, (_, by_move) in zip(values, questions, strict=True):
        row[list(by_move)] = list(by_move.values())
    with files.atomic_write(path) as file:
        np.savez_compressed(file, positions=positions, values=values)


def _move_values(solver: Solver, game: Game) -> dict[int, int] | None:
    """Each legal move's value for the mover, or None if that takes too many nodes."""
    values, limit = {}, solver.nodes + _NODES_A_POSITION
    for move in game.legal_moves():
        reply = solver.value(game.after([move]).state, nodes=limit)
        if reply is None:
            return None
        values[move] = -reply
    return values


def _accuracies(result: Exam) -> dict[str, float]:
    groups = result.by_stage | result.by_theme
    shares = {ALL: result.accuracy} | {name: group["accuracy"] for name, group in groups.items()}
    return {name: round(share, 3) for name, share in shares.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets a file for each preset, and rungs.json")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    for preset, rules in PRESETS.items():
        save_questions(make_questions(rules, seed=given.seed), given.folder / f"{preset}.npz")
    files.write_json(given.folder / "rungs.json", mark_rungs())


if __name__ == "__main__":
    main()
