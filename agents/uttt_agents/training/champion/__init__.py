"""`uttt selfplay`: search-guided self-play, which makes the weights of a champion."""
