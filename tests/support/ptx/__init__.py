"""A CUDA driver for tests, which runs the PTX that Triton compiles on the CPU.

Triton's interpreter skips the compiler and the launch path. This driver sits below both: Triton's real C launcher
packs the arguments and calls `cuLaunchKernelEx` in a stand-in `libcuda.so.1`, which runs the kernel's PTX.

- `libcuda.c` is that library, and `driver` connects it to Triton.
- `parser` reads PTX, and `translator` turns it into one C function that runs one thread.
- `machine.c` schedules those threads and checks their memory accesses. `executor` compiles and calls it.

It does not model ptxas, the timing of streams, or the GPU's memory model.
"""
