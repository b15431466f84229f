"""Judges a loader that a user has built, by reading its graph, its settings and its seeds from the loader itself."""
