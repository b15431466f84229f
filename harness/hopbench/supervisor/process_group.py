"""Finds, inspects and kills a supervised process and all its descendants."""

import os
import secrets
import signal
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

from hopbench.supervisor.blocked_processes import BlockedProcess, inspect_processes
from hopbench.supervisor.channel import STACKS_VARIABLE
from hopbench.supervisor.evidence import Evidence, Gauge
from hopsampler.system.process_tree import ProcessTree, is_alive, leaked_shm_files
from hopsampler.system.stacks import StackFile

# Requests a process's Python stacks. It is ignored by default, so it cannot harm a process that has no handler.
_STACK_SIGNAL = signal.SIGURG
# Every descendant inherits this variable, which identifies even those that left the group and lost their parent.
_MARK_VARIABLE = "HOPBENCH_SUPERVISED"
STARTUP_FOLDER = str(Path(__file__).with_name("startup"))
_MAX_OUTPUT_BYTES = 16_000
_MAX_INSPECTED_PROCESSES = 200
_KILL_TIMEOUT = 10


class ProcessGroup:
    """Start a process with the variables from `environment`, and then pass its id to `adopt`."""

    def __init__(self) -> None:
        self._mark = secrets.token_hex(8)
        self._stacks = StackFile()
        self._output = b""
        self.gauge = Gauge()

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        """Return `base` with the variables that mark a process and make it report its stacks."""
        return {
            **base,
            "PYTHONPATH": os.pathsep.join(filter(None, [STARTUP_FOLDER, base.get("PYTHONPATH")])),
            STACKS_VARIABLE: f"/proc/{os.getpid()}/fd/{self._stacks.fileno()}",
            _MARK_VARIABLE: self._mark,
        }

    def adopt(self, pid: int) -> None:
        self._root_pid = pid
        self.tree = ProcessTree(pid)

    def record_output(self, data: bytes) -> None:
        """Record output that the processes printed."""
        self._output = (self._output + data)[-_MAX_OUTPUT_BYTES:]

    @property
    def output(self) -> str:
        """The tail of the recorded output."""
        return self._output.decode(errors="replace").strip()

    def all_processes(self) -> list[psutil.Process]:
        """Return all live processes, including those that have left the tree."""
        processes = self.tree.members()
        marked = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.environ().get(_MARK_VARIABLE) == self._mark and is_alive(process):
                    marked.append(process)
        return list(dict.fromkeys([*processes, *marked]))

    def probe(self) -> None:
        """Record the use of shared memory and file descriptors, for the evidence."""
        self.gauge.read(self.tree.members())

    def survey(self) -> list[BlockedProcess]:
        """Return what each process is waiting for, with its Python stacks."""
        processes = self.all_processes()[:_MAX_INSPECTED_PROCESSES]
        return inspect_processes(processes, self._root_pid, lambda pid: self._stacks.request(pid, _STACK_SIGNAL))

    def evidence(self, code: int | None = None, error: str = "", stall: str = "") -> Evidence:
        """Collect the evidence after the root exited with `code`, reported the traceback `error`, or stalled."""
        self.probe()
        return Evidence(
            output=f"{self.output}\n{error}".strip(),
            code=code,
            stall=stall,
            crashes=self._stacks.crashes(),
            blocked_processes=self.survey() if stall else [],
            pressure=self.gauge.pressure(),
        )

    def kill(self, process_group_id: int | None = None) -> None:
        """Kill all the processes, and wait until they are gone.

        `process_group_id` is the id of a POSIX process group that contains no other process. That group is killed with
        one signal, so that no member can fork in the meantime.
        """
        deadline = time.monotonic() + _KILL_TIMEOUT
        survivors = self.all_processes()
        shared_files = leaked_shm_files(survivors, self.tree.all_pids)
        if process_group_id and any(process.pid == process_group_id for process in survivors):
            with suppress(OSError):
                os.killpg(process_group_id, signal.SIGKILL)
        while survivors and time.monotonic() < deadline:
            for process in survivors:
                with suppress(psutil.Error):
                    process.kill()
            time.sleep(0.02)
            survivors = self.all_processes()
        for path in shared_files:  # the helper that would have removed them was killed too
            with suppress(OSError):
                path.unlink()

    def close(self) -> None:
        self._stacks.close()
        self.gauge.close()
