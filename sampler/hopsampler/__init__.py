"""The library that a training script runs: graphs, samplers and loaders.

It is internal. Import its public names from `hopbench`.
"""
