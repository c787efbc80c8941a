"""Learning: MaskablePPO on the environment, and search-guided self-play."""
