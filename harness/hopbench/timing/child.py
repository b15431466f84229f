"""The child process that measures one rank of one cell, under the backend's own interpreter."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hopbench.backends.registry import get_backend
from hopbench.schema import messages
from hopbench.schema.capabilities import REPLICATED
from hopbench.supervisor.child_server import ChildServer
from hopbench.timing.cell_setup import spec_on
from hopbench.timing.epoch_seeds import epoch_seeds
from hopbench.timing.measurement import Measurement
from hopsampler.graph.graph import Graph
from hopsampler.graph.partitions.partitioned_graph import PartitionedGraph
from hopsampler.graph.partitions.writer import partition_graph
from hopsampler.loading.job import Job


def compile_kernels(request: messages.CompileKernels) -> messages.Done:
    """Draw a batch with no seeds, which compiles the native kernels that the cell needs into the cache."""
    graph, cell = Graph.from_handle(request.graph), request.cell
    is_partitioned = cell.partition != REPLICATED
    if is_partitioned:  # a graph of one edge takes the same kernels, and no time to partition
        graph = Graph.from_edges([0], [0], weight=[1.0], time=[0], features=[[0.0]])
        cell = replace(cell, seed_type=graph.node_types[0], seeds_digest=None)
    no_seeds = epoch_seeds(graph, cell).seeds.take(np.arange(0))
    if is_partitioned:
        with tempfile.TemporaryDirectory() as folder:
            partition_graph(graph, 1, folder)
            graph = PartitionedGraph.open(Path(folder))
    sampler: Any = get_backend("native").sampler(graph, replace(spec_on(graph, cell), features=True))
    if cell.place.samples_on_gpu:
        sampler = sampler.to(placement=cell.placement)
    Job(sampler, None, no_seeds).load_kernels()
    return messages.Done()


if __name__ == "__main__":
    server = ChildServer()
    measurement = Measurement(server.channel.beat)
    server.on(messages.CompileKernels, compile_kernels)
    server.on(messages.ImportBackend, measurement.import_backend)
    server.on(messages.HostStore, measurement.host_store)
    server.on(messages.JoinGroup, measurement.join_group)
    server.on(messages.BuildFeed, measurement.build_feed)
    server.on(messages.WarmUp, measurement.warm_up)
    server.on(messages.BeginEpoch, measurement.begin_epoch)
    server.on(messages.EndEpoch, measurement.end_epoch)
    server.on(messages.TimeRound, measurement.time_round)
    server.on(messages.TimeFloor, measurement.time_floor)
    server.on(messages.TrainModel, measurement.train_model)
    server.on(messages.CountEpoch, measurement.count_epoch)
    server.on(messages.CheckEpoch, measurement.check_epoch)
    server.on(messages.CloseFeed, measurement.close_feed)
    server.serve()
