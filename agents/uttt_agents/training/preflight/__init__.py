"""What is checked before a run begins: the user's network, a dry run, and memory."""
