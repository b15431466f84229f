"""Drawing a batch from a partitioned graph. Each rank holds one partition, and draws its rows for all ranks.

In every hop, a rank sends each partition a query with the frontier nodes that it holds, and gets their sampled edges as
the answer. A row is drawn from the random stream of its place in the querying rank's frontier, and that rank puts the
answers in frontier order before it relabels. So the batch is the one that `CpuSampler` draws from the whole graph.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hopkernels.cpu.partition_routing import finish_hop, place_edges, route, serve_hop
from hopkernels.cpu.sampler import CpuSampler
from hopkernels.cpu.tables import EDGE_ID, SOURCE, Allocator
from hopkernels.cpu.thread_pool import ThreadPool
from hopkernels.cpu.workspace import NO_HOLES, Workspace
from hopkernels.interface import NOT_DISJOINT, Array, DamagedIndexError, Index, Request, Rules, SampledSubgraph

# An all-to-all exchange: sends a list of arrays to each rank, and returns the list that each rank sent, as bytes.
Exchange = Callable[[Sequence[Sequence[Array]]], list[list[Array]]]

_EMPTY = np.empty(0, np.int64)
_SOURCE_AND_EDGE_ID = slice(SOURCE, None, EDGE_ID - SOURCE)


@dataclass(frozen=True)
class PartitionMap:
    """How a graph's nodes are assigned to partitions, as one partition sees it."""

    num_parts: int
    homes: Sequence[Array]  # by node type, as `partition_routing` describes them
    owned: Sequence[int]  # how many nodes of each type this partition has


class RoutedIds(NamedTuple):
    """Node ids, grouped by the partition that holds them."""

    starts: list[int]
    columns: Array

    @classmethod
    def of(
        cls, partition_map: PartitionMap, node_type: int, entries: Array, owner_shift: int = NOT_DISJOINT
    ) -> "RoutedIds":
        starts = np.zeros(partition_map.num_parts + 2, np.int64)
        columns = np.empty((2, len(entries)), np.int64)
        if not route(partition_map.homes[node_type], owner_shift, entries, starts, np.empty_like(entries), columns):
            raise DamagedIndexError
        return cls(starts.tolist(), columns)

    def numbers(self, partition: int) -> Array:
        """The ids that this partition's nodes have within the partition."""
        return self.columns[0, self.starts[partition] : self.starts[partition + 1]]

    def places(self, partition: int) -> Array:
        """Where this partition's nodes were among the ids that were routed."""
        return self.columns[1, self.starts[partition] : self.starts[partition + 1]]


