"""Search without weights of its own: Monte Carlo, guided by an agent, minimax, and the solver."""
