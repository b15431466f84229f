"""Tracking speed and correctness over the commits of any git repository.

A commit is copied and built (`trees`), and measured through an entry point that runs beside it (`sides`). The gate,
`bisect`, the asv suites and the reruns of a history all work this way.
"""
