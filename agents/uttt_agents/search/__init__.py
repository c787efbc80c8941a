"""Players that look ahead: Monte Carlo tree search, the champion and the exact solver."""
