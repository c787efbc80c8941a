"""Loading what a run is given: a network, opponents, a teacher, or weights to start from."""
