"""The functions that tests run on ranks. They live here so that the rank processes can import them."""

import gc
import os
import random
import signal
import time
import zlib
from itertools import islice

import numpy as np
import torch

import hopbench as hb
from hopsampler.graph.arrays import as_values
from support.graphs import FIELDS, plain
from support.workloads import special_workload, workload


def checksums(batch):
    """Checksums of a batch's fields. They are equal, in any process, for batches that are equal bit for bit."""

    def convert(value):
        if isinstance(value, dict):
            return {name: convert(item) for name, item in value.items()}
        if not torch.is_tensor(value):
            return value
        return str(value.dtype), tuple(value.shape), zlib.crc32(as_values(value, "a field").tobytes())

    return {name: convert(getattr(batch, name)) for name in (*FIELDS, "key", "input_id")}


def epochs(rank, source, rules, seeds, options, count=1):
    with hb.Loader(hb.NeighborSampler(hb.load_graph(source), **rules), seeds, **options) as loader:
        return [list(map(checksums, loader)) for _ in range(count)]


def seeds_by_step(rank, seeds, options):
    loader = hb.Loader(hb.NeighborSampler(hb.load_graph("tiny"), [2]), seeds, **options)
    steps = [batch.node[: batch.num_sampled_nodes[0]].tolist() for batch in loader]
    assert len(loader) == len(steps)
    return steps


def random_cases(rank, folder, cases):
    """The cases in which this rank's batch differs from the whole graph's, and the number of edges that it sampled."""
    size = torch.distributed.get_world_size()
    differing = []
    num_edges = 0
    for case in cases:
        rng = random.Random(case)
        if case % 4:
            graph, rules, seeds, times = special_workload(rng)
        else:
            graph, rules, seeds = workload(rng)
            times = None
        if rules.get("subgraph") == "induced":
            rules["subgraph"] = "bidirectional" if rules.get("exclude") != "self" else "tree"
        if rank == 0:
            hb.partition_graph(graph, size, folder, rng.choice(["range", "hash", "metis"]))
        torch.distributed.barrier()
        partition_sampler = hb.NeighborSampler(hb.load_graph(folder), **rules)
        whole_sampler = hb.NeighborSampler(graph, **rules)
        for key in (rank, size + rank):
            batch = partition_sampler.sample(seeds, key, times)
            if plain(batch) != plain(whole_sampler.sample(seeds, key, times)):
                differing.append(case)
            num_edges += sum(map(len, batch.edge.values() if graph.typed else [batch.edge]))
    return differing, num_edges


def mapped_graph(rank, differs):
    graph = hb.Graph.from_edges([1, 2], [0, 0], features=np.full((3, 2), float(differs and rank)))
    (batch,) = hb.Loader(hb.NeighborSampler(graph, [2]), [0] * torch.distributed.get_world_size(), 1)
    inode = os.fstat(graph.handle().descriptor).st_ino
    return inode, batch.x[0, 0].item()


def build(rank, folders, rules, options):
    """Each argument has one entry per rank."""
    sampler = hb.NeighborSampler(hb.load_graph(folders[rank]), **rules[rank])
    return len(list(hb.Loader(sampler, **{"seeds": range(8), "batch_size": 2} | options[rank])))


def one_bad_seed(rank, folder):
    return hb.NeighborSampler(hb.load_graph(folder), [2]).sample([10**6 * rank])


def break_and_resume(rank, folder):
    sampler = hb.NeighborSampler(hb.load_graph(folder), [3, 3])
    with hb.Loader(sampler, range(400), 16, shuffle=True, num_workers=2) as loader:
        for step, _ in enumerate(loader):
            torch.distributed.all_reduce(torch.ones(1))  # the user's collectives go on beside the loader's
            if step == 2:
                break
        state = loader.state_dict()
        loader.close()
        loader.load_state_dict(state)
        return list(map(checksums, loader)), loader.bytes_sent


def ahead_of_the_consumer(rank, folder):
    """This returns only if batches are exchanged while no rank asks for one."""
    drawn = []
    sampler = hb.NeighborSampler(hb.load_graph(folder), [3])
    with hb.Loader(sampler, range(400), 4, num_workers=1, prefetch=3, worker_transform=drawn.append) as loader:
        iter(loader)
        while len(drawn) < 3:
            time.sleep(0.01)
    return len(drawn)


def lose_a_rank(rank, folder, lost, how, workers):
    sampler = hb.NeighborSampler(hb.load_graph(folder), [3, 3])
    list(hb.Loader(sampler, range(8), 1))  # loads the kernels
    for step, _ in enumerate(hb.Loader(sampler, range(2000), 8, num_workers=workers, timeout=4)):
        if (rank, step) == (lost, 2):
            if how == "died":
                os.kill(os.getpid(), signal.SIGKILL)
            else:
                time.sleep(3600)


def loader_on_one_rank(rank, shard):
    if rank == 0:
        return len(list(hb.Loader(hb.NeighborSampler(hb.load_graph("tiny"), [2]), range(8), 2, timeout=1, shard=shard)))
    return None


def leave_at_different_steps(rank, folder):
    """With no timeout, this ends only if closing does not wait for the batches that the others never draw."""
    sampler = hb.NeighborSampler(hb.load_graph(folder), [3])
    with hb.Loader(sampler, range(2000), 4, num_workers=1, timeout=None) as loader:
        list(islice(loader, 3 + bool(rank)))
    torch.distributed.barrier()
    return list(loader)


def fail_in_a_transform(rank, folder, hook):
    """The loader is freed with an exchange pending, and every rank then goes on."""
    sampler = hb.NeighborSampler(hb.load_graph(folder), [3])
    try:
        list(hb.Loader(sampler, range(2000), 4, timeout=None, **{hook: lambda batch: 1 / (rank != 1)}))
    except (ZeroDivisionError, hb.RankError) as error:
        outcome = str(error)
    gc.collect()
    torch.distributed.barrier()
    return outcome


def one_edge_differs(rank):
    src = np.zeros(20_000, int)
    src[1] = bool(rank)
    hb.Loader(hb.NeighborSampler(hb.Graph.from_edges(src, src * 0, 2), [2]))
