"""Compiling a kernel in another process, since Numba compiles only one function at a time.

That process only fills the cache. If it fails in any way, the kernel is compiled on first use as usual.
"""

import multiprocessing
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numba

from hopkernels.cpu.jit import needs_caching

# It takes this process's search path first, so that it compiles the same sources. The first batch waits for it, so it
# does without what a kernel does not need: SciPy, which Numba would import, garbage collection, and an orderly exit.
_PROGRAM = """
import gc, importlib, os, pickle, sys
gc.disable()
sys.modules["scipy"] = None
sys.path[:] = pickle.load(sys.stdin.buffer)
module, name, types = pickle.load(sys.stdin.buffer)
getattr(importlib.import_module(module), name).compile(types)
os._exit(0)
"""
_TIMEOUT = 60.0


@contextmanager
def compiling_on_second_core(kernel: Any, *examples: object) -> Iterator[bool]:
    """Compile `kernel` for the examples' types while the block runs. Gives False if there is no need, or no core."""
    types = tuple(map(numba.typeof, examples))
    process = None
    # In a worker process, the other workers are using the other cores.
    has_spare_core = len(os.sched_getaffinity(0)) > 1 and multiprocessing.parent_process() is None
    if has_spare_core and sys.executable and not hasattr(sys, "frozen") and needs_caching(kernel, types):
        with suppress(OSError):
            process = subprocess.Popen(
                [sys.executable, "-I", "-c", _PROGRAM],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
    if process is None:
        yield False
        return
    with process:
        try:
            assert process.stdin
            with suppress(OSError):
                process.stdin.write(pickle.dumps(sys.path) + pickle.dumps((kernel.__module__, kernel.__name__, types)))
            yield True
            with suppress(subprocess.TimeoutExpired):
                process.wait(_TIMEOUT)
        finally:
            process.kill()
