"""`hopbench tune`: finding the fastest correct loader configuration for one graph on this machine.

`search` races `attempt`s from each backend's `space` of configurations. `advice` sums up, with `code` for each winner.
"""
