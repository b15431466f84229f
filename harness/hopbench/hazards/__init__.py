"""Scenarios that are known to break loaders. Each is a function of a `Stage`, and runs in a child of its own."""
