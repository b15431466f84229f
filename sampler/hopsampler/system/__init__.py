"""Operating system helpers: memory limits, files and child processes. Nothing here knows about graphs."""
