"""Drawing a position from its row alone, which lets a `Game` show itself."""
