"""`hopbench hazards`: scenarios that are known to crash or hang loaders. Each runs in its own child process."""
