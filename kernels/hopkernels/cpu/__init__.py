"""The CPU kernels, in Numba. `sampler.CpuSampler` drives them.

Threads are Python's, over functions that release the GIL: OpenMP and Numba's own thread pools do not
survive a fork.
"""
