"""PUCT over a whole batch of games at once, guided by a network: one call for each simulation.

Usage: batched_search.py AGENT [SIMULATIONS], where AGENT gives probabilities and values.
"""

import sys

import numpy as np

from uttt_agents import evaluate
from uttt_env import Agent, Batch, make_agent

EXPLORATION = 1.0


class Search(Agent):
    """Each game's tree has a node for each simulation. Node k of game g is row k * n + g."""

    def __init__(self, guide, simulations):
        self.guide, self.simulations = make_agent(guide), simulations

    def act(self, batch):
        count, roots = len(batch), np.arange(len(batch))
        nodes = batch.as_games()[np.tile(roots, self.simulations + 1)]
        shape = (len(nodes), 81)
        self.priors, self.totals, self.visits = np.zeros(shape), np.zeros(shape), np.zeros(shape)
        self.legal, self.children = np.zeros(shape, bool), np.full(shape, -1)
        self.values = np.zeros(len(nodes))  # for the side to move
        self.assess(nodes, roots)
        for simulation in range(1, self.simulations + 1):
            path, leaves, actions = self.descend(roots)
            # A descent ends at a finished game, or else at a move that gets a new node.
            grows = actions >= 0
            new, grown = simulation * count + roots[grows], nodes[leaves[grows]]
            rewards, ended = grown.play(actions[grows])
            nodes[new], self.values[new] = grown, -rewards
            self.assess(nodes, new[~ended])
            self.children[leaves[grows], actions[grows]] = new
            leaves[grows] = new
            self.back_up(path, self.values[leaves])
        return (self.visits + 0.5 * self.priors)[roots].argmax(axis=1)

    def assess(self, nodes, rows):
        if len(rows):
            games = nodes[rows]
            self.priors[rows], self.values[rows] = self.guide.opinion(Batch.of(games))
            self.legal[rows] = games.observe()[1]

    def descend(self, roots):
        """Each level's (games, nodes, actions); the last nodes; and the untried moves, or -1."""
        path, at, untried, games = [], roots.copy(), np.full(len(roots), -1), roots
        while len(games):
            rows = at[games]
            visits = self.visits[rows]
            means = (self.totals[rows] + self.values[rows, None]) / (visits + 1)
            reach = EXPLORATION * np.sqrt(visits.sum(axis=1, keepdims=True) + 1)
            # A floor under the priors, because a sharp policy would never try a second move.
            scores = means + reach * (self.priors[rows] + 0.1) / (visits + 1)
            actions = np.where(self.legal[rows], scores, -np.inf).argmax(axis=1)
            path.append((games, rows, actions))
            children = self.children[rows, actions]
            untried[games[children < 0]] = actions[children < 0]
            games, children = games[children >= 0], children[children >= 0]
            at[games] = children
            games = games[self.legal[children].any(axis=1)]
        return path, at, untried

    def back_up(self, path, values):
        for games, rows, actions in reversed(path):
            values[games] *= -1  # one ply up, the other side is to move
            self.totals[rows, actions] += values[games]
            self.visits[rows, actions] += 1


if __name__ == "__main__":
    guide, simulations = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 32
    print(evaluate(Search(guide, simulations), opponent=guide, games=200))
