"""Playing matches and reporting them: the loop, its results, `evaluate`, and recording."""
