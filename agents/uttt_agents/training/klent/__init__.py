"""`uttt train --algorithm klent`: search-free self-play."""
