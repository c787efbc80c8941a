"""Where work runs: on threads, on Ray, and in child processes."""
