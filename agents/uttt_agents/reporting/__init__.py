"""Results as text, tables, pictures and logs."""
