"""The yardstick: a fixed NumPy task, whose time protocol 1 of the entry point gives beside each round.

Only the asv suites of release 7597b76 read it. Dividing by it adds more noise than it removes, so today's suites
divide by the time of a pinned commit instead.
"""

import time
from functools import cache

import numpy as np

from hopsampler.graph.arrays import Array

_TABLE, _READS, _SHUFFLED = 1 << 21, 400_000, 170_000


@cache
def _arrays() -> tuple[Array, Array, Array, Array]:
    places = np.random.RandomState(0).randint(_TABLE, size=_READS)
    return np.arange(_TABLE), places, np.zeros_like(places), np.arange(_SHUFFLED)


def time_yardstick(timings: list[float]) -> None:
    """Append its seconds, which are about 0.008."""
    table, places, read, shuffled = _arrays()
    times = []
    for _ in range(3):  # the first pass may find the core asleep and its caches cold
        random, start = np.random.RandomState(0), time.perf_counter()
        table.take(places, out=read, mode="wrap")
        random.shuffle(shuffled)
        times.append(time.perf_counter() - start)
    timings.append(sorted(times)[1])
