"""Compiles a kernel's PTX for the CPU, and runs it."""

import ctypes
import hashlib
import subprocess
from pathlib import Path

from filelock import FileLock

from support.ptx.parser import parse
from support.ptx.translator import translate

HERE = Path(__file__).parent


class Launch(ctypes.Structure):
    """As `machine.c` declares it."""

    _fields_ = (
        ("parameters", ctypes.POINTER(ctypes.c_uint64)),
        ("buffers", ctypes.POINTER(ctypes.c_uint64)),
        ("num_buffers", ctypes.c_uint32),
        ("programs", ctypes.c_uint32),
        ("threads", ctypes.c_uint32),
        ("shared_bytes", ctypes.c_uint32),
        ("seed", ctypes.c_uint32),
    )


def build_library(source, name, cache, *flags):
    """Compile C into a shared library, once for all the processes that share `cache`. Returns its path."""
    library = cache / hashlib.sha256(source.encode()).hexdigest()[:16] / name
    library.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(library.with_name("lock")):
        if not library.exists():
            (source_file := library.with_name("source.c")).write_text(source)
            partial = library.with_name("partial")
            options = ["-O1", "-fwrapv", "-fno-strict-aliasing", "-shared", "-fPIC", *flags]
            subprocess.run(["cc", *options, source_file, "-o", partial], check=True)
            partial.rename(library)
    return library


class Executor:
    """One kernel, ready to run on the CPU."""

    def __init__(self, ptx, cache):
        entry = parse(ptx)
        self.name, self.parameters = entry.name, entry.parameters
        run_thread, num_registers = translate(entry)
        source = f"#define NUM_REGISTERS {num_registers}\n{(HERE / 'machine.c').read_text()}\n{run_thread}\n"
        self._run_launch = ctypes.CDLL(build_library(source, f"{entry.name}.so", cache)).run_launch
        self._run_launch.restype = ctypes.c_char_p

    def run(self, values, buffers, programs, threads, shared_bytes, seed):
        """Returns the first fault as text, or None. `buffers` holds the (start, end) of all that it may touch."""
        bounds = [bound for buffer in buffers for bound in buffer]
        launch = Launch(_words(values), _words(bounds), len(buffers), programs, threads, shared_bytes, seed)
        fault = self._run_launch(ctypes.byref(launch))
        return fault and fault.decode()


def _words(values):
    return (ctypes.c_uint64 * len(values))(*values)
