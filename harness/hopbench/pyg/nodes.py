"""`NeighborLoader`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from hopbench.errors import InputError, flag, listing, quote
from hopbench.graphs.arrays import as_array
from hopbench.graphs.graph import Graph
from hopbench.graphs.pyg_stores import plain
from hopbench.pyg.base import PygLoader, graph_of, sampling_rules
from hopbench.pyg.options import Options
from hopbench.sampling.batch import Batch


class NeighborLoader(PygLoader):
    """`torch_geometric.loader.NeighborLoader`. An argument that it does not support is an error."""

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        input_nodes: Any = None,
        input_time: Any = None,
        replace: bool = False,
        subgraph_type: Any = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        transform_sampler_output: None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: None = None,
        directed: bool = True,
        **kwargs: Any,
    ) -> None:
        options = Options.of(
            kwargs | {"transform_sampler_output": transform_sampler_output, "neighbor_sampler": neighbor_sampler}
        )
        flag("is_sorted", is_sorted)  # a promise about the input, whose batches are the same without it
        if input_time is not None and time_attr is None:
            raise InputError("input_time needs times in the graph: set time_attr")
        rules = sampling_rules(replace, subgraph_type, directed, disjoint, temporal_strategy, time_attr)
        graph = graph_of(data, weight_attr, time_attr)
        name, ids, was_mask = _input_nodes(graph, input_nodes)
        if time_attr is not None and input_time is None and graph.node_times(name) is None:
            raise InputError(f"the seeds have no {quote(time_attr)} of their own: pass input_time")
        given_ids = options.input_id if options.input_id is not None or not was_mask else ids
        about_seeds = partial(_about_seeds, name, None if given_ids is None else torch.as_tensor(given_ids).cpu())
        rules["weighted"], seeds, times = (
            weight_attr is not None,
            ids if name is None else {name: ids},
            plain(input_time),
        )
        super().__init__(
            data, graph, num_neighbors, rules, seeds, times, about_seeds, transform, filter_per_worker, options
        )
        self.input_nodes, self.input_time = input_nodes, input_time


def _input_nodes(graph: Graph, given: Any) -> tuple[str | None, Any, bool]:
    """The seeds' type if the graph has types, their ids, and whether they came as a mask."""
    name = None
    if graph.typed:
        if isinstance(given, str):
            name, given = given, None
        elif isinstance(given, list | tuple) and len(given) == 2:
            name, given = given
        if not isinstance(name, str):
            raise InputError(
                f"input_nodes of a HeteroData need a node type, as in ({quote(graph.node_types[0])}, ids): "
                f"it has {listing(graph.node_types)}"
            )
    count = graph.schema.num_nodes[graph.node_types[graph.schema.node_number(name)]]
    if given is None:
        return name, torch.arange(count), False
    if (ids := as_array(plain(given), "input_nodes")).dtype != bool:
        return name, ids, False
    if ids.shape != (count,):
        raise InputError(
            f"input_nodes is a mask of shape {ids.shape}, and there are {count:,} nodes: give one value each"
        )
    return name, ids.nonzero()[0], True


def _about_seeds(name: str | None, given_ids: torch.Tensor | None, out: Any, batch: Batch) -> None:
    places, times = (own if name is None or own is None else own[name] for own in (batch.input_id, batch.seed_time))
    store = out if name is None else out[name]
    store.input_id, store.seed_time, store.batch_size = (
        places if given_ids is None else given_ids[places],
        times,
        len(places),
    )
