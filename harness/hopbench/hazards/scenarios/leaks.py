"""Scenarios in which a loader must release memory and file descriptors: over many epochs, and after held batches."""

import gc
import multiprocessing
import os
from contextlib import suppress

import numpy as np

from hopbench.conformance.context import NotApplicableError
from hopbench.hazards.context import HazardContext, LeakError
from hopbench.hazards.scenarios.graphs import node_input
from hopbench.hazards.scenarios.shared_memory import limit_descriptors
from hopsampler.graph.arrays import Array
from hopsampler.system.limits import format_bytes, read_counters

NUM_EPOCHS = 200
NUM_HELD_BATCHES = 500
_WARM_UP_EPOCHS = 20
_NUM_READINGS = 10
# Leaking one descriptor per epoch exceeds this by far, and so does leaking one batch, of about 400 kB, per epoch.
_ALLOWED_GROWTH = {"private memory": 32e6, "shared memory": 16e6, "descriptors": 40}


def _usage() -> Array:
    """Return the total usage of this process and its workers, in the order of `_ALLOWED_GROWTH`."""
    if "Pss_Anon" not in read_counters("/proc/self/smaps_rollup"):
        raise NotApplicableError("this kernel does not report a process's private and shared memory separately")
    total = np.zeros(len(_ALLOWED_GROWTH))
    for pid in (os.getpid(), *(process.pid for process in multiprocessing.active_children())):
        with suppress(OSError):
            memory = read_counters(f"/proc/{pid}/smaps_rollup")
            total += (memory.get("Pss_Anon", 0), memory.get("Pss_Shmem", 0), len(os.listdir(f"/proc/{pid}/fd")))
    return total


def _expect_no_growth(before: Array, after: Array, resources: tuple[str, ...], when: str) -> None:
    for (resource, allowed), growth in zip(_ALLOWED_GROWTH.items(), after - before, strict=True):
        if resource in resources and growth > allowed:
            amount = f"{growth:.0f}" if resource == "descriptors" else format_bytes(growth)
            raise LeakError(f"no growth in {resource} {when}", f"{amount} more")


def many_epochs(context: HazardContext) -> None:
    """The loader is tuned, which gives it persistent workers, in which a leak accumulates.

    Usage varies with the batches in flight, so the minimum of several readings is taken at the start and the end.
    """
    loader = context.build_loader(node_input(num_batches=4), tuned=True)
    early_epochs = range(_WARM_UP_EPOCHS, _WARM_UP_EPOCHS + _NUM_READINGS)
    late_epochs = range(NUM_EPOCHS - _NUM_READINGS, NUM_EPOCHS)
    readings = []
    for epoch in range(NUM_EPOCHS):
        for step, _ in enumerate(loader.epoch()):
            if step == 2 and (epoch in early_epochs or epoch in late_epochs):
                readings.append(_usage())
    loader.validate()
    before = np.min(readings[:_NUM_READINGS], axis=0)
    after = np.min(readings[-_NUM_READINGS:], axis=0)
    _expect_no_growth(before, after, tuple(_ALLOWED_GROWTH), f"from epoch {_WARM_UP_EPOCHS} to epoch {NUM_EPOCHS}")


def held_batches(context: HazardContext) -> None:
    """Private memory is not compared, because malloc may keep freed memory."""
    limit_descriptors()
    loader = context.build_loader(node_input(num_batches=NUM_HELD_BATCHES, batch_size=16))
    loader.validate()
    before = _usage()
    context.note(f"holding {NUM_HELD_BATCHES} batches")
    loader.validate(list(loader.epoch()))
    gc.collect()
    _expect_no_growth(before, _usage(), ("shared memory", "descriptors"), "once the batches are dropped")
