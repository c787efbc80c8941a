import copy
import hashlib

import numpy as np
import pytest

from naive import LINES, NaiveGame, action_of, board_and_cell, has_line
from support import random_game
from uttt_agents import export, make_agent
from uttt_env import PRESETS, Batch, Games

pytest.importorskip("sb3_contrib")
import torch

from uttt_agents.layers import Tactics

RIVAL = {"X": "O", "O": "X"}


def lines_begun(places, place, side):
    """The lines through an empty place that hold one mark of `side` and nothing else."""
    held = ([places[each] for each in line] for line in LINES if place in line)
    return sum(line.count(side) == 1 and line.count(None) == 2 for line in held)


def with_mark(places, place, side):
    return [side if each == place else held for each, held in enumerate(places)]


def naive_facts(game, action, side):
    """What would follow if `side` were to mark that cell, whatever board it has been sent to."""
    board, cell = board_and_cell(action)
    if game.boards[board]:
        return {}

    def is_decisive(board, side):
        return has_line(with_mark(game.boards, board, side), side)

    facts = {
        "decisive": is_decisive(board, side),
        "promising": lines_begun(game.boards, board, side) > 0,
    }
    if game.cells[board][cell]:
        return facts
    turn, rival = copy.copy(game), RIVAL[side]
    turn.to_move = side
    after = turn.after(action)
    replies = map(board_and_cell, after.legal_moves())
    taken = {at for at, mark in replies if has_line(with_mark(after.cells[at], mark, rival), rival)}
    return facts | {
        "empty": True,
        "wins": after.boards[board] == side,
        "threat": lines_begun(game.cells[board], cell, side) > 0,
        "fork": lines_begun(game.cells[board], cell, side) > 1,
        "gives": bool(taken),
        "loses": any(is_decisive(each, rival) for each in taken),
        "wins game": after.result == side,
        "frees": after.boards[cell] is not None,
        "gives promising": any(lines_begun(game.boards, each, rival) for each in taken),
    }


def naive_planes(game):
    mover, other = (
        [naive_facts(game, action, side) for action in range(81)]
        for side in (game.to_move, game.waiting)
    )

    def traps(action, *faults):
        replies = [other[action_of(board_and_cell(action)[1], cell)] for cell in range(9)]
        bad = [any(reply[fault] for fault in faults) for reply in replies if "empty" in reply]
        return "empty" in mover[action] and bool(bad) and all(bad)

    for_both = "wins", "threat", "fork", "decisive", "promising", "gives", "loses"
    planes = [(side, name) for name in for_both for side in (mover, other)]
    planes += [(mover, name) for name in ("wins game", "frees", "gives promising")]
    return [
        *game.planes(game.to_move),
        *([facts.get(name, False) for facts in side] for side, name in planes),
        [traps(action, "gives", "frees") for action in range(81)],
        [traps(action, "loses") for action in range(81)],
    ]


def planes_of(games):
    return torch.tensor(Games.of(games).observe("box")[0])


@pytest.fixture(scope="module")
def positions():
    return [game for seed in range(30) for game in random_game(seed).history()[seed % 3 : -1 : 3]]


def test_every_plane_is_what_the_naive_rules_say(positions):
    ours = Tactics()(planes_of(positions)).flatten(2).numpy()
    naive = [naive_planes(NaiveGame(PRESETS["standard"], moves=game.moves)) for game in positions]
    np.testing.assert_array_equal(ours, np.array(naive))
    assert ours.shape[1] == Tactics.planes
    assert ours.sum(axis=(0, 2)).min() > 10


def test_the_planes_are_frozen(positions):
    planes = Tactics()(planes_of(positions)).to(torch.int8).numpy()
    assert hashlib.sha256(planes.tobytes()).hexdigest()[:16] == "dfa41b22bc14f973"


def test_tactics_has_no_weights_and_accepts_arbitrary_numbers(positions):
    tactics, planes = Tactics(), planes_of(positions[:20])
    assert (tactics.state_dict(), list(tactics.parameters())) == ({}, [])
    for kind in torch.int8, torch.float64, torch.bfloat16:
        assert torch.equal(tactics(planes.to(kind)), tactics(planes).to(kind))
    assert torch.equal(tactics(planes[:1]), tactics(planes)[:1])
    assert tactics(planes).is_contiguous()
    for noise in 9 * torch.randn(50, 6, 9, 9), torch.ones(50, 6, 9, 9):
        assert tactics(noise).shape == (50, Tactics.planes, 9, 9)
    with pytest.raises(TypeError, match=r"takes planes \(n, 6, 9, 9\), not \(20, 486\)"):
        tactics(planes.flatten(1))


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_tactics_exports_to_onnx(positions):
    mix = torch.nn.Conv2d(Tactics.planes, 1, 1)
    network = torch.nn.Sequential(Tactics(), mix, torch.nn.Flatten())
    export(network, "net.onnx")
    batch = Batch.of(Games.of(positions))
    exported, original = (make_agent(each).opinion(batch)[0] for each in ("net.onnx", network))
    assert exported == pytest.approx(original, abs=1e-5)
