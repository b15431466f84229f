"""The parent's side of one scenario on one backend: running it, ending its program, and seeing what is left behind."""

import os
import re
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from hopbench.backends.backend_info import BackendInfo
from hopbench.hazards.catalogue import Scenario
from hopbench.hazards.context import BUILDING
from hopbench.schema.messages import PrepareScenario, RunScenario
from hopbench.schema.outcome import Outcome
from hopbench.supervisor.child_process import Child, ChildLostError, Timeouts
from hopbench.supervisor.driver import ChildFailedError, Driver, failure, temporary_folder
from hopbench.supervisor.evidence import SHARED_MEMORY
from hopbench.supervisor.known_causes import Cause
from hopbench.supervisor.namespaces import AMPLE_SHM_BYTES, isolating, namespace_error
from hopsampler.errors import counted, listing
from hopsampler.system.stall_watch import TICK

ORPHANS = Cause(
    "orphans",
    "Workers outlive the program. Torch's workers end with their parent, but under forkserver that is a "
    "server which they keep alive",
    "Kill the program's whole process group, or use fork or spawn",
)
LEFTOVERS = Cause(
    "leftover-files",
    "Files outlive the program. Each torch worker has a folder for a socket, which stays if the worker is killed",
    "Remove them by hand, or give each run a TMPDIR and a /dev/shm of its own",
)
LEAK = Cause(
    "leak",
    "The loader does not release all the resources that it takes",
    "Rebuild the loader every few epochs, and give the rerun command to its maintainers",
)
# Merely importing a framework leaves these files, and a temporary folder that holds the last.
_IMPORT_LEFTOVERS = re.compile(r"__KMP_REGISTERED_LIB_|torchinductor_")
_TORCH_IMPORT_FILE = "_remote_module_non_scriptable.py"


class CancelledError(Exception):
    """The run was interrupted."""


class CaseRunner:
    """After `run`, `versions` has those of the backend, if it could start."""

    def __init__(self, backend: BackendInfo, timeouts: Timeouts, cancelled: threading.Event) -> None:
        self.versions: dict[str, str] = {}
        self._backend, self._timeouts, self._cancelled = backend, timeouts, cancelled
        self._driver = Driver(backend.python, "hopbench.hazards.child", timeouts, self._tick)

    @property
    def _child(self) -> Child:
        return self._driver.children[0]

    def run(self, name: str, scenario: Scenario) -> Outcome:
        """`name` is the case's, as in small-shm/64mb-fork."""
        launcher: list[str] = []
        if not namespace_error():
            launcher = isolating(scenario.shared_bytes or AMPLE_SHM_BYTES, self._backend.capabilities.private_network)
        with ExitStack() as resources:
            try:
                folder = resources.enter_context(temporary_folder())
                resources.enter_context(self._driver)
                self._driver.start(launcher, {"TMPDIR": folder})
                self.versions = self._driver.ask(PrepareScenario(self._backend.name, name)).versions
            except ChildFailedError as error:
                return replace(error.outcome, step="importing")
            if launcher:
                self._child.process_group.gauge.follow_private(self._child.pid)
            outcome = self._run_scenario()
            if outcome.verdict == "ok" and (at_the_end := self._end_program(scenario, folder)):
                outcome = replace(at_the_end, step="ending")
        texts = {name: text for name, text in vars(outcome).items() if isinstance(text, str)}
        return replace(outcome, **{name: text.replace(folder, "$TMPDIR") for name, text in texts.items()})  # type: ignore[arg-type]

    def _tick(self) -> None:
        if self._cancelled.is_set():
            raise CancelledError
        self._child.process_group.probe()

    def _run_scenario(self) -> Outcome:
        try:
            judged = self._driver.ask(RunScenario())
            outcome = judged.outcome
            if judged.is_leak:
                outcome = failure("wrong", outcome.reason, self._child.process_group.evidence(), LEAK)
        except ChildFailedError as error:
            outcome = error.outcome
        if outcome.verdict == "refused" and self._child.note != BUILDING:
            outcome = replace(outcome, verdict="failed")
        return replace(outcome, step=self._child.note) if outcome.is_bad else outcome

    def _end_program(self, scenario: Scenario, folder: str) -> Outcome | None:
        """What goes wrong as the program ends, or None."""
        self._tick()  # so that the workers are known before they lose their parent
        try:
            if scenario.killed:
                self._child.kill_alone()
            else:
                self._child.dismiss(self._tick)
        except ChildLostError as error:
            return failure(error.verdict, f"as the program ended, {error.reason}", error.evidence)
        must_leave_no_files = scenario.must_leave_no_files or self._backend.capabilities.our_loader
        return self._orphans() or (self._leftover_files(folder) if must_leave_no_files else None)

    def _orphans(self) -> Outcome | None:
        """Processes get as long to exit as a silent child gets to deliver a batch."""
        processes, seconds = self._child.process_group, self._timeouts.deadline
        give_up = time.monotonic() + seconds
        while survivors := processes.all_processes():
            if time.monotonic() > give_up:
                reason = f"{counted(len(survivors), 'process', 'es')} outlived the program by {seconds:g} s"
                return failure("wrong", reason, processes.evidence(stall=reason), ORPHANS)
            self._tick()
            time.sleep(TICK)
        return None

    def _leftover_files(self, folder: str) -> Outcome | None:
        processes = self._child.process_group
        paths = [f"{SHARED_MEMORY}/{name}" for name in processes.gauge.private_files()]
        with suppress(OSError):
            names = [name for name in os.listdir(folder) if not Path(folder, name, _TORCH_IMPORT_FILE).exists()]
            paths += [f"$TMPDIR/{name}" for name in names]
        if leftovers := sorted(path for path in paths if not _IMPORT_LEFTOVERS.search(path)):
            return failure("wrong", f"the program left {listing(leftovers, 3)}", processes.evidence(), LEFTOVERS)
        return None
