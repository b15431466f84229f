"""What a `NeighborSampler` exchanges with the other ranks when its graph is partitioned.

Each rank holds one partition, and asks the others for the neighbors and attribute rows that it lacks. The batches
are those of the whole graph, bit for bit.
"""

import threading
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn

import numpy as np

from hopkernels.cpu.gather import gather, move_rows
from hopkernels.cpu.partitioned import PartitionedCpuSampler, PartitionMap, RoutedIds
from hopkernels.cpu.tables import Allocator
from hopkernels.cpu.thread_pool import ThreadPool
from hopkernels.interface import Rules, SampledSubgraph
from hopsampler.distributed.all_to_all import AllToAll
from hopsampler.distributed.rendezvous import Rendezvous
from hopsampler.errors import InputError, RankError
from hopsampler.graph.arrays import Array
from hopsampler.graph.attributes import split_name
from hopsampler.graph.derived_indexes import rows_of
from hopsampler.graph.partitions.partitioned_graph import PartitionedGraph
from hopsampler.sampling.buffer_pool import BufferPool, require_for_batch
from hopsampler.sampling.gathered_attribute import GatheredAttribute
from hopsampler.sampling.spec import Spec


class _RowRequest(NamedTuple):
    """The rows that a batch needs for nodes or edges of one type. The ids are sent once for all its attributes."""

    copies: list[tuple[str, str]]  # for each attribute: the stored name to read, and the name to fill in the batch
    edge_type_number: int | None  # the type of the edges that are read, or None for nodes
    ids: list[Array]  # by partition: the nodes' local numbers there, or the edges' ids
    positions: list[Array]  # by partition: the rows of the batch that they fill


