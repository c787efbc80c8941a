"""Measuring agents: matches, scores, ratings."""
