"""The CUDA kernels, in Triton. `sampler.CudaSampler` drives them, and they give the CPU kernels' batches.

Within one launch, programs share an address only by reading it or by atomic operations whose outcome is the
same in any order. All else that one pass leaves for another crosses the end of a launch.

`device` and `index` need no Triton.
"""
