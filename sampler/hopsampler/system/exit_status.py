"""Describing how a process ended, for error messages."""

import signal

from hopsampler.system.limits import out_of_memory_kills


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def describe_exit(code: int, earlier_memory_kills: int) -> str:
    """A return code as a phrase, such as `was killed by SIGSEGV`.

    `earlier_memory_kills` is what `out_of_memory_kills()` returned when the process started.
    """
    if code >= 0:
        return f"exited with status {code}"
    name = signal_name(-code)
    if -code == signal.SIGKILL and out_of_memory_kills() > earlier_memory_kills:
        return f"was killed by {name} as the kernel ran out of memory"
    return f"was killed by {name}"
