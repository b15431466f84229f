"""`make soak`: draw 100,000 batches while workers are killed at random, and compare each with a run without workers."""

import argparse
import os
import random
import signal
import sys
import threading
import time
import warnings
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, repeat
from statistics import median

import numpy as np

import hopbench as hb
from hopsampler.graph.arrays import Array
from hopsampler.system.limits import format_bytes
from hopsampler.system.process_tree import ProcessTree

WORKERS = 2
READINGS = 100  # of memory and descriptors, in each run
# How much more the last third of a run may hold than its first third. Leaking one batch per kill would exceed it.
MAX_BYTES_GROWTH = 12e6
MAX_DESCRIPTORS_GROWTH = 8


def loader_of(graph: hb.Graph, start_method: str | None) -> hb.Loader:
    options = {"num_workers": WORKERS, "start_method": start_method} if start_method else {}
    return hb.Loader(hb.NeighborSampler(graph, [10, 5]), None, 32, shuffle=True, seed=7, **options)  # type: ignore[arg-type]


def checksums(loader: hb.Loader, count: int) -> Iterator[int]:
    """A checksum of each of the first `count` batches, through as many epochs as that takes."""
    for batch in islice(chain.from_iterable(repeat(loader)), count):
        checksum = 0
        for tensor in (batch.node, batch.row, batch.col, batch.edge, batch.x, batch.input_id):
            checksum = zlib.crc32(tensor.numpy().data, checksum)
        yield checksum


class Killer(threading.Thread):
    """Kills a worker at random moments, and sometimes kills again while its replacement starts.

    It then lets some batches through, since the loader gives up after three deaths on one batch.
    """

    def __init__(self, loader: hb.Loader, mean_gap: int) -> None:
        super().__init__(daemon=True)
        self._loader = loader
        self._mean_gap = mean_gap  # in batches
        self._random = random.Random(0)
        self.batch_number = 0  # of the last batch that was delivered
        self.done = threading.Event()

    def run(self) -> None:
        while True:
            due = self.batch_number + self._random.randint(8 * WORKERS, 2 * self._mean_gap)
            while self.batch_number < due:
                if self.done.wait(0.002):
                    return
            for _ in range(self._random.choice((1, 1, 1, 2))):
                with suppress(IndexError, ProcessLookupError):
                    signal_number = self._random.choice((signal.SIGKILL, signal.SIGTERM))
                    os.kill(self._random.choice(self._loader.worker_pids), signal_number)
                time.sleep(self._random.random() / 20)


def soak(graph: hb.Graph, start_method: str, expected: Array, mean_gap: int) -> bool:
    """Whether every batch had its expected checksum, workers were replaced, and nothing leaked."""
    start = time.monotonic()
    tree = ProcessTree(os.getpid())
    readings = []
    batches_per_reading = max(1, len(expected) // READINGS)
    num_wrong = 0
    with loader_of(graph, start_method) as loader:
        killer = Killer(loader, mean_gap)
        killer.start()
        try:
            for number, checksum in enumerate(checksums(loader, len(expected))):
                killer.batch_number = number
                if checksum != expected[number]:
                    num_wrong += 1
                if number % batches_per_reading == 0:
                    readings.append(tree.usage())
        finally:
            killer.done.set()
            killer.join()

    thirds = readings[: len(readings) // 3], readings[-len(readings) // 3 :]
    early_bytes, late_bytes = (median(usage.private + usage.shared for usage in third) for third in thirds)
    early_descriptors, late_descriptors = (median(usage.descriptors for usage in third) for third in thirds)
    print(
        f"{start_method}: {killer.batch_number + 1 - num_wrong:,} of {len(expected):,} batches the same, "
        f"{loader.restarts} workers replaced, {format_bytes(early_bytes)} then {format_bytes(late_bytes)}, "
        f"{early_descriptors:g} then {late_descriptors:g} descriptors, {time.monotonic() - start:.0f} s",
        flush=True,
    )
    leaked = (
        late_bytes - early_bytes >= MAX_BYTES_GROWTH or late_descriptors - early_descriptors >= MAX_DESCRIPTORS_GROWTH
    )
    return num_wrong == 0 and loader.restarts > 0 and not leaked


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=100_000)
    parser.add_argument("--gap", type=int, default=1000, help="batches between kills, on average")
    parser.add_argument("--start-method", nargs="+", default=["fork", "spawn", "forkserver"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", hb.HopbenchWarning)
    graph = hb.load_graph("arxiv-like", scale=0.1)
    expected = np.fromiter(checksums(loader_of(graph, None), arguments.batches), np.int64)
    passed = [soak(graph, method, expected, max(arguments.gap, 8 * WORKERS)) for method in arguments.start_method]
    if not all(passed):
        sys.exit("The soak failed: a batch differed, no worker was killed, or memory or descriptors grew.")


if __name__ == "__main__":
    main()
