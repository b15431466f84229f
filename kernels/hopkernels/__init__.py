"""Neighbor sampling kernels: arrays in, arrays out.

- `interface`: the inputs and outputs of a sampler, and the terms that all kernels use. Read it first.
- `random_stream`: the definition of the random numbers, which every device must reproduce.
- `cpu` (Numba) and `cuda` (Triton): the kernels. The same operation has the same file name in both.
- `cache`: the folder that holds compiled kernels.
- `interrupts`: postpones Ctrl-C where it would leave a lock held or a thread behind.
"""
