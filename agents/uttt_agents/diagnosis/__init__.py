"""Why an agent wins or loses: the exam, the analysis of games, and watching it think."""
