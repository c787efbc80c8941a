"""Self-play games, turned into examples for the network to learn from."""

import math

import numpy as np

from uttt_agents.champion.network import Network
from uttt_agents.champion.puct import Evaluator, Tuning, grow
from uttt_agents.networks.patterns import pattern_of
from uttt_agents.search.tree import ROOT, Tree, best_child, children_of, clear, new_tree
from uttt_env.arrays import Array
from uttt_env.engine.chance import below, new_streams, random_move, uniform
from uttt_env.engine.jit import kernel
from uttt_env.engine.moves import play, winning_move
from uttt_env.engine.state import CELLS, FORCED, MOVER, NO_MOVE, RESULT, UNDECIDED, copy_state

EXAMPLE = np.dtype(
    [
        ("patterns", np.uint16, (9,)),  # from the mover's side
        ("forced", np.uint8),
        ("detour", np.bool_),  # the move played from here was clearly not the best
        ("target", np.float32),  # the mover's value
    ]
)
MOST_OPENING_MOVES = 8
RANDOM_MOVE_RATE = 0.04  # the search also scores bad moves, so the network must see them
NOISE = 0.03  # the scale of the Gumbel noise on each move's value
DETOUR = 0.08  # after a move that loses this much, the return is not bootstrapped
LOOKAHEAD = 0.7  # the lambda of TD(lambda) over the search values
_TUNING = Tuning(exploration=0.35, widening=0.0, temperature=0.2, inertia=1.0)  # for small trees


def play_examples(network: Network, count: int, expansions: int, key: tuple[int, ...]) -> Array:
    """One unit of work: at least `count` examples from whole games, determined by `key`."""
    examples = np.empty(count + CELLS, EXAMPLE)
    evaluator = Evaluator(network.tables, network.new_hidden(), _TUNING)
    tree = new_tree(expansions * CELLS)
    empty, state = network.rules.empty_state(), network.rules.empty_state()
    stream = new_streams(1, *key)[0]
    return examples[: _play_games(tree, evaluator, empty, state, expansions, stream, examples)]


@kernel
def _play_games(
    tree: Tree,
    evaluator: Evaluator,
    empty: Array,
    state: Array,
    expansions: int,
    stream: Array,
    out: Array,
) -> int:
    written = 0
    while written + CELLS <= len(out):
        copy_state(empty, state)
        for _ in range(below(stream, MOST_OPENING_MOVES + 1)):
            play(state, random_move(state, stream))
        written += _play_game(tree, evaluator, state, expansions, stream, out[written:])
    return written


@kernel
def _play_game(
    tree: Tree, evaluator: Evaluator, state: Array, expansions: int, stream: Array, out: Array
) -> int:
    nodes = tree.nodes
    clear(tree)
    root, plies = ROOT, 0
    # The search sees a win in one by itself, so the network need not learn those.
    while state[RESULT] == UNDECIDED and winning_move(state) == NO_MOVE:
        grow(tree, evaluator, root, state, expansions)
        if nodes[root].children == 0:  # the tree is full
            break
        best = nodes[best_child(nodes, root, evaluator.tuning.trust)]
        root = _explore(nodes, root, evaluator.tuning.trust, stream)
        example = out[plies]
        for board in range(9):
            example.patterns[board] = pattern_of(state, state[MOVER] & 1, board)
        example.forced, example.target = state[FORCED], best.value
        example.detour = best.value - nodes[root].value > DETOUR
        play(state, nodes[root].move)
        plies += 1
    for ply in range(plies - 2, -1, -1):
        if not out[ply].detour:
            out[ply].target = (1 - LOOKAHEAD) * out[ply].target - LOOKAHEAD * out[ply + 1].target
    return plies


@kernel
def _explore(nodes: Array, index: int, trust: float, stream: Array) -> int:
    """The child to play: nearly the best, and now and then any."""
    if uniform(stream) < RANDOM_MOVE_RATE:
        return int(nodes[index].first_child + below(stream, nodes[index].children))
    best, best_score = 0, -math.inf
    for candidate in children_of(nodes, index):
        child = nodes[candidate]
        noise = -NOISE * math.log(-math.log(uniform(stream)))
        score = child.value + trust * math.log(1 + child.visits) + noise
        if score > best_score:
            best, best_score = candidate, score
    return best
