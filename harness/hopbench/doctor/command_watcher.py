"""Runs a user's command, and reports its crash or stall. It is not interfered with, unless `--kill` ends a stall."""

import math
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

from hopbench.doctor.output_relay import OutputRelay
from hopbench.doctor.signal_forwarding import forwarding_signals
from hopbench.supervisor.blocked_processes import waits_for_input
from hopbench.supervisor.child_process import Timeouts
from hopbench.supervisor.evidence import Evidence
from hopbench.supervisor.process_group import ProcessGroup
from hopsampler.errors import InputError, ResourceError, check_seconds, quote
from hopsampler.system.exit_status import describe_exit
from hopsampler.system.limits import out_of_memory_kills
from hopsampler.system.stall_watch import TICK, StallWatch

# Probing takes at most this share of one core, however many processes the machine has.
_PROBING_SHARE = 0.02
# How long to wait for output from the command's remaining processes once it has exited.
_DRAIN_SECONDS = 0.5


@dataclass(frozen=True)
class Incident:
    """A crash or a stall."""

    description: str  # completes "the command ..."
    evidence: Evidence
    mid_line: bool  # whether the command's last line on standard error is unfinished


def timeouts_from_flags(deadline: float | None, limit: float | None) -> Timeouts:
    """Training may compute for hours without printing, so `limit` is infinite unless it is given."""
    if limit is not None:
        return Timeouts.of(deadline, limit)
    if deadline is None:
        return Timeouts(limit=math.inf)
    return Timeouts(deadline=check_seconds("--deadline", deadline), limit=math.inf)


def watch(command: Sequence[str], timeouts: Timeouts, kill: bool, report: Callable[[Incident], None]) -> int:
    """Run the command, and return its exit status as a shell would.

    `report` is called once per stall, and for a failure that was not caused by an interrupt.
    """
    with ExitStack() as resources:
        process_group = resources.enter_context(closing(ProcessGroup()))
        memory_kills_before = out_of_memory_kills()
        relay = resources.enter_context(closing(OutputRelay(process_group.record_output)))
        process = _start(command, process_group, relay)
        signals = resources.enter_context(forwarding_signals(process))
        previous_handler = signal.signal(signal.SIGWINCH, lambda *_: relay.resize())
        resources.callback(signal.signal, signal.SIGWINCH, previous_handler)
        for stall in _stalls(process, process_group, relay, timeouts):
            evidence = process_group.evidence(stall=stall)
            report(Incident(f"has stalled: it {stall}", evidence, mid_line=not relay.at_line_start))
            relay.at_line_start = True
            if kill:
                signals.append(signal.SIGKILL)
                process_group.kill()
        _drain(relay)
        code = process.returncode
        status = code if code >= 0 else 128 - code
        if code and not _was_interrupted(status, signals):
            description = describe_exit(code, memory_kills_before)
            report(Incident(description, process_group.evidence(code), mid_line=not relay.at_line_start))
        if relay.write_error and not status:
            raise ResourceError(
                f"some of the command's output could not be written ({relay.write_error}): free some space"
            )
    if code == -signal.SIGINT:  # a shell continues its loop or script unless we die of the same signal
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    return status


def _was_interrupted(status: int, signals: Sequence[int]) -> bool:
    """Whether the command was asked to stop, by a signal, by Ctrl-C, or because its reader had gone."""
    if any(number not in (signal.SIGUSR1, signal.SIGUSR2) for number in signals):
        return True
    return status in (128 + signal.SIGINT, 128 + signal.SIGPIPE)


def _start(command: Sequence[str], process_group: ProcessGroup, relay: OutputRelay) -> subprocess.Popen[bytes]:
    """The command keeps our process group, standard input and inherited descriptors, as if the shell had started it."""
    try:
        environment = process_group.environment(os.environ)
        process = subprocess.Popen(command, env=environment, stdout=relay.stdout, stderr=relay.stderr, close_fds=False)
    except OSError as error:
        fix = "give a program and its arguments, as in `hopbench doctor -- python train.py`"
        raise InputError(f"cannot run {quote(command[0])} ({error.strerror}): {fix}") from error
    finally:
        relay.close_command_ends()
    process_group.adopt(process.pid)
    return process


class _WorkMeter:
    """Adds up the work that the command's processes do, probing them only as often as `_PROBING_SHARE` allows."""

    def __init__(self, process_group: ProcessGroup, longest_interval: float) -> None:
        self._process_group = process_group
        self._longest_interval = longest_interval
        self._next_probe = 0.0
        self._work = 0.0

    def probe_if_due(self) -> None:
        start = time.monotonic()
        if start < self._next_probe:
            return
        self._process_group.probe()
        self._work += self._process_group.tree.work()
        affordable_interval = (time.monotonic() - start) / _PROBING_SHARE
        self._next_probe = start + max(TICK, min(affordable_interval, self._longest_interval))

    def take_work(self) -> float:
        """The work since the last call."""
        work, self._work = self._work, 0.0
        return work


def _stalls(
    process: subprocess.Popen[bytes], process_group: ProcessGroup, relay: OutputRelay, timeouts: Timeouts
) -> Iterator[str]:
    """Relay output until the command exits, and yield a description of every stall that follows some progress."""
    meter = _WorkMeter(process_group, longest_interval=timeouts.deadline / 4)

    def new_watch() -> StallWatch:
        return StallWatch(meter.take_work, timeouts.deadline, timeouts.limit)

    stall_watch = new_watch()
    last_stall = None
    while process.poll() is None:
        if relay.pump(TICK):
            stall_watch = new_watch()
            last_stall = None
        process_group.gauge.read(())  # reads only shared memory, which costs next to nothing
        meter.probe_if_due()
        if stall := stall_watch.check():
            worked_in_between = stall_watch.was_busy and not stall.startswith("kept busy")
            is_new = stall != last_stall or worked_in_between
            if is_new and not any(waits_for_input(member.pid) for member in process_group.tree.members()):
                yield stall.replace("delivered", "printed")
            stall_watch = new_watch()
            last_stall = stall


def _drain(relay: OutputRelay) -> None:
    """Relay the last output. What is already in the pipes is always relayed, however slow our reader is."""
    end = time.monotonic() + _DRAIN_SECONDS
    while relay.is_open and time.monotonic() < end:
        relay.pump(TICK)
    for _ in range(64):  # bounded, because a surviving process may print forever
        if not relay.pump(0):
            return
