"""Drawing a batch whose rows lie in several parts. Every rank asks the others for its rows, and draws theirs.

A row's owner draws it from the stream that the row has in the asker's frontier, and the asker puts the answers
in frontier order before it relabels. So the batch is the one that `CpuSampler` gives on the whole graph.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hopkernels.cpu.routing import finish_hop, place_edges, route, serve_hop
from hopkernels.cpu.sampler import CpuSampler
from hopkernels.cpu.tables import EDGE_ID, SOURCE, Allocator, take_ids
from hopkernels.cpu.team import Team
from hopkernels.cpu.workspace import NO_HOLES, Workspace
from hopkernels.problem import SHARED, Array, DamagedIndexError, Drawn, Index, Request, Rules

# Gives each rank its list of arrays, and returns the list that each rank had for this one, as bytes.
Exchange = Callable[[Sequence[Sequence[Array]]], list[list[Array]]]

_NONE = np.empty(0, np.int64)


@dataclass(frozen=True)
class Spread:
    """How a graph lies in its parts, as one of them knows it."""

    num_parts: int
    homes: Sequence[Array]  # by node type, as `routing` describes them
    owned: Sequence[int]  # how many nodes of each type this part has


class Routed(NamedTuple):
    """Ids by their part."""

    starts: list[int]
    columns: Array

    @classmethod
    def of(cls, spread: Spread, node_type: int, entries: Array, owner_shift: int = SHARED) -> "Routed":
        starts, columns = np.zeros(spread.num_parts + 2, np.int64), np.empty((2, len(entries)), np.int64)
        if not route(spread.homes[node_type], owner_shift, entries, starts, np.empty_like(entries), columns):
            raise DamagedIndexError
        return cls(starts.tolist(), columns)

    def numbers(self, part: int) -> Array:
        """Within the part."""
        return self.columns[0, self.starts[part] : self.starts[part + 1]]

    def places(self, part: int) -> Array:
        """Among the ids that were routed."""
        return self.columns[1, self.starts[part] : self.starts[part + 1]]


class AcrossSampler(CpuSampler):
    """`draw` is a collective, for one thread at a time. Its `index` has this part's rows. No batch may be induced."""

    def __init__(self, rules: Rules, spread: Spread, exchange: Exchange, require: Callable[[int], None]) -> None:
        super().__init__(rules, Team(0), require)
        self._spread, self._exchange = spread, exchange
        self._row_starts = self._relations["first_offset"].copy()  # in the whole graph's index
        own_rows = np.array(spread.owned, np.int64)[self._relations["destination"]]
        self._relations["first_offset"] = own_rows.cumsum() - own_rows
        self._desk = Workspace(self._lists, self._relations, rules, require)  # where others' rows are drawn
        self._for_all_hops: list[list[Array]] = []
        self._served: list[tuple[Array | None, Array]] = []  # each rank's spans and holes, for its batch

    def draw(self, index: Index, request: Request, out: Allocator) -> Drawn:
        spans = _NONE if request.spans is None else request.spans
        self._for_all_hops = [[spans, pairs] for pairs in self._exclusions(request)]
        return super().draw(index, request._replace(excluded=None), out)

    def _is_plain(self, space: Workspace, index: Index) -> bool:
        return False

    def _exclusions(self, request: Request) -> list[Array]:
        """For each part, three rows: the type, the destination's number in it, and the source of each pair."""
        rows, sources = request.excluded or (_NONE, _NONE)
        relations = np.searchsorted(self._row_starts, rows, side="right") - 1
        pieces: list[list[Array]] = [[np.empty((3, 0), np.int64)] for _ in range(self._spread.num_parts)]
        for number in np.unique(relations).tolist():
            relation, own = self._relations[number], relations == number
            routed = Routed.of(self._spread, relation["destination"], rows[own] - self._row_starts[number])
            for part, found in enumerate(pieces):
                numbers = routed.numbers(part)
                found.append(np.stack([np.full_like(numbers, number), numbers, sources[own][routed.places(part)]]))
        return [np.concatenate(found, axis=1) for found in pieces]

    def _hop(
        self, space: Workspace, index: Index, hop: int, state: int, earlier: Array, out: Allocator | None
    ) -> Array:
        relations, parts = space.relations, range(self._spread.num_parts)
        active = np.flatnonzero(self._fanouts[hop])
        targets = relations["destination"][active].tolist()
        firsts = (space.lists["expanded"] * (not self._rules.expand_all)).tolist()
        frontiers = [
            nodes[first:] if number in targets else _NONE
            for number, (nodes, first) in enumerate(zip(space.node_lists(), firsts, strict=True))
        ]
        routes = [Routed.of(self._spread, number, own, space.owner_shift) for number, own in enumerate(frontiers)]
        asked = self._exchange(
            [self._question(routes, part, state) + self._for_all_hops[part] * (not hop) for part in parts]
        )
        if not hop:
            self._served = [self._spans_and_holes(index, *question[3:]) for question in asked]
        answers = self._exchange([self._answer(index, hop, asked[part], *self._served[part]) for part in parts])

        # The hop's rows are each active type's frontier, end to end.
        row_starts = np.cumsum([0, *(len(frontiers[number]) for number in targets)])
        rows = [
            np.concatenate(
                [_NONE, *(routes[number].places(part) + row_starts[at] for at, number in enumerate(targets))]
            )
            for part in parts
        ]
        sizes = np.zeros(row_starts[-1] + 1, np.int64)
        for part in parts:
            sizes[1:][rows[part]] = answers[part][0].view(np.int64)
        starts, added = sizes.cumsum(), np.zeros(len(relations), np.int64)
        added[active] = np.diff(starts[row_starts])
        total = self._lay_out(space, added)
        starts[:-1] += np.repeat(
            (relations["at"] + relations["earlier_count"])[active] - starts[row_starts[:-1]], np.diff(row_starts)
        )
        destinations = np.concatenate(
            [_NONE, *(np.arange(len(frontiers[number])) + firsts[number] for number in targets)]
        )
        edges = take_ids(out, 3, total) if out else space.edges(hop, total)
        for part in parts:
            drawn = answers[part][1].view(_id_type(index)).reshape(2, -1)
            place_edges(rows[part], answers[part][0].view(np.int64), drawn, starts, destinations, edges)
        shared = (space.lists, space.nodes, space.table, space.base, relations)
        finish_hop(space.owner_shift, space.merges, *shared, earlier, edges)
        return edges

    @staticmethod
    def _question(routes: Sequence[Routed], part: int, state: int) -> list[Array]:
        head = np.array([state, *(len(own.places(part)) for own in routes)], np.uint64)
        numbers = np.concatenate([own.numbers(part) for own in routes])
        return [head, numbers, np.concatenate([own.places(part) for own in routes], dtype=np.int32, casting="unsafe")]

    def _spans_and_holes(self, index: Index, spans: Array, pairs: Array) -> tuple[Array | None, Array]:
        relations, numbers, sources = pairs.view(np.int64).reshape(3, -1)
        rows = self._relations["first_offset"][relations] + numbers
        if len(rows) and rows.max() >= len(index.offsets) - 1:
            raise DamagedIndexError
        holes = self._desk.find_holes(index, rows, sources).copy() if len(rows) else NO_HOLES
        return None if index.times is None else spans.view(np.int64).reshape(-1, 2), holes

    def _answer(self, index: Index, hop: int, question: list[Array], spans: Array | None, holes: Array) -> list[Array]:
        """How many edges each row that a rank asked for gives, and their sources and ids."""
        head, numbers, places = question[:3]
        desk, state, sizes = self._desk, head.view(np.uint64)[0], head.view(np.int64)[1:]
        desk.lists["at"], desk.lists["count"], desk.lists["seeds"] = sizes.cumsum() - sizes, sizes, sizes
        desk.relations["count"] = 0
        desk.nodes, desk.spans, desk.holes = numbers.view(np.int64), spans, holes
        for nodes, owned in zip(desk.node_lists(), self._spread.owned, strict=True):
            if len(nodes) and (nodes & (1 << desk.owner_shift) - 1).max() >= owned:
                raise DamagedIndexError
        _, num_blocks, num_edges = self._plan(desk, index, self._fanouts[hop], expand_all=True)
        edges = desk.edges(0, num_edges)
        counts = np.zeros(sizes[desk.relations["destination"][self._fanouts[hop] != 0]].sum(), np.int64)
        scratch = self._scratch_size(index, num_edges)
        if not serve_hop(
            *(
                desk.thread_scratch(0, scratch),
                index.in_edges,
                index.totals,
                state,
                self._rules.replace,
                holes,
                desk.row_holes,
            ),
            *(desk.lists, desk.relations, desk.rows, desk.blocks[:num_blocks], places.view(np.int32), edges, counts),
        ):
            raise DamagedIndexError
        return [counts, edges[SOURCE :: EDGE_ID - SOURCE].astype(_id_type(index))]

    @staticmethod
    def _lay_out(space: Workspace, added: Array) -> int:
        """What planning a hop does to the tables, given how many edges each type gains. Returns the edges so far."""
        lists, relations = space.lists, space.relations
        relations["earlier_at"], relations["earlier_count"] = relations["at"], relations["count"]
        relations["count"] += added
        relations["at"] = relations["count"].cumsum() - relations["count"]
        gains = np.zeros(len(lists), np.int64)
        np.add.at(gains, relations["source"], added)
        lists["expanded"] = lists["count"]
        lists["needed"] = (
            lists["count"] + 1 + (np.minimum(gains, lists["size"]) if space.owner_shift == SHARED else gains)
        )
        if (lists["needed"] > lists["room"]).any():
            space.grow_nodes()
        return int(relations["count"].sum())


def _id_type(index: Index) -> np.dtype[np.generic]:
    """Ids travel as narrow as the graph keeps them."""
    wider: np.dtype[np.generic] = np.promote_types(index.in_edges.dtype["source"], index.in_edges.dtype["edge"])
    return wider
