"""The yardstick: a fixed piece of work whose time tells how fast the machine is at this moment.

A shared machine's speed can move by a factor of two within hours. A time divided by the yardstick's
moves far less, so it can be compared across runs. The work is of a sampler's kind: scattered reads
that miss the core's own caches, and random draws. It uses none of the code that is being measured.
"""

import time
from functools import cache

import numpy as np

from hopbench.graphs.arrays import Array

_TABLE, _READS, _SHUFFLED = 1 << 21, 400_000, 170_000


@cache
def _arrays() -> tuple[Array, Array, Array, Array]:
    places = np.random.RandomState(0).randint(_TABLE, size=_READS)
    return np.arange(_TABLE), places, np.zeros_like(places), np.arange(_SHUFFLED)


def yardstick() -> float:
    """Its seconds: about 0.008. A change to this work must raise `TIMING_VERSION`."""
    table, places, read, shuffled = _arrays()
    times = []
    for _ in range(3):  # the first pass may find the core asleep and its caches cold
        random, start = np.random.RandomState(0), time.perf_counter()
        table.take(places, out=read, mode="wrap")
        random.shuffle(shuffled)
        times.append(time.perf_counter() - start)
    return sorted(times)[1]
