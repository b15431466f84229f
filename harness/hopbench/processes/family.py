"""A supervised process and all that comes of it: finding them, looking at them, and ending them."""

import os
import secrets
import signal
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from hopbench.processes.channel import STACKS_VARIABLE
from hopbench.processes.evidence import Evidence, Gauge
from hopbench.processes.stacks import StackFile
from hopbench.processes.tree import Tree, is_alive, own_shared_files
from hopbench.processes.waits import Sighting, sightings

# A signal that is ignored by default, so that sending it can harm no process.
_STACK_SIGNAL = signal.SIGURG
# Every descendant inherits this variable, which finds even those that left the group and lost their parent.
_MARK_VARIABLE = "HOPBENCH_SUPERVISED"
_STARTUP = str(Path(__file__).with_name("startup"))
_OUTPUT_BYTES = 16_000
_MOST_STACKS = 200


class Family:
    """Start a process with `environment`, and then `adopt` it."""

    def __init__(self) -> None:
        self._mark, self._stacks = secrets.token_hex(8), StackFile()
        self._output = b""
        self.gauge = Gauge()

    def environment(self, given: Mapping[str, str]) -> dict[str, str]:
        return {
            **given,
            "PYTHONPATH": os.pathsep.join(filter(None, [_STARTUP, given.get("PYTHONPATH")])),
            STACKS_VARIABLE: f"/proc/{os.getpid()}/fd/{self._stacks.fileno()}",
            _MARK_VARIABLE: self._mark,
        }

    def adopt(self, pid: int) -> None:
        self._pid, self.tree = pid, Tree(pid)

    def hear(self, data: bytes) -> None:
        """Take in something that it printed."""
        self._output = (self._output + data)[-_OUTPUT_BYTES:]

    @property
    def output(self) -> str:
        """The end of what it has printed."""
        return self._output.decode(errors="replace").strip()

    def everyone(self) -> list[psutil.Process]:
        found = dict.fromkeys(self.tree.members())
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.environ().get(_MARK_VARIABLE) == self._mark and is_alive(process):
                    found[process] = None
        return list(found)

    def probe(self) -> None:
        """Note how much shared memory and how many descriptors are in use, for the evidence."""
        self.gauge.read(self.tree.members())

    def survey(self) -> list[Sighting]:
        """What every process is waiting for, with its Python stacks."""
        return sightings(
            self.everyone()[:_MOST_STACKS], self._pid, lambda pid: self._stacks.request(pid, _STACK_SIGNAL)
        )

    def evidence(self, code: int | None = None, error: str = "", stall: str = "") -> Evidence:
        """All that is known, after it ended with `code`, or raised with the traceback `error`, or stalled."""
        self.probe()
        output = f"{self.output}\n{error}".strip()
        return Evidence(
            output, code, stall, self._stacks.crashes(), self.survey() if stall else [], self.gauge.pressure()
        )

    def kill(self, all_at_once: int | None = None) -> None:
        """End them all, and wait until they are gone. `all_at_once` is a process group that is theirs alone."""
        give_up, everyone = time.monotonic() + 10, self.everyone()
        files = own_shared_files(everyone, self.tree.every_pid)
        if all_at_once and any(process.pid == all_at_once for process in everyone):  # so that none can fork meanwhile
            with suppress(OSError):
                os.killpg(all_at_once, signal.SIGKILL)
        while everyone and time.monotonic() < give_up:
            for process in everyone:
                with suppress(psutil.Error):
                    process.kill()
            time.sleep(0.02)
            everyone = self.everyone()
        for path in files:  # the process that would have removed them died with the rest
            with suppress(OSError):
                path.unlink()

    def close(self) -> None:
        self._stacks.close()
        self.gauge.close()
