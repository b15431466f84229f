"""Memory follows the work: what one huge batch needed is given back."""

import json
import subprocess
import sys

import numpy as np
import pytest

import hopbench as hb
from hopsampler.sampling.buffer_pool import BufferPool
from hopsampler.sampling.kept_memory import HighWaterMark
from support.graphs import fingerprint

MEGABYTE = 1 << 20

# Prints the private and shared memory of the process and its workers, in megabytes, at three moments.
PROGRAM = """
import json, os, sys, numpy as np, hopbench as hb
from hopsampler.system.process_tree import ProcessTree

def used():
    usage = ProcessTree(os.getpid()).usage()
    return (usage.private + usage.shared) / 2**20

workers, start_method = int(sys.argv[1]), sys.argv[2]
# Node 0 has two million in-edges, and each of the next 20,000 has 20.
dst = np.repeat(np.arange(20_001), [2_000_000] + [20] * 20_000)
graph = hb.Graph.from_edges(np.arange(len(dst)) % 400_000, dst, features=np.ones((400_000, 64), np.float32))
graph.handle()
graph.page_in()
sampler = hb.NeighborSampler(graph, [-1])
seeds = np.concatenate([np.tile(np.arange(1, 20_001), 3), [0], np.tile(np.arange(1, 20_001), 3)])
loader = hb.Loader(sampler, seeds, 2000, num_workers=workers, start_method=start_method)
next(iter(loader))
loader.close()
levels = [used()]
for number, batch in enumerate(loader):
    if number in (20, 59):
        levels.append(used())
del batch
loader.close()
print(json.dumps([level - levels[0] for level in (*levels[1:], used())]))
"""


@pytest.mark.parametrize(("workers", "start_method"), [(0, "thread"), (1, "thread"), (1, "fork")])
def test_memory_returns_after_a_huge_batch_and_close_frees_the_rest(workers, start_method):
    output = subprocess.check_output([sys.executable, "-c", PROGRAM, str(workers), start_method])
    before, after, closed = json.loads(output)
    batch = 12  # megabytes, of which a worker may have two more or fewer ready. The huge one has 150
    assert before > batch
    assert after < 1.2 * before + 2 * batch * workers
    assert closed < batch / 2


@pytest.mark.parametrize(
    ("sizes", "falls"),
    [
        ([100, 100, 3, 100, 100, 3, 100], []),  # the short last batch of each epoch
        ([100, 60, 60, 60, 60], []),
        ([20, 400, 20, 20, 20, 20, 20, 20, 20], [4]),
        ([6, 1, 1, 1, 1], []),  # too little to matter
    ],
)
def test_the_mark_falls_only_after_a_lasting_and_large_drop(sizes, falls):
    mark = HighWaterMark()
    assert [number for number, size in enumerate(sizes) if mark.has_fallen(size * MEGABYTE)] == falls


def test_a_buffer_that_is_held_at_a_release_does_not_come_back():
    pool = BufferPool()
    for _ in range(30):
        held = [pool.take(MEGABYTE) for _ in range(15)]
    for array in held:
        array[:] = 1
    pool.release()
    del held, array
    assert not any(pool.take(MEGABYTE).any() for _ in range(3))


def test_worker_processes_batches_also_free_what_this_process_keeps(tiny):
    sampler = hb.NeighborSampler(tiny, [200], replace=True)
    sampler.sample(np.tile(np.arange(2000), 2))
    assert sampler._memory.buffers._free
    assert len(list(hb.Loader(sampler, range(40), 10, num_workers=1, start_method="fork"))) == 4
    assert not sampler._memory.buffers._free


def test_batches_outlive_close_and_the_sampler_goes_on(tiny):
    sampler, seeds = hb.NeighborSampler(tiny, [20, 20]), np.arange(1000)
    batch = sampler.sample(seeds)
    expected = fingerprint(batch)
    sampler.close()
    sampler.sample(seeds, key=1)
    assert fingerprint(batch) == fingerprint(sampler.sample(seeds)) == expected
