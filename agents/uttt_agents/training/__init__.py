"""Learning: a folder for each learner, beside what they share."""