class PartitionedCpuSampler(CpuSampler):
    """`draw` is a collective call, for one thread at a time, and takes the index of this rank's partition.

    Induced subgraphs are not supported.
    """

    def __init__(
        self, rules: Rules, partition_map: PartitionMap, exchange: Exchange, require: Callable[[int], None]
    ) -> None:
        rules = replace(rules, edge_ids=True, int32=False)
        super().__init__(rules, ThreadPool(0), require)
        self._can_fuse = False
        self._partition_map = partition_map
        self._exchange = exchange
        self._partitions = range(partition_map.num_parts)
        self._global_first_offsets = self._relations["first_offset"].copy()  # in the whole graph's index
        num_local_rows = np.array(partition_map.owned, np.int64)[self._relations["destination"]]
        self._relations["first_offset"] = num_local_rows.cumsum() - num_local_rows
        self._serving_workspace = Workspace(self._node_lists, self._relations, rules, require)
        # By partition: this batch's time spans and excluded edges, which are sent with the first hop's query.
        self._outgoing_filters: list[list[Array]] = []
        # By rank: the time spans and the holes of that rank's current batch.
        self._incoming_filters: list[tuple[Array | None, Array]] = []

    def draw(self, index: Index, request: Request, out: Allocator) -> SampledSubgraph:
        spans = _EMPTY if request.spans is None else request.spans
        self._outgoing_filters = [[spans, excluded] for excluded in self._route_exclusions(request)]
        return super().draw(index, request._replace(excluded=None), out)

    def _compile_first_kernels(self, index: Index) -> None:
        """It does not use `expand_hop`."""

    def _route_exclusions(self, request: Request) -> list[Array]:
        """For each partition, three rows: an excluded edge's type, its destination's id there, and its source."""
        rows, sources = request.excluded or (_EMPTY, _EMPTY)
        edge_types = np.searchsorted(self._global_first_offsets, rows, side="right") - 1
        by_partition: list[list[Array]] = [[np.empty((3, 0), np.int64)] for _ in self._partitions]
        for edge_type in np.unique(edge_types).tolist():
            is_of_type = edge_types == edge_type
            destinations = rows[is_of_type] - self._global_first_offsets[edge_type]
            routed = RoutedIds.of(self._partition_map, self._relations[edge_type]["destination"], destinations)
            for partition, pieces in enumerate(by_partition):
                ids = routed.numbers(partition)
                routed_sources = sources[is_of_type][routed.places(partition)]
                pieces.append(np.stack([np.full_like(ids, edge_type), ids, routed_sources]))
        return [np.concatenate(pieces, axis=1) for pieces in by_partition]

    def _draw_hop(
        self,
        workspace: Workspace,
        index: Index,
        fanouts: Array,
        hop: int,
        state: int,
        previous_edges: Array,
        out: Allocator | None,
    ) -> Array:
        relations = workspace.relations
        active_types = np.flatnonzero(fanouts)
        destination_types = relations["destination"][active_types].tolist()
        first_ids, frontiers = self._frontiers(workspace, destination_types)
        routes = [
            RoutedIds.of(self._partition_map, node_type, frontier, workspace.owner_shift)
            for node_type, frontier in enumerate(frontiers)
        ]
        answers = self._query_partitions(index, hop, state, routes)

        # The hop's rows are the frontiers of the active edge types, concatenated.
        first_rows = np.cumsum([0, *(len(frontiers[node_type]) for node_type in destination_types)])
        rows_by_partition = []
        row_sizes = np.zeros(first_rows[-1] + 1, np.int64)  # after a leading zero
        for partition, (counts, _) in enumerate(answers):
            pieces = [
                routes[node_type].places(partition) + first_rows[i] for i, node_type in enumerate(destination_types)
            ]
            rows = np.concatenate([_EMPTY, *pieces])
            row_sizes[1:][rows] = counts.view(np.int64)
            rows_by_partition.append(rows)

        # Find each row's first column in the output, where each type's new edges follow its earlier ones.
        row_starts = row_sizes.cumsum()
        num_added = np.zeros(len(relations), np.int64)
        num_added[active_types] = np.diff(row_starts[first_rows])
        num_edges = self._lay_out(workspace, num_added)
        first_new_columns = (relations["start"] + relations["previous_count"])[active_types]
        row_starts[:-1] += np.repeat(first_new_columns - row_starts[first_rows[:-1]], np.diff(first_rows))

        local_ids = [np.arange(len(frontiers[node_type])) + first_ids[node_type] for node_type in destination_types]
        destinations = np.concatenate([_EMPTY, *local_ids])
        edges = workspace.edges(hop, num_edges, out)
        for rows, (counts, drawn_bytes) in zip(rows_by_partition, answers, strict=True):
            drawn = drawn_bytes.view(_id_dtype(index)).reshape(2, -1)
            place_edges(rows, counts.view(np.int64), drawn, row_starts, destinations, edges)
        finish_hop(
            workspace.owner_shift,
            workspace.deduplicate,
            workspace.node_lists,
            workspace.nodes,
            workspace.table,
            workspace.base,
            relations,
            previous_edges,
            edges,
        )
        return edges

    def _frontiers(self, workspace: Workspace, destination_types: Sequence[int]) -> tuple[list[int], list[Array]]:
        """By node type: the local id at which its frontier begins, and the frontier, if the hop expands that type."""
        if self._rules.expand_all:
            first_ids = [0] * len(workspace.node_lists)
        else:
            first_ids = workspace.node_lists["num_expanded"].tolist()
        frontiers = [
            nodes[first_ids[node_type] :] if node_type in destination_types else _EMPTY
            for node_type, nodes in enumerate(workspace.nodes_by_type())
        ]
        return first_ids, frontiers

    def _query_partitions(self, index: Index, hop: int, state: int, routes: Sequence[RoutedIds]) -> list[list[Array]]:
        """Send this rank's queries, and answer those of all ranks. Returns each partition's `_answer` to this rank."""
        outgoing = [self._query(routes, partition, state) for partition in self._partitions]
        if hop == 0:
            outgoing = [query + filters for query, filters in zip(outgoing, self._outgoing_filters, strict=True)]
        incoming = self._exchange(outgoing)
        if hop == 0:
            self._incoming_filters = [self._decode_filters(index, *query[3:]) for query in incoming]
        return self._exchange(
            [self._answer(index, hop, incoming[rank], *self._incoming_filters[rank]) for rank in self._partitions]
        )

    @staticmethod
    def _query(routes: Sequence[RoutedIds], partition: int, state: int) -> list[Array]:
        """A header with the random state and the node counts by type, the nodes, and their places in the frontier."""
        places = [routed.places(partition) for routed in routes]
        header = np.array([state, *map(len, places)], np.uint64)
        nodes = np.concatenate([routed.numbers(partition) for routed in routes])
        return [header, nodes, np.concatenate(places, dtype=np.int32, casting="unsafe")]

    def _decode_filters(self, index: Index, spans: Array, excluded: Array) -> tuple[Array | None, Array]:
        """Another rank's time spans, and its excluded edges as holes in this partition's index."""
        edge_types, destinations, sources = excluded.view(np.int64).reshape(3, -1)
        rows = self._relations["first_offset"][edge_types] + destinations
        if len(rows) and rows.max() >= len(index.offsets) - 1:
            raise DamagedIndexError
        holes = self._serving_workspace.find_holes(index, rows, sources).copy() if len(rows) else NO_HOLES
        if index.times is None:
            return None, holes
        return spans.view(np.int64).reshape(-1, 2), holes

    def _answer(self, index: Index, hop: int, query: list[Array], spans: Array | None, holes: Array) -> list[Array]:
        """Draw the rows that a rank asked for. Returns each row's number of edges, and the edges' sources and ids."""
        header, nodes, places = query[:3]
        state = header.view(np.uint64)[0]
        node_counts = header.view(np.int64)[1:]
        workspace = self._load_query(node_counts, nodes.view(np.int64), spans, holes)
        _, num_blocks, num_edges = self._plan(workspace, index, self._fanouts[hop], expand_all=True)
        edges = workspace.edges(0, num_edges)
        destination_types = workspace.relations["destination"][self._fanouts[hop] != 0]
        counts = np.zeros(node_counts[destination_types].sum(), np.int64)
        is_valid = serve_hop(
            workspace.thread_scratch(0, self._scratch_size(index, num_edges)),
            index.in_edges,
            index.totals,
            state,
            self._rules.replace,
            holes,
            workspace.row_holes,
            workspace.node_lists,
            workspace.relations,
            workspace.rows,
            workspace.blocks[:num_blocks],
            places.view(np.int32),
            edges,
            counts,
        )
        if not is_valid:
            raise DamagedIndexError
        return [counts, edges[_SOURCE_AND_EDGE_ID].astype(_id_dtype(index))]

    def _load_query(self, node_counts: Array, nodes: Array, spans: Array | None, holes: Array) -> Workspace:
        """The serving workspace, set up as if the queried nodes were the seeds of a new batch."""
        workspace = self._serving_workspace
        workspace.node_lists["start"] = node_counts.cumsum() - node_counts
        workspace.node_lists["count"] = workspace.node_lists["num_seeds"] = node_counts
        workspace.relations["count"] = 0
        workspace.nodes = nodes
        workspace.spans = spans
        workspace.holes = holes
        node_mask = (1 << workspace.owner_shift) - 1
        for entries, num_owned in zip(workspace.nodes_by_type(), self._partition_map.owned, strict=True):
            if len(entries) and (entries & node_mask).max() >= num_owned:
                raise DamagedIndexError
        return workspace

    @staticmethod
    def _lay_out(workspace: Workspace, num_added: Array) -> int:
        """Update the tables as `plan_hop` would, given the new edges of each type. Returns the edges of all hops."""
        node_lists, relations = workspace.node_lists, workspace.relations
        relations["previous_start"] = relations["start"]
        relations["previous_count"] = relations["count"]
        relations["count"] += num_added
        relations["start"] = relations["count"].cumsum() - relations["count"]
        max_new_nodes = np.zeros(len(node_lists), np.int64)
        np.add.at(max_new_nodes, relations["source"], num_added)
        if workspace.owner_shift == NOT_DISJOINT:
            max_new_nodes = np.minimum(max_new_nodes, node_lists["graph_size"])
        node_lists["num_expanded"] = node_lists["count"]
        node_lists["needed"] = node_lists["count"] + 1 + max_new_nodes
        if (node_lists["needed"] > node_lists["capacity"]).any():
            workspace.grow_nodes()
        return int(relations["count"].sum())


def _id_dtype(index: Index) -> np.dtype[np.generic]:
    """The dtype in which ids are sent: no wider than the index stores them."""
    dtype: np.dtype[np.generic] = np.promote_types(index.in_edges.dtype["source"], index.in_edges.dtype["edge"])
    return dtype
