"""Playing and replaying in a terminal: one model of the session, and two fronts over it."""
