"""`make soak`: draw 100,000 batches while workers are killed at random, and hold each against a run with no workers."""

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
from hopbench.graphs.arrays import Array
from hopbench.processes.limits import format_bytes
from hopbench.processes.tree import Tree

WORKERS, READINGS = 2, 100
# How much more the last third of a run may hold than its first third. One leaked batch a kill would be more.
MOST_BYTES, MOST_DESCRIPTORS = 12e6, 8


def loader_of(graph: hb.Graph, start_method: str | None) -> hb.Loader:
    options = {"num_workers": WORKERS, "start_method": start_method} if start_method else {}
    return hb.Loader(hb.NeighborSampler(graph, [10, 5]), None, 32, shuffle=True, seed=7, **options)  # type: ignore[arg-type]


def checksums(loader: hb.Loader, count: int) -> Iterator[int]:
    """Of every byte of the first `count` batches, through as many epochs as that takes."""
    for batch in islice(chain.from_iterable(repeat(loader)), count):
        checksum = 0
        for tensor in (batch.node, batch.row, batch.col, batch.edge, batch.x, batch.input_id):
            checksum = zlib.crc32(tensor.numpy().data, checksum)
        yield checksum


class Killer(threading.Thread):
    """Kills a worker at a random moment, and at times again as its successor starts.

    It then lets some batches through, since three deaths on one batch are rightly an error.
    """

    def __init__(self, loader: hb.Loader, gap: int) -> None:
        super().__init__(daemon=True)
        self._loader, self._gap, self._random = loader, gap, random.Random(0)
        self.delivered, self.done = 0, threading.Event()

    def run(self) -> None:
        while True:
            due = self.delivered + self._random.randint(8 * WORKERS, 2 * self._gap)
            while self.delivered < due:
                if self.done.wait(0.002):
                    return
            for _ in range(self._random.choice((1, 1, 1, 2))):
                with suppress(IndexError, ProcessLookupError):
                    number = self._random.choice((signal.SIGKILL, signal.SIGTERM))
                    os.kill(self._random.choice(self._loader.worker_pids), number)
                time.sleep(self._random.random() / 20)


def soak(graph: hb.Graph, start_method: str, expected: Array, gap: int) -> bool:
    start, tree, readings, wrong = time.monotonic(), Tree(os.getpid()), [], 0
    with loader_of(graph, start_method) as loader:
        (killer := Killer(loader, gap)).start()
        try:
            for killer.delivered, checksum in enumerate(checksums(loader, len(expected))):
                wrong += checksum != expected[killer.delivered]
                if not killer.delivered % max(1, len(expected) // READINGS):
                    readings.append(tree.usage())
        finally:
            killer.done.set()
            killer.join()
    thirds = readings[: len(readings) // 3], readings[-len(readings) // 3 :]
    early, late = (median(each.private + each.shared for each in third) for third in thirds)
    few, many = (median(each.descriptors for each in third) for third in thirds)
    print(
        f"{start_method}: {killer.delivered + 1 - wrong:,} of {len(expected):,} batches the same, {loader.restarts} "
        f"workers replaced, {format_bytes(early)} then {format_bytes(late)}, {few:g} then {many:g} descriptors, "
        f"{time.monotonic() - start:.0f} s",
        flush=True,
    )
    return not wrong and loader.restarts > 0 and late - early < MOST_BYTES and many - few < MOST_DESCRIPTORS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=100_000)
    parser.add_argument("--gap", type=int, default=1000, help="batches between kills, on average")
    parser.add_argument("--start-method", nargs="+", default=["fork", "spawn", "forkserver"])
    given = parser.parse_args()
    warnings.simplefilter("ignore", hb.HopbenchWarning)
    graph = hb.load_graph("arxiv-like", scale=0.1)
    expected = np.fromiter(checksums(loader_of(graph, None), given.batches), np.int64)
    passed = [soak(graph, method, expected, max(given.gap, 8 * WORKERS)) for method in given.start_method]
    sys.exit(0 if all(passed) else "The soak failed: a batch differed, no worker was killed, or something grew.")


if __name__ == "__main__":
    main()
