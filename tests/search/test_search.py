import copy
import itertools

import gymnasium
import numpy as np
import pytest

from naive import NaiveGame
from support import ENV_ID, endgame, random_game
from uttt_agents import Champion, Mcts, TimedChampion, Tuning, evaluate, make_agent
from uttt_agents.champion.puct import Thinker, grow
from uttt_agents.evaluation.matches.match import Match
from uttt_agents.search import tree
from uttt_env import PRESETS, AgentError, Game, OptionError, Rules

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("rules", PRESETS)
@pytest.mark.parametrize("name", ["mcts:30000", "champion:30000", "champion:10000ms"])
def test_small_endgames_are_played_perfectly(name, rules):
    agent = make_agent(name)
    for seed in range(25):
        game = endgame(seed, rules, 8)
        naive = NaiveGame(game.rules, moves=game.moves)
        assert -naive.after(agent.choose(game)).minimax() == naive.minimax()


@pytest.mark.parametrize("rules", PRESETS)
def test_the_rungs_stand_in_order(rules):
    rungs = ["random", "mcts:10", "mcts:100", "champion:1", "champion:100"]
    for weaker, stronger in itertools.pairwise(rungs):
        assert evaluate(stronger, weaker, 100, rules=rules).interval[0] > 0.5


@pytest.mark.parametrize("make", [Mcts, Champion])
def test_threads_change_no_move(make):
    def moves(threads):
        match = Match.between(make(50, threads=threads), make_agent("random"))
        return [game.moves for game in match.play(range(20))]

    assert moves(1) == moves(3)


@pytest.mark.parametrize("make", [Mcts, Champion])
def test_a_full_tree_still_gives_a_move(make, monkeypatch):
    monkeypatch.setattr(tree, "MOST_NODES", 300)
    assert len(tree.new_tree(5000).nodes) == 300
    assert make(5000).choose(Game()) in range(81)


def test_the_tree_is_kept_for_a_continuation_only():
    game = random_game(0, plies=6)
    thinker = Thinker(Champion()._evaluator(game.rules), game.rules)
    move = thinker.think(game.state, deadline=0)
    fresh = thinker.nodes[0]["visits"]
    game = game.after([move, thinker.nodes[thinker.best_reply(thinker.best_reply(0))]["move"]])
    assert thinker.think(game.state, deadline=0) in game.legal_moves()
    assert thinker.nodes[0]["visits"] > fresh
    thinker.think(random_game(1, plies=8).state, deadline=0)
    assert thinker.nodes[0]["visits"] == fresh


def test_every_value_in_the_tree_stays_between_a_loss_and_a_win():
    grown, guide = tree.new_tree(2000), Champion()._evaluator(Rules())
    for game in random_game(3).history()[:-1]:
        tree.clear(grown)
        grow(grown, guide, tree.ROOT, game.state, 2000)
        assert np.abs(grown.nodes["value"][: grown.size[0]]).max() <= 1


def test_the_timed_champion_plays_whole_games_and_can_be_copied():
    agent = TimedChampion(2)
    assert evaluate(agent, "random", 4).wins == 4
    assert evaluate(copy.deepcopy(agent), "random", 2, rules="super").wins == 2


def test_searches_are_opponents_in_a_vector_environment():
    envs = gymnasium.make_vec(ENV_ID, 16, opponent=["mcts:20", "champion:1"])
    envs.reset(seed=0)
    envs.step(np.full(16, 40))
    assert all(len(envs.game(index).moves) == 2 for index in range(16))


def test_custom_rules_need_matching_weights():
    with pytest.raises(AgentError, match=r"none for Rules\(.*use mcts"):
        evaluate("champion", rules=Rules(full_board="filler"))
    assert evaluate("champion:1", "random", 2, rules=Rules(starter="random")).games == 2


@pytest.mark.parametrize("name", ["mcts:", "mcts:0", "mcts:1e3", "champion:-1", "champion:9s"])
def test_a_bad_budget(name):
    with pytest.raises(OptionError, match=r"simulations|expansions"):
        make_agent(name)


def test_the_champion_never_misses_a_win_in_one():
    for seed in range(20):
        finished = random_game(seed)
        if finished.result != "draw":
            game = finished.at(len(finished.moves) - 1)
            assert game.after([Champion(1).choose(game)]).result == game.to_move


def test_the_champion_takes_a_tuning():
    assert Champion(tuning=Tuning(trust=1)).tuning.trust == 1
