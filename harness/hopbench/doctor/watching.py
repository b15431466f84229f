"""Running the user's own command under the supervisor. It is left alone, unless it stalls and we may kill it."""

import math
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

from hopbench.doctor.forwarding import forwarding
from hopbench.doctor.relay import Relay
from hopbench.errors import InputError, ResourceError, check_seconds, quote
from hopbench.processes.endings import describe_exit
from hopbench.processes.evidence import Evidence
from hopbench.processes.family import Family
from hopbench.processes.limits import out_of_memory_kills
from hopbench.processes.supervisor import Patience
from hopbench.processes.waits import waits_for_input
from hopbench.processes.watch import TICK, Watch

# Probing takes at most this share of one core, however many processes the machine has.
_PROBING_SHARE = 0.02
# How long the command's last processes get to finish printing.
_LAST_WORDS = 0.5


@dataclass(frozen=True)
class Incident:
    """A crash or a stall. `mid_line` says that the command's last line on standard error has no end."""

    what: str
    evidence: Evidence
    mid_line: bool


def patience_of(deadline: float | None, limit: float | None) -> Patience:
    """Training may rightly compute in silence for hours, so there is no limit unless one is given."""
    if limit is None:
        return Patience(Patience.deadline if deadline is None else check_seconds("--deadline", deadline), math.inf)
    return Patience.of(deadline, limit)


def watch(command: Sequence[str], patience: Patience, kill: bool, report: Callable[[Incident], None]) -> int:
    """Gives the exit status, as a shell would. Each stall is reported once, and so is an end that nobody asked for."""
    with ExitStack() as resources:
        family, memory_kills = resources.enter_context(closing(Family())), out_of_memory_kills()
        relay = resources.enter_context(closing(Relay(family.hear)))
        process = _start(command, family, relay)
        asked = resources.enter_context(forwarding(process))
        resources.callback(signal.signal, signal.SIGWINCH, signal.signal(signal.SIGWINCH, lambda *_: relay.resize()))
        for stall in _stalls(process, family, relay, patience):
            report(Incident(f"has stalled: it {stall}", family.evidence(stall=stall), not relay.at_line_start))
            relay.at_line_start = True
            if kill:
                asked.append(signal.SIGKILL)
                family.kill()
        _drain(relay)
        code = process.returncode
        status = code if code >= 0 else 128 - code
        interrupted = set(asked) - {signal.SIGUSR1, signal.SIGUSR2} or status - 128 in (signal.SIGINT, signal.SIGPIPE)
        if code and not interrupted:
            report(Incident(describe_exit(code, memory_kills), family.evidence(code), not relay.at_line_start))
        if relay.lost and not status:
            raise ResourceError(f"some of the command's output could not be written ({relay.lost}): free some space")
    if code == -signal.SIGINT:  # a shell goes on with its loop or script unless we end as the command did
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    return status


def _start(command: Sequence[str], family: Family, relay: Relay) -> subprocess.Popen[bytes]:
    """It stays in our process group and keeps our standard input and inherited descriptors, as if we were not here."""
    try:
        environment = family.environment(os.environ)
        process = subprocess.Popen(command, env=environment, stdout=relay.stdout, stderr=relay.stderr, close_fds=False)
    except OSError as error:
        fix = "give a program and its arguments, as in `hopbench doctor -- python train.py`"
        raise InputError(f"cannot run {quote(command[0])} ({error.strerror}): {fix}") from error
    finally:
        relay.started()
    family.adopt(process.pid)
    return process


def _stalls(process: subprocess.Popen[bytes], family: Family, relay: Relay, patience: Patience) -> Iterator[str]:
    """Until the command ends: how it has stalled, each time that it does after some progress."""
    due, worked = 0.0, 0.0

    def work() -> float:
        nonlocal worked
        done, worked = worked, 0.0
        return done

    def afresh() -> Watch:
        return Watch(work, patience.deadline, patience.limit)

    watching, reported = afresh(), None
    while process.poll() is None:
        if relay.pump(TICK):
            watching, reported = afresh(), None
        family.gauge.read(())  # shared memory alone, which costs next to nothing
        if (start := time.monotonic()) >= due:
            family.probe()
            worked += family.tree.work()
            due = start + max(TICK, min((time.monotonic() - start) / _PROBING_SHARE, patience.deadline / 4))
        if stall := watching.check():
            is_new = stall != reported or (watching.was_busy and not stall.startswith("kept busy"))
            if is_new and not any(waits_for_input(each.pid) for each in family.tree.members()):
                yield stall.replace("delivered", "printed")
            watching, reported = afresh(), stall


def _drain(relay: Relay) -> None:
    """What the pipes hold goes on in any case, however slow our reader is."""
    end = time.monotonic() + _LAST_WORDS
    while relay.is_open and time.monotonic() < end:
        relay.pump(TICK)
    for _ in range(64):  # bounded, since a survivor may print without end
        if not relay.pump(0):
            return
