"""Counting the instructions of one epoch, from inside a process that runs under Valgrind's callgrind tool.

It uses only the standard library, since `public_api_child` imports it beside an older hopbench.
"""

import ctypes
import gc
import mmap
import os
import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

# The folder to which callgrind writes. If it is not set, this is a rehearsal outside Valgrind.
DUMPS_VARIABLE = "HOPBENCH_CALLGRIND_DUMPS"

# The numbers of Valgrind's client requests.
_RUNNING_ON_VALGRIND = 0x1001
_DUMP, _ZERO, _START, _STOP = (0x4354_0000 + number for number in (0, 1, 4, 5))
# A client request is a sequence of instructions that does nothing on a real CPU, and that Valgrind recognizes. With
# it as machine code, users need no C compiler. This is `long request(long arguments[6])` for x86-64.
_REQUEST_CODE = bytes.fromhex(
    "4889f8"  # mov rax, rdi
    "31d2"  # xor edx, edx: the result outside Valgrind
    "48c1c703 48c1c70d 48c1c73d 48c1c733"  # rol rdi, by 3, 13, 61 and 51
    "4887db"  # xchg rbx, rbx
    "4889d0"  # mov rax, rdx
    "c3"  # ret
)
_Arguments = ctypes.c_ulong * 6


@cache
def _executable_page() -> mmap.mmap:
    page = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    page.write(_REQUEST_CODE)
    return page


def count_epoch(epoch: Callable[[], Iterable[object]]) -> float:
    """The instructions per batch of a second epoch. The first does the one-time work. In a rehearsal this is 0."""
    address = ctypes.addressof(ctypes.c_char.from_buffer(_executable_page()))
    request = ctypes.CFUNCTYPE(ctypes.c_ulong, _Arguments)(address)
    start, zero, dump, stop = (_Arguments(number) for number in (_START, _ZERO, _DUMP, _STOP))
    folder = os.environ.get(DUMPS_VARIABLE)
    if folder and not request(_Arguments(_RUNNING_ON_VALGRIND)):
        raise RuntimeError("Valgrind does not follow a script that starts Python: name the interpreter itself")

    # When a collection happens depends on all that the process did before.
    gc.disable()
    try:
        _run(epoch)
        request(start)
        request(zero)
        num_batches = _run(epoch)
        request(dump)
        request(stop)
    finally:
        gc.enable()
    if not num_batches:
        raise RuntimeError("an epoch gave no batches")
    return _take_total(Path(folder)) / num_batches if folder else 0.0


def _run(epoch: Callable[[], Iterable[object]]) -> int:
    num_batches = 0
    for _batch in epoch():  # held until the next one arrives, as in a training loop
        num_batches += 1
    return num_batches


def _take_total(folder: Path) -> int:
    (dump,) = folder.glob(f"{os.getpid()}.*")
    (total,) = re.findall(rb"^summary: (\d+)", dump.read_bytes(), re.MULTILINE)
    dump.unlink()
    return int(total)
