"""Neighbour-sampling kernels: arrays in, arrays out."""
