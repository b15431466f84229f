"""`python interrupts.py SUBJECT WORKERS COUNT` presses Ctrl-C at COUNT seeded moments, and goes on after each.

It fails if a batch is lost, repeated or changed, if the saved position is wrong, or if a thread or a process is left.
"""

import faulthandler
import gc
import multiprocessing
import random
import signal
import sys
import time
from contextlib import suppress
from itertools import islice

import numpy as np
import torch

import hopbench as hb

NUM_SEEDS, BATCH_SIZE = 1200, 300


def interrupt(work, seconds):
    with suppress(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 1e-5 + seconds)
        work()
        signal.setitimer(signal.ITIMER_REAL, 0)
        time.sleep(0)  # a signal that has just arrived is handled here
        return False
    return True


def moments(count, work, usual_seconds):
    """Yields after each interrupt. Most come within a usual call, and some much later, as after a slow start."""
    chance = random.Random(0)
    while count:
        faulthandler.dump_traceback_later(120, exit=True)
        count -= interrupt(work, usual_seconds * chance.random() * chance.choice([0.3] * 8 + [3, 100]))
        yield


def seconds_of(work):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def sample_on_threads(count):
    sampler, seeds = hb.NeighborSampler(hb.load_graph("arxiv-like@0.1"), [15, 10], threads=3), np.arange(512)
    expected = sampler.sample(seeds)
    for _ in moments(count, lambda: sampler.sample(seeds), seconds_of(lambda: sampler.sample(seeds))):
        batch = sampler.sample(seeds)
        assert np.array_equal(batch.edge, expected.edge)
        assert np.array_equal(batch.node, expected.node)


def build_loader(subject, method):
    graph, workers = hb.load_graph("tiny"), 0 if method == "none" else 2
    if subject == "native":
        sampler = hb.NeighborSampler(graph, [10, 5])
        loader = hb.Loader(sampler, range(NUM_SEEDS), BATCH_SIZE, True, 0, workers, method if workers else None)
        return loader, lambda batch: batch.edge.tolist()
    edges, x = torch.from_numpy(np.array(graph.edges(), np.int64)), torch.from_numpy(graph.features().copy())
    options = {"batch_size": BATCH_SIZE, "shuffle": True, "num_workers": workers}
    if workers:
        options["multiprocessing_context"] = method
    if subject == "pyg":
        from torch_geometric.data import Data

        from hopbench.pyg import NeighborLoader

        loader = NeighborLoader(Data(x, edges), [10, 5], torch.arange(NUM_SEEDS), **options)
        return loader, lambda batch: batch.e_id.tolist()
    import dgl

    from hopbench.dgl import DataLoader, NeighborSampler

    loader = DataLoader(dgl.graph(tuple(edges)), torch.arange(NUM_SEEDS), NeighborSampler([5, 10]), **options)
    return loader, lambda batch: batch[0].tolist()


def load(subject, method, count):
    loader, contents_of = build_loader(subject, method)

    def whole_epoch():
        loader.set_epoch(0)
        return list(loader)

    expected = list(map(contents_of, whole_epoch()))
    loops, received = [], []

    def work():
        """`extend` stores a result with no Python code between, so no interrupt can make this script lose one."""
        if not loops:
            loader.set_epoch(0)
            loops.extend(map(iter, [loader]))
        received.extend(islice(loops[0], len(expected) - len(received)))

    for _ in moments(count, work, seconds_of(whole_epoch)):
        assert not loops or loader.state_dict()["batch"] == len(received)
        if len(received) == len(expected):
            assert list(map(contents_of, received)) == expected
            loops.clear()
            received.clear()
    assert list(map(contents_of, whole_epoch())) == expected
    interrupt(loader.close, 0)
    loader.close()


if __name__ == "__main__":
    subject, method, count = sys.argv[1:]
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    if subject == "sampler":
        sample_on_threads(int(count))
    else:
        load(subject, method, int(count))
    faulthandler.dump_traceback_later(30, exit=True)
    while len(sys._current_frames()) > 1 or multiprocessing.active_children():
        gc.collect()
        time.sleep(0.05)
    print("ok")