class PartitionExchange:
    """One sampler's connection to the other ranks. It carries one batch at a time, so hold `lock` during each."""

    def __init__(
        self, graph: PartitionedGraph, partition_map: PartitionMap, rendezvous: Rendezvous, timeout: float
    ) -> None:
        self._graph = graph
        self._partition_map = partition_map
        self._partitions = range(partition_map.num_parts)
        self.all_to_all = AllToAll(rendezvous, timeout, BufferPool().take)
        self.lock = threading.Lock()

    @classmethod
    def connect(cls, graph: PartitionedGraph, spec: Spec, rendezvous: Rendezvous) -> "PartitionExchange":
        """Check that all ranks have the same graph and spec, and connect them. This is a collective."""
        rendezvous.agree(
            {
                "the graph": graph.digest(),
                "fanouts": list(spec.fanouts_by_type(graph.schema).values()),
                "replace": spec.replace,
                "frontier": spec.frontier,
                "features": spec.features,
                **spec.options(),
            }
        )
        node_locations = [graph.homes(node_type) for node_type in graph.node_types]
        partition_map = PartitionMap(graph.group.size, node_locations, graph.owned_counts)
        return cls(graph, partition_map, rendezvous, graph.timeout)

    def reconnect(self, rendezvous: Rendezvous, timeout: float) -> "PartitionExchange":
        """Open another, independent connection to the same ranks. This is a collective."""
        return PartitionExchange(self._graph, self._partition_map, rendezvous, timeout)

    @contextmanager
    def aborting_on_error(self) -> Iterator[None]:
        """Pass any error in this block to the other ranks, which would otherwise wait for this one."""
        try:
            yield
        except BaseException as error:
            self.all_to_all.abort(str(error) or type(error).__name__)
            raise

    def kernels(self, rules: Rules, timed: bool) -> PartitionedCpuSampler:
        """The kernels for seeds with times, or for seeds without."""
        all_to_all = self.all_to_all
        timed_flag = np.array([timed], np.uint8)

        def exchange(messages: Any) -> list[list[Array]]:
            """Send the flag with every message: temporal sampling reads another index, so the ranks must agree."""
            replies = all_to_all.exchange([[*message, timed_flag] for message in messages])
            for reply in replies:
                sender_flag = reply.pop()
                if sender_flag[0] != timed:
                    raise RankError(
                        "some ranks' seeds have times and others' have none: pass seed_time on all or on none"
                    )
            return replies

        return PartitionedCpuSampler(rules, self._partition_map, exchange, require_for_batch)

    def gather(
        self,
        subgraph: SampledSubgraph,
        attributes: Sequence[GatheredAttribute],
        mirrored_types: Container[int],
        thread_pool: ThreadPool,
        out: Allocator,
    ) -> dict[str, Array]:
        """Fetch the subgraph's attribute rows from all partitions, and serve the other ranks' requests.

        That takes two exchanges, one of ids and one of rows. `mirrored_types` has the numbers of the edge types that
        may contain mirrored edges.
        """
        arrays, partitions = self._graph.contents.arrays, self._partitions
        gathered = {}
        for name, is_edge_attribute, type_number, _ in attributes:
            counts = subgraph.edges_per_hop if is_edge_attribute else subgraph.nodes_per_hop
            count, stored = sum(counts[type_number]), arrays[name]
            gathered[name] = out.take(count * _row_bytes(stored)).view(stored.dtype).reshape(count, *stored.shape[1:])

        requests = self._row_requests(subgraph, attributes, mirrored_types)
        incoming = self.all_to_all.exchange([[request.ids[rank] for request in requests] for rank in partitions])
        # By rank and request: the local rows that the rank has asked for.
        rows_to_send = [
            [self._local_rows(request, ids.view(np.int64)) for request, ids in zip(requests, message, strict=True)]
            for message in incoming
        ]

        # A reply has one buffer for each attribute of each request.
        copies = [
            (number, source, target) for number, request in enumerate(requests) for source, target in request.copies
        ]
        row_bytes = np.array([_row_bytes(arrays[source]) for _, source, _ in copies])
        send_counts = [[len(rows_to_send[rank][number]) for number, _, _ in copies] for rank in partitions]
        receive_counts = [[len(requests[number].positions[rank]) for number, _, _ in copies] for rank in partitions]

        def fill_reply(rank: int, buffers: list[Array]) -> None:
            for (number, source, _), buffer in zip(copies, buffers, strict=True):
                gather(arrays[source], rows_to_send[rank][number], _FixedAllocator(buffer), thread_pool)

        replies = self.all_to_all.fill_and_exchange(
            np.array(send_counts) * row_bytes, fill_reply, np.array(receive_counts) * row_bytes
        )
        this_rank = self._graph.group.rank
        for rank, buffers in enumerate(replies):
            for buffer_number, (number, source, target) in enumerate(copies):
                positions, stored = requests[number].positions[rank], arrays[source]
                if rank == this_rank:  # local rows skip the buffers
                    move_rows(stored, rows_to_send[rank][number], gathered[target], positions)
                else:
                    rows = buffers[buffer_number].view(stored.dtype).reshape(len(positions), *stored.shape[1:])
                    move_rows(rows, np.arange(len(positions)), gathered[target], positions)
        return gathered

    def _row_requests(
        self, subgraph: SampledSubgraph, attributes: Sequence[GatheredAttribute], mirrored_types: Container[int]
    ) -> list[_RowRequest]:
        """Work out which partition stores each row. Every rank builds the same list, apart from the ids."""
        by_type: dict[tuple[bool, int], list[GatheredAttribute]] = {}
        for attribute in attributes:
            by_type.setdefault((attribute.is_edge_attribute, attribute.type_number), []).append(attribute)
        nodes_by_type = np.split(subgraph.nodes, np.cumsum(subgraph.nodes_per_type)[:-1])
        requests = []
        for (is_edge_type, type_number), type_attributes in by_type.items():
            if is_edge_type:
                has_mirrored = type_number in mirrored_types
                requests += self._edge_requests(subgraph, nodes_by_type, type_number, type_attributes, has_mirrored)
            else:
                routed = RoutedIds.of(self._partition_map, type_number, nodes_by_type[type_number])
                copies = [(attribute.name, attribute.name) for attribute in type_attributes]
                ids = list(map(routed.numbers, self._partitions))
                positions = list(map(routed.places, self._partitions))
                requests.append(_RowRequest(copies, None, ids, positions))
        return requests

    def _edge_requests(
        self,
        subgraph: SampledSubgraph,
        nodes_by_type: list[Array],
        type_number: int,
        attributes: list[GatheredAttribute],
        has_mirrored: bool,
    ) -> list[_RowRequest]:
        """One request for a type's original edges, and one for its mirrored edges if it can have any.

        An edge is stored in the partition of its destination. For a mirrored edge, that node is the batch's source.
        """
        schema = self._graph.schema
        source_type, _, destination_type = schema.edge_types[type_number]
        counts = subgraph.edges_per_type
        start = sum(counts[:type_number])
        span = slice(start, start + counts[type_number])
        edges = subgraph.edges[:, span]
        is_mirrored = np.zeros(edges.shape[1], bool) if subgraph.mirrored is None else subgraph.mirrored[span]
        requests = []
        for mirrored in (False, True) if has_mirrored else (False,):
            selected = np.flatnonzero(is_mirrored == mirrored)
            if mirrored:
                owner_type, owner_indices = schema.node_number(source_type), edges[0, selected]
                copies = [(attribute.reverse_name or attribute.name, attribute.name) for attribute in attributes]
            else:
                owner_type, owner_indices = schema.node_number(destination_type), edges[1, selected]
                copies = [(attribute.name, attribute.name) for attribute in attributes]
            routed = RoutedIds.of(self._partition_map, owner_type, nodes_by_type[owner_type][owner_indices])
            positions = [selected[routed.places(partition)] for partition in self._partitions]
            ids = [edges[2, partition_positions] for partition_positions in positions]
            _, stored_type_number, _ = split_name(copies[0][0])
            requests.append(_RowRequest(copies, stored_type_number, ids, positions))
        return requests

    def _local_rows(self, request: _RowRequest, ids: Array) -> Array:
        """Convert requested ids to rows of this partition's attributes. Nodes are requested by row already."""
        if request.edge_type_number is None:
            return ids
        stored_ids = self._graph.contents.arrays[f"edge_ids/{request.edge_type_number}"]
        return rows_of(stored_ids, ids.astype(stored_ids.dtype))

    def __reduce__(self) -> NoReturn:
        raise InputError("a sampler of a partitioned graph cannot go to another process: use thread workers")


class _FixedAllocator(Allocator):
    """An `Allocator` that returns one given buffer, so that a kernel writes straight into it."""

    def __init__(self, buffer: Array) -> None:
        self._buffer = buffer

    def take(self, size: int) -> Array:
        return self._buffer


def _row_bytes(rows: Array) -> int:
    return int(rows.dtype.itemsize * np.prod(rows.shape[1:], dtype=np.int64))
