"""Who moves: the agent protocol, the baselines, networks, and the names that stand for them."""
