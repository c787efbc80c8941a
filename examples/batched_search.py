"""Self-play with `Search`, as AlphaZero gathers its data, and what the search adds to its guide.

Usage: batched_search.py AGENT [SIMULATIONS], where AGENT gives probabilities and values.
"""

import sys

from uttt_agents import Search, evaluate
from uttt_env import Games

guide, simulations = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 32
search = Search(guide, simulations)

games, examples = Games(64, rules=search.rules or "standard", seed=0), []
for _ in range(20):
    found = search.run(games, explore=True)
    examples += zip(games.observe()[0], found.policies, found.values, strict=True)
    games.restart(games.play(found.actions)[1])
print(f"{len(examples)} positions, each with a policy and a value to train towards")

print(evaluate(search, opponent=guide, games=200))
