"""The patterns that every built-in network sees, and the torch modules made of them."""
