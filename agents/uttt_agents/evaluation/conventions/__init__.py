"""Noticing a model that follows other conventions than ours, for its cells or for its values."""
