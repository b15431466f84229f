"""Putting into words how a process ended."""

import signal

from hopbench.processes.limits import out_of_memory_kills


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def describe_exit(code: int, earlier_memory_kills: int) -> str:
    """`was killed by SIGSEGV`, from a return code and `out_of_memory_kills()` as it was at the start."""
    if code >= 0:
        return f"exited with status {code}"
    name = signal_name(-code)
    if -code == signal.SIGKILL and out_of_memory_kills() > earlier_memory_kills:
        return f"was killed by {name} as the kernel ran out of memory"
    return f"was killed by {name}"
