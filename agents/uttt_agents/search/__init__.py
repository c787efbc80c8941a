"""Search that needs no weights: the shared tree, Monte Carlo search and the exact solver."""
