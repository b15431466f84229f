"""Scenarios about what a loader gives back: over many epochs, and after hundreds of batches were held."""

import gc
import multiprocessing
import os
from contextlib import suppress

import numpy as np

from hopbench.conformance.subject import NotApplicableError
from hopbench.graphs.arrays import Array
from hopbench.hazards.inputs import node_work
from hopbench.hazards.sharing import limit_descriptors
from hopbench.hazards.stage import LeakError, Stage
from hopbench.processes.limits import format_bytes, read_counters

EPOCHS, HELD = 200, 500
_WARM_UP, _READINGS = 20, 10
# What may be gained of each. One descriptor an epoch is far more, and so is one batch, of about 400 kB.
_ALLOWED = {"private memory": 32e6, "shared memory": 16e6, "descriptors": 40}


def _usage() -> Array:
    """Of this process and its workers, in the order of `_ALLOWED`."""
    if "Pss_Anon" not in read_counters("/proc/self/smaps_rollup"):
        raise NotApplicableError("this kernel does not tell a process's private memory from its shared memory")
    total = np.zeros(len(_ALLOWED))
    for pid in (os.getpid(), *(process.pid for process in multiprocessing.active_children())):
        with suppress(OSError):
            memory = read_counters(f"/proc/{pid}/smaps_rollup")
            total += (memory.get("Pss_Anon", 0), memory.get("Pss_Shmem", 0), len(os.listdir(f"/proc/{pid}/fd")))
    return total


def _require_flat(before: Array, after: Array, names: tuple[str, ...], when: str) -> None:
    for (name, allowed), growth in zip(_ALLOWED.items(), after - before, strict=True):
        if name in names and growth > allowed:
            amount = f"{growth:.0f} more" if name == "descriptors" else f"{format_bytes(growth)} more"
            raise LeakError(f"the same {name} {when}", amount)


def many_epochs(stage: Stage) -> None:
    """With persistent workers, where a leak adds up. Batches come and go, so each end is the least of its readings."""
    loading, readings = stage.load(node_work(batches=4), tuned=True), []
    for epoch in range(EPOCHS):
        for number, _ in enumerate(loading.epoch()):
            if number == 2 and (0 <= epoch - _WARM_UP < _READINGS or epoch >= EPOCHS - _READINGS):
                readings.append(_usage())
    loading.judge()
    before, after = np.min(readings[:_READINGS], axis=0), np.min(readings[-_READINGS:], axis=0)
    _require_flat(before, after, tuple(_ALLOWED), f"after {EPOCHS} epochs as after {_WARM_UP}")


def held_batches(stage: Stage) -> None:
    """Private memory is not judged, since malloc may keep what is freed."""
    limit_descriptors()
    loading = stage.load(node_work(batches=HELD, batch_size=16))
    loading.judge()
    before = _usage()
    stage.note(f"holding {HELD} batches")
    loading.judge(list(loading.epoch()))
    gc.collect()
    _require_flat(before, _usage(), ("shared memory", "descriptors"), "once the batches are dropped")
