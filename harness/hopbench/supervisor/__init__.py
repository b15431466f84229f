"""Running child processes that may crash or hang, and diagnosing them when they do."""
