"""Playing and replaying in a terminal: one model of the sitting, and two fronts over it."""
