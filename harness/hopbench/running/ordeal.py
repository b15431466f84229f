"""One case of a hazard on one backend, as the parent steers it: its child, its end, and what it leaves behind."""

import os
import re
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from hopbench.errors import counted, listing
from hopbench.hazards.catalogue import Scenario
from hopbench.hazards.stage import BUILDING
from hopbench.processes.causes import Cause
from hopbench.processes.channel import Message
from hopbench.processes.evidence import SHARED_MEMORY
from hopbench.processes.namespaces import AMPLE, isolating, no_namespace
from hopbench.processes.supervisor import ChildLostError, Patience
from hopbench.processes.watch import TICK
from hopbench.running.answers import answer_of, trouble
from hopbench.running.contenders import Contender
from hopbench.running.environment import start_child

ORPHANS = Cause(
    "orphans",
    "Workers outlive the program. Torch's end when their parent does, which under forkserver is a server that they "
    "keep alive",
    "Kill the program's whole process group, or use fork or spawn",
)
LEFTOVERS = Cause(
    "leftover-files",
    "Files outlive the program. Each torch worker has a folder for a socket, which stays if the worker is killed",
    "Remove them by hand, or give each run a TMPDIR and a /dev/shm of its own",
)
LEAK = Cause(
    "leak",
    "The loader does not give back all that it takes",
    "Build the loader anew every few epochs, and give the rerun command to its maintainers",
)
# What merely importing a framework leaves.
_NOT_THE_LOADERS = re.compile(r"__KMP_REGISTERED_LIB_|torchinductor_")
_TORCHS = "_remote_module_non_scriptable.py"  # in a temporary folder of its own


class CancelledError(Exception):
    """The run was interrupted."""


class Ordeal:
    def __init__(self, contender: Contender, patience: Patience, cancelled: threading.Event) -> None:
        self._contender, self._patience, self._cancelled = contender, patience, cancelled

    def run(self, name: str, scenario: Scenario) -> Message:
        """The verdict of the case `name`, with the backend's `versions` if it could start."""
        launcher = [] if no_namespace() else isolating(scenario.shared_bytes or AMPLE, self._contender.private_network)
        with (
            tempfile.TemporaryDirectory(prefix="hb", ignore_cleanup_errors=True) as folder,
            start_child(self._contender.python, self._patience, launcher, {"TMPDIR": folder}) as self._child,
        ):
            ready = self._ask({"do": "prepare", "backend": self._contender.name, "case": name})
            if "verdict" in ready:
                return ready | {"step": "importing"}
            if launcher:
                self._child.family.gauge.follow_private(self._child.pid)
            outcome = self._ask({"do": "endure"})
            if outcome.pop("leak", False):
                outcome = trouble("wrong", outcome["reason"], self._child.family.evidence(), LEAK)
            if outcome["verdict"] == "refused" and self._child.note != BUILDING:
                outcome["verdict"] = "failed"
            if outcome["verdict"] == "ok":
                tidy = scenario.tidy or self._contender.our_loader
                outcome = self._end(scenario) or self._orphans() or (tidy and self._leftovers(folder)) or outcome
            elif outcome["verdict"] != "skipped":
                outcome["step"] = self._child.note
            return ready | {
                field: value.replace(folder, "$TMPDIR") if isinstance(value, str) else value
                for field, value in outcome.items()
            }

    def _ask(self, request: Message) -> Message:
        self._child.send(request)
        return answer_of(self._child, self._tick)

    def _tick(self) -> None:
        if self._cancelled.is_set():
            raise CancelledError
        self._child.family.probe()

    def _end(self, scenario: Scenario) -> Message | None:
        self._tick()  # so that the workers are known before they lose their parent
        try:
            self._child.kill_alone() if scenario.killed else self._child.dismiss(self._tick)
        except ChildLostError as error:
            return trouble(error.verdict, f"as the program ended, {error.reason}", error.evidence) | {"step": "ending"}
        return None

    def _orphans(self) -> Message | None:
        """Processes get as long to go as a silent child gets to deliver."""
        family, give_up = self._child.family, time.monotonic() + self._patience.deadline
        while survivors := family.everyone():
            if time.monotonic() > give_up:
                reason = (
                    f"{counted(len(survivors), 'process', 'es')} outlived the program by {self._patience.deadline:g} s"
                )
                return trouble("wrong", reason, family.evidence(stall=reason), ORPHANS) | {"step": "ending"}
            self._tick()
            time.sleep(TICK)
        return None

    def _leftovers(self, folder: str) -> Message | None:
        family = self._child.family
        files = [f"{SHARED_MEMORY}/{name}" for name in family.gauge.private_files()]
        with suppress(OSError):
            files += [f"$TMPDIR/{name}" for name in os.listdir(folder) if not Path(folder, name, _TORCHS).exists()]
        if files := sorted(path for path in files if not _NOT_THE_LOADERS.search(path)):
            reason = f"the program left {listing(files, 3)}"
            return trouble("wrong", reason, family.evidence(), LEFTOVERS) | {"step": "ending"}
        return None
