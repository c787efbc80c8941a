"""Noticing what makes a score mislead: habits, conventions, and the warnings of a report."""
