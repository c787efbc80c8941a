"""Ranking agents: comparisons, the ladder, series and tournaments."""
