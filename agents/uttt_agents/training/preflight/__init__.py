"""What is checked before a run begins: a dry run of the user's network, and memory."""
