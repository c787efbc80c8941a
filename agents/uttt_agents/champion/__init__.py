"""The champion: a value network, the search that it guides, and the weights that ship."""
