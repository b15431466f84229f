"""`NeighborLoader`, the drop-in replacement for PyG's loader of seed nodes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch_geometric import loader

from hopsampler.drop_in.requests import Request
from hopsampler.drop_in.workers import as_input_errors
from hopsampler.errors import InputError, listing, quote
from hopsampler.graph.arrays import Array, as_array
from hopsampler.graph.graph import Graph
from hopsampler.graph.pyg_stores import plain
from hopsampler.pyg.base import DropInLoader, as_seed_tensor, read_input_id
from hopsampler.pyg.collate import set_fields
from hopsampler.pyg.sampler import NeighborSampler, SeedContext
from hopsampler.sampling.seeds import Seeds, read_seeds, warn_of_dead_ends
from hopsampler.sampling.spec import NEIGHBOR


class NeighborLoader(DropInLoader, loader.NeighborLoader):  # type: ignore[misc]
    """Replaces `torch_geometric.loader.NeighborLoader`. `algorithm`, `device` and `placement` are additions."""

    _pyg_class = loader.NeighborLoader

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
        transform_sampler_output: Callable[[Any], Any] | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: Any = None,
        directed: bool = True,
        *,
        algorithm: str = NEIGHBOR,
        custom_cls: Any = None,
        input_id: Any = None,
        device: Any = None,
        placement: str | None = None,
        **kwargs: Any,
    ) -> None:
        arguments = dict(locals())
        torch_arguments = self._prepare(data, arguments, kwargs)
        if input_time is not None and time_attr is None:
            raise InputError("input_time needs times in the graph: set time_attr")
        sampler = self._make_sampler(data, arguments)
        if isinstance(sampler, NeighborSampler):
            input_nodes, input_time, input_id = _read_inputs(sampler, input_nodes, input_time, input_id, time_attr)
        with as_input_errors():
            loader.NodeLoader.__init__(
                self,
                data,
                sampler,
                input_nodes,
                input_time,
                transform=transform,
                transform_sampler_output=transform_sampler_output,
                filter_per_worker=filter_per_worker,
                custom_cls=custom_cls,
                input_id=input_id,
                **torch_arguments,
            )
        self._keep_arguments(arguments, sampler)

    @property
    def _sampler(self) -> Any:
        return self.node_sampler

    def _all_seeds(self) -> Seeds:
        inputs = self.input_data
        return Seeds([plain(inputs.node).numpy()], time=None if inputs.time is None else inputs.time.numpy())

    def _request(self, positions: Array, key: int) -> Request:
        request: Request = self._sampler.request_nodes(self.input_data[torch.from_numpy(positions.copy())])
        return request

    def _epoch_requests(self) -> Callable[[Array, int], Request]:
        """The seeds are validated once per epoch, and not for each batch."""
        return partial(_part_of_request, self._sampler.request_nodes(self.input_data))

    def _add_seed_fields(self, batch: Any, metadata: Any) -> None:
        node_type = self.input_data.input_type
        store = batch._store if node_type is None else batch[node_type]
        input_id, seed_time = metadata[:2]
        set_fields(store, {"input_id": input_id, "seed_time": seed_time, "batch_size": input_id.shape[0]})


def _part_of_request(whole: Request, positions: Array, _key: int) -> Request:
    seeds = whole.seeds.take(positions)
    index = torch.from_numpy(positions.copy())
    input_id, times = whole.context.metadata
    metadata = index if input_id is None else input_id[index], None if times is None else times[index]
    return Request(Seeds(seeds.lists, time=seeds.time), SeedContext(metadata))


def _read_inputs(
    sampler: NeighborSampler, input_nodes: Any, input_time: Any, input_id: Any, time_attr: str | None
) -> tuple[Any, Any, Any]:
    """Validate the three arguments, and return them in the form that PyG reads."""
    graph, spec = sampler.graph, sampler.native.spec
    node_type, ids, is_mask = _read_input_nodes(graph, input_nodes)
    if sampler.is_temporal and input_time is None and graph.node_times(node_type) is None:
        raise InputError(f"the seeds have no {quote(time_attr or 'time')} of their own: pass input_time")
    seeds = read_seeds(graph, spec, ids if node_type is None else {node_type: ids}, plain(input_time))
    warn_of_dead_ends(graph.schema, spec, seeds)
    nodes = as_seed_tensor(ids, seeds.lists[graph.schema.node_number(node_type)])
    if input_time is not None and seeds.time is not None:
        input_time = as_seed_tensor(input_time, seeds.time)
    if input_id is None and is_mask:  # as in PyG, it is then a position in the mask
        input_id = nodes
    return nodes if node_type is None else (node_type, nodes), input_time, read_input_id(input_id, len(nodes))


def _read_input_nodes(graph: Graph, input_nodes: Any) -> tuple[str | None, Any, bool]:
    """Return the seeds' node type (None if homogeneous), their ids, and whether they were given as a mask."""
    node_type = None
    nodes = input_nodes
    if graph.typed:
        if isinstance(input_nodes, str):
            node_type = input_nodes
            nodes = None
        elif isinstance(input_nodes, list | tuple) and len(input_nodes) == 2:
            node_type, nodes = input_nodes
        if not isinstance(node_type, str):
            raise InputError(
                f"input_nodes of a HeteroData need a node type, as in ({quote(graph.node_types[0])}, ids): "
                f"it has {listing(graph.node_types)}"
            )
    type_number = graph.schema.node_number(node_type)
    num_nodes = graph.schema.num_nodes[graph.node_types[type_number]]
    if nodes is None:
        return node_type, np.arange(num_nodes), False
    nodes = plain(nodes)
    values = as_array(nodes, "input_nodes")
    if values.dtype == np.uint8 and values.shape == (num_nodes,) and num_nodes > 2 and values.max() <= 1:
        raise InputError("input_nodes looks like a mask, and its dtype is uint8: pass mask.bool(), or ids.long()")
    if values.dtype != bool:
        return node_type, nodes, False
    if values.shape != (num_nodes,):
        raise InputError(
            f"input_nodes is a mask of shape {values.shape}, and there are {num_nodes:,} nodes: give one value per node"
        )
    return node_type, values.nonzero()[0], True
