"""The accuracy curves of the training workload: a new model learns from a backend's batches, and is validated.

Validation uses one fixed batch that no backend draws, so it is the same for all of them. Its time is left out.
"""

import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from hopbench.oracle.ranges import ranges
from hopbench.schema.messages import ModelTrained
from hopsampler.graph.arrays import Array, as_tensor
from hopsampler.graph.graph import Graph
from hopsampler.sampling.batch import map_tensors
from hopsampler.sampling.blocks import Block
from hopsampler.sampling.spec import Spec

if TYPE_CHECKING:
    from hopbench.training_model import Trainer

ModelInput = tuple[list[Block], dict[str, Any]]

_MAX_VALIDATION_NODES = 4096
_NUM_EVALUATIONS = 20


def shuffled_epochs(train: Array, batch_size: int, num_batches: int, seed: int) -> Array:
    """The seeds of all batches, from as many epochs as they take. Each epoch's last, short batch is dropped."""
    random, per_epoch = np.random.RandomState(seed), len(train) // batch_size
    epochs = [random.permutation(train)[: per_epoch * batch_size] for _ in range(-(-num_batches // per_epoch))]
    return np.concatenate(epochs)[: num_batches * batch_size]


def validation_batch(graph: Graph, spec: Spec, seed_type: str, validation: Array, device: Any) -> ModelInput:
    """Every node gets as many neighbors as its fanout, evenly spaced in its row from a random start."""
    random, schema = np.random.RandomState(0), graph.schema
    offsets, in_edges = graph.index()
    nodes = dict.fromkeys(graph.node_types, validation[:0])
    nodes[seed_type] = random.permutation(validation)[:_MAX_VALIDATION_NODES]
    blocks: list[Block] = []
    for hop in range(spec.num_hops):
        destinations, nodes, edges = nodes, dict(nodes), {}
        for edge_type, fanouts in spec.fanouts_by_type(schema).items():
            source_type, _, destination_type = edge_type
            rows = schema.offset_starts[schema.edge_number(edge_type)] + destinations[destination_type]
            starts, degrees = offsets[rows], (offsets[rows + 1] - offsets[rows]).astype(np.int64)
            counts = degrees if fanouts[hop] < 0 else np.minimum(degrees, fanouts[hop])
            col = np.repeat(np.arange(len(rows)), counts)
            places = (
                ranges(0 * counts, counts) * degrees[col] // counts[col] + random.randint(2**30, size=len(rows))[col]
            )
            sources = in_edges["source"][starts[col] + places % degrees[col]]
            nodes[source_type] = np.append(nodes[source_type], np.setdiff1d(sources, nodes[source_type]))
            order = np.argsort(nodes[source_type])
            row = order[np.searchsorted(nodes[source_type], sources, sorter=order)]
            edges[edge_type] = as_tensor(row).to(device), as_tensor(col).to(device)
        num_sources, num_destinations = (
            {name: len(ids) for name, ids in each.items()} for each in (nodes, destinations)
        )
        ids_on_device = {name: as_tensor(ids).to(device) for name, ids in destinations.items()}
        blocks.insert(0, Block(num_sources, num_destinations, edges, ids_on_device))
    x = {name: as_tensor(matrix[ids]) for name, ids in nodes.items() if (matrix := graph.features(name)) is not None}
    return blocks, map_tensors(x, lambda rows: rows.to(device))


def learn(
    trainer: "Trainer",
    epoch: Callable[[], Iterable[Any]],
    to_model_input: Callable[[Any], ModelInput],
    validation: ModelInput,
    num_batches: int,
) -> ModelTrained:
    """The wait for the first batch is left out: it is the workers' start, which a cell reports by itself."""
    curve = ModelTrained([0], [trainer.accuracy(*validation)], [0.0], [0.0])
    wait_seconds = model_seconds = 0.0
    interval = max(1, num_batches // _NUM_EVALUATIONS)
    before = None
    for number, batch in enumerate(epoch(), 1):
        wait_seconds += 0 if before is None else time.perf_counter() - before
        inputs = to_model_input(batch)
        start = time.perf_counter()
        trainer.step(*inputs)
        model_seconds += time.perf_counter() - start
        if number % interval == 0 or number == num_batches:
            curve.batches.append(number)
            curve.accuracy.append(round(trainer.accuracy(*validation), 5))
            curve.wait_seconds.append(round(wait_seconds, 5))
            curve.model_seconds.append(round(model_seconds, 5))
        if number == num_batches:
            break
        before = time.perf_counter()
    return curve
