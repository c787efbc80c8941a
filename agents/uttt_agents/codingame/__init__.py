"""The CodinGame protocol, both ways: outside bots as agents, and agents as bots."""
