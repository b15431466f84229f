"""The `NeighborSampler` of a partitioned graph. Its batches are those of the whole graph, bit for bit."""

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from hopbench.errors import InputError, RankError
from hopbench.graphs.arrays import Array
from hopbench.graphs.attributes import split_name
from hopbench.graphs.derived import part_index, rows_of
from hopbench.graphs.graph import Graph
from hopbench.graphs.partitioned import PartitionedGraph
from hopbench.ranks.lane import Lane
from hopbench.ranks.meeting import Meeting
from hopbench.sampling.buffers import BufferPool, require_for_batch
from hopbench.sampling.native import NeighborSampler
from hopbench.sampling.packed import Packed
from hopbench.sampling.seeds import Seeds
from hopbench.sampling.spec import ABILITIES, NOT_ACROSS_PARTS
from hopkernels.cpu.across import AcrossSampler, Routed, Spread
from hopkernels.cpu.gather import gather, move_rows
from hopkernels.cpu.tables import Allocator
from hopkernels.problem import Drawn, Index

# Rows that a batch needs: pairs of the attribute to read and the one to fill; by part, the ids; and where they go.
_Wanted = tuple[list[tuple[str, str]], list[Array], list[Array]]


class PartitionedSampler(NeighborSampler):
    """`NeighborSampler(part, ...)` makes one. That is a collective, and so is each `sample`: every rank must
    call it as often, each with seeds of its own, or with none.
    """

    _graph: PartitionedGraph

    def __init__(self, graph: Graph, *arguments: Any, **options: Any) -> None:
        assert isinstance(graph, PartitionedGraph)
        meeting = Meeting(graph.group, "build a sampler of the partitioned graph", graph.timeout)
        with meeting.refusals_shared():
            super().__init__(graph, *arguments, **options)
            spec = self._spec
            if lacking := sorted(spec.needs & set(NOT_ACROSS_PARTS)):
                raise InputError(f"{ABILITIES[lacking[0]]} need the whole graph: give every rank a copy, or do without")
        rules = {"fanouts": list(self._fanouts.values()), "replace": spec.replace, "frontier": spec.frontier}
        meeting.agree({"the graph": graph.digest(), **rules, "features": spec.features, **spec.options()})
        self._spread = Spread(graph.group.size, list(map(graph.homes, graph.node_types)), graph.owned_counts)
        self._connect(meeting, graph.timeout)

    def _connect(self, meeting: Meeting, timeout: float) -> None:
        self.lane, self._turn = Lane(meeting, timeout, BufferPool().take), threading.Lock()

    def on_new_lane(self, meeting: Meeting, timeout: float) -> "PartitionedSampler":
        """A sampler like this one, whose batches may be drawn while this one's are. This is a collective."""
        (other := copy.copy(self))._connect(meeting, timeout)
        return other

    @property
    def bytes_sent(self) -> int:
        """What it has sent to other ranks: its questions, and its answers to theirs."""
        return self.lane.bytes_sent

    def _place(self) -> None:
        if self._site.placement.uses_gpu:
            raise InputError("a partitioned graph is sampled on the CPU: give the Loader placement='cpu-to-cuda'")

    def _checked(self, *given: Any) -> tuple[Seeds, int]:
        with self._telling_the_others():
            return super()._checked(*given)

    def sample_packed(self, seeds: Seeds, key: int, out: Allocator) -> Packed:
        with self._turn, self._telling_the_others():
            return super().sample_packed(seeds, key, out)

    @contextmanager
    def _telling_the_others(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.lane.abort(str(error) or type(error).__name__)
            raise

    def _index(self, timed: bool) -> Index:
        arrays = self._graph.contents.arrays
        if not timed and not self._spec.weighted:
            return Index(arrays["offsets"], arrays["in_edges"])
        return self._derived_index(part_index, timed)

    def _kernels(self, timed: bool) -> AcrossSampler:
        def exchange(messages: Any) -> list[list[Array]]:
            """A rank whose seeds have times needs other rows than one whose seeds have none."""
            received = lane.exchange([[*message, flag] for message in messages])
            if any(message.pop()[0] != timed for message in received):
                raise RankError("some ranks' seeds have times and others' have none: pass seed_time on all or on none")
            return received

        lane, flag = self.lane, np.array([timed], np.uint8)
        if timed not in self._made:
            rules = self._rules(self._spec.timed(timed))
            self._made[timed] = AcrossSampler(rules, self._spread, exchange, require_for_batch)
        kernels: AcrossSampler = self._made[timed]
        return kernels

    def _gather(self, drawn: Drawn, seeds: Seeds, out: Allocator) -> dict[str, Array]:
        """Each part is asked once for a type's ids, and sends the rows of all that type's attributes."""
        if not self._attributes:
            return {}
        arrays, rank, gathered = self._graph.contents.arrays, self._graph.group.rank, {}
        for name, of_edges, number in self._attributes:
            count, stored = (drawn.edge_totals if of_edges else drawn.node_totals)[-1][number], arrays[name]
            gathered[name] = out.take(count * _row_bytes(stored)).view(stored.dtype).reshape(count, *stored.shape[1:])
        wanted = self._wanted(drawn)
        parts, pairs = range(self._spread.num_parts), [(at, *pair) for at, own in enumerate(wanted) for pair in own[0]]
        asked = self.lane.exchange([[ids[part] for _, ids, _ in wanted] for part in parts])
        numbers = [
            [self._numbers(own[0][0][0], ids.view(np.int64)) for own, ids in zip(wanted, each, strict=True)]
            for each in asked
        ]

        def fill(part: int, boxes: list[Array]) -> None:
            for (at, source, _), box in zip(pairs, boxes, strict=True):
                gather(arrays[source], numbers[part][at], _Box(box), self._team)

        widths = np.array([_row_bytes(arrays[source]) for _, source, _ in pairs])
        going = np.array([[len(numbers[part][at]) for at, _, _ in pairs] for part in parts]) * widths
        coming = np.array([[len(wanted[at][2][part]) for at, _, _ in pairs] for part in parts]) * widths
        for part, boxes in enumerate(self.lane.fill_and_exchange(going, fill, coming)):
            for column, (at, source, target) in enumerate(pairs):
                places, stored = wanted[at][2][part], arrays[source]
                if part == rank:
                    move_rows(stored, numbers[part][at], gathered[target], places)
                else:
                    rows = boxes[column].view(stored.dtype).reshape(len(places), *stored.shape[1:])
                    move_rows(rows, np.arange(len(places)), gathered[target], places)
        return gathered

    def _wanted(self, drawn: Drawn) -> list[_Wanted]:
        """An edge is kept by the part of its destination, so a mirrored one is by that of its source here."""
        by_type: dict[tuple[bool, int], list[str]] = {}
        for name, of_edges, number in self._attributes:
            by_type.setdefault((of_edges, number), []).append(name)
        schema, parts, wanted = self._graph.schema, range(self._spread.num_parts), list[_Wanted]()
        nodes = np.split(drawn.nodes, np.cumsum(drawn.node_totals[-1])[:-1])
        for (of_edges, number), names in by_type.items():
            if not of_edges:
                routed = Routed.of(self._spread, number, nodes[number])
                wanted.append(
                    ([(name, name) for name in names], [*map(routed.numbers, parts)], [*map(routed.places, parts)])
                )
                continue
            own = slice(start := sum(drawn.edge_totals[-1][:number]), start + drawn.edge_totals[-1][number])
            edges = drawn.edges[:, own]
            is_mirrored = np.zeros(edges.shape[1], bool) if drawn.mirrored is None else drawn.mirrored[own]
            for end in (1, 0) if number in self._mirrors else (1,):
                node_type, chosen = (
                    schema.node_number(schema.edge_types[number][2 * end]),
                    np.flatnonzero(is_mirrored != end),
                )
                routed = Routed.of(self._spread, node_type, nodes[node_type][edges[end, chosen]])
                places = [chosen[routed.places(part)] for part in parts]
                sources = [name if end else self._twin_of(name) or name for name in names]
                wanted.append((list(zip(sources, names, strict=True)), [edges[2, each] for each in places], places))
        return wanted

    def _numbers(self, name: str, ids: Array) -> Array:
        """The rows of a stored attribute. Nodes come by their numbers in this part, and edges by their ids."""
        if not name.startswith("edge"):
            return ids
        stored = self._graph.contents.arrays[f"edge_ids/{split_name(name)[1]}"]
        return rows_of(stored, ids.astype(stored.dtype))

    def __reduce__(self) -> Any:
        raise InputError("a sampler of a partitioned graph cannot go to another process: use thread workers")

    def __copy__(self) -> "PartitionedSampler":
        vars(other := object.__new__(type(self))).update(self.__getstate__())
        return other


class _Box:
    """An allocator of the one piece of memory that it is given."""

    def __init__(self, box: Array) -> None:
        self._box = box

    def take(self, size: int) -> Array:
        return self._box


def _row_bytes(rows: Array) -> int:
    return int(rows.dtype.itemsize * np.prod(rows.shape[1:], dtype=np.int64))
