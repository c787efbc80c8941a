"""Agents made of another: `sample:`, `legal:`, `noisy:` and `isolated:`."""
