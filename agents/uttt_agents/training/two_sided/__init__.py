"""KLENT, AlphaZero and imitation, in which one network learns from the moves of both sides."""
