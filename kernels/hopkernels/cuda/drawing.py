"""One batch's launches, in order.

The kernels keep the batch's sizes on the device, and the host launches by upper bounds. So it can run ahead of
the device, and as a rule it reads the sizes only once, at the end. It asks sooner, at most once for each hop but
the first, only where a bound is so large that the wait is cheaper than the memory.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
import torch

from hopkernels import stream
from hopkernels.cuda import uniform, weighted
from hopkernels.cuda.bounds import Bounds
from hopkernels.cuda.expand import expand_edges
from hopkernels.cuda.holes import find_holes, list_holes
from hopkernels.cuda.lowest import EMPTY
from hopkernels.cuda.plan import plan_rows
from hopkernels.cuda.relabel import enter_nodes, find_firsts, list_nodes, pack_edges
from hopkernels.cuda.reshape import mirror
from hopkernels.cuda.shape import Shape
from hopkernels.cuda.tables import RELATION, ROW_FIELDS, SOURCE
from hopkernels.cuda.workspace import Workspace, bits_for
from hopkernels.problem import Array, Drawn, Request

# A hop that may have more edges than this is counted first. Its scratch memory is 64 bytes an edge.
MOST_UNCOUNTED = 1 << 21

_NONE: Array = np.empty(0, np.int64)


def _sizes(starts: Sequence[int]) -> list[int]:
    return [end - start for start, end in pairwise(starts)]


def _suspects(offsets: Array, rows: Array, sources: Array) -> list[Array]:
    """The arrays that `find_holes` takes, from the excluded pairs."""
    order = np.lexsort((sources, rows))
    rows, first_pairs = np.unique(rows[order], return_index=True)
    before = np.append(0, np.cumsum(offsets[rows + 1] - offsets[rows], dtype=np.int64))
    return [offsets[rows], before, np.append(first_pairs, len(sources)), sources[order]]


class Drawing:
    """Making one sends the request to the device. Then call `take_hop` for each hop, and `finish`."""

    def __init__(self, shape: Shape, space: Workspace, offsets: Array, request: Request) -> None:
        self._shape, self._space, self._offsets = shape, space, offsets
        self._rules, self._index = rules, index = shape.rules, shape.index
        self._bounds = bounds = Bounds(rules, index.longest_rows, request.seeds)
        self._edges_at, self._merges = len(rules.node_counts) + 1, int(rules.subgraph != "tree")
        self._temporal, self._weighted = int(request.spans is not None), int(index.totals is not None)

        # The first row of counts stays zeros, the second has the seeds, and each hop fills another.
        counts = np.zeros((len(rules.fanouts) + 2, self._edges_at + len(rules.relations) + 1), np.int64)
        counts[1, 1 : self._edges_at] = list(accumulate(bounds.nodes))
        draws, seeds = stream.fork(request.key, stream.DRAWS), np.concatenate([_NONE, *request.seeds])
        states = np.array([stream.fork(draws, hop) for hop in range(len(rules.fanouts) + 1)], np.uint64)
        if rules.disjoint:
            if len(seeds) << shape.owner_shift >= 2**62:
                raise OverflowError
            seeds |= np.arange(len(seeds)) << shape.owner_shift
        spans = _NONE if request.spans is None else request.spans.reshape(-1)
        suspects = [] if request.excluded is None else _suspects(offsets, *request.excluded)
        parts = [counts.reshape(-1), states.view(np.int64), seeds, spans, *suspects]
        sent = shape.device.send(torch.from_numpy(np.concatenate(parts))).split_with_sizes([*map(len, parts)])
        self._all_counts, self._states = sent[0].view(counts.shape), sent[1].unbind()
        self._counts, self._nodes, self._spans = self._all_counts.unbind(), sent[2], sent[3]

        # A kernel takes every array whether or not it reads it, and the row of zeros stands in for the absent.
        self._zeros = self._holes = self._hole_totals = self._hole_count = self._table = self._counts[0]
        self._times, self._totals = (self._zeros if own is None else own for own in (index.times, index.totals))
        if suspects and suspects[1][-1]:
            self._find_holes(sent[4:], len(suspects[0]), int(suspects[1][-1]))
        self._table_bits = -1

    def _find_holes(self, suspects: Sequence[torch.Tensor], num_rows: int, count: int) -> None:
        space, index = self._space, self._index
        positions, ranks = space.at_least("keys", count), space.exactly("hole ranks", count + 1)
        find_holes(count, index.in_edges, *suspects, positions, ranks, num_rows, int(index.wide))
        self._holes, self._hole_count = space.at_least("holes", count), ranks.cumsum_(0)[count]
        self._hole_totals = space.exactly("hole totals", count * self._weighted + 1)
        list_holes(count, self._totals, positions, ranks, self._holes, self._hole_totals, count, self._weighted)
        if self._weighted:
            self._hole_totals.cumsum_(0)

    def take_hop(self, hop: int) -> None:
        rules, space, bounds, counts = self._rules, self._space, self._bounds, self._counts[hop + 1]
        fanouts = rules.fanouts[hop]
        self._plan(hop, fanouts, self._zeros if rules.expand_all else self._counts[hop])
        if sum(edges := bounds.hop_edges(fanouts)) > MOST_UNCOUNTED:
            edges = self._count(counts) if hop else bounds.seed_edges(fanouts, self._offsets, self._shape.first_offsets)
        listed, total = sum(bounds.nodes), sum(edges)
        bounds.add_hop(edges)
        self._fit_table(counts, listed)
        keys, found, ranks = self._expand(counts, total, bounds.most_draws(fanouts), claims=self._merges)
        nodes = space.at_least(("nodes", hop % 2), sum(bounds.nodes))
        list_nodes(
            max(total, listed, len(counts)),
            *(self._shape.types, self._shape.relations[hop], counts, self._nodes, self._before, keys, found),
            *(ranks.cumsum_(0), self._table, space.staged, self._counts[hop + 2], nodes),
            *(self._num_rows, self._width, self._edges_at, space.staged.shape[1], self._table_bits, self._merges),
        )
        self._nodes = nodes

    def _plan(self, hop: int, fanouts: Sequence[int], expanded: torch.Tensor) -> None:
        shape, rules = self._shape, self._rules
        self._width = self._bounds.width(fanouts)
        self._num_rows = num_rows = self._width * len(fanouts)
        self._rows = self._space.at_least("rows", num_rows * ROW_FIELDS.value)
        self._before = self._space.exactly("before", num_rows + 1)
        plan_rows(
            num_rows,
            *(self._index.offsets, self._times, shape.types, shape.relations[hop], self._states[hop], self._spans),
            *(self._holes, self._hole_count, self._nodes, expanded, self._counts[hop + 1], self._rows, self._before),
            *(num_rows, self._width, shape.owner_shift, int(rules.replace), self._temporal, int(rules.most_recent)),
        )
        self._before.cumsum_(0)

    def _count(self, counts: torch.Tensor) -> list[int]:
        """Wait for the planned hop's edges by type. The sizes so far come with them, and replace their bounds."""
        read: list[int] = torch.cat([counts, self._before[:: self._width]]).tolist()
        self._bounds.nodes, self._bounds.edges = _sizes(read[: self._edges_at]), read[len(counts) - 1]
        return _sizes(read[len(counts) :])

    def _fit_table(self, counts: torch.Tensor, listed: int) -> None:
        """Have a table of the `listed` nodes, with room for all that the hop may add."""
        shape, space, needed = self._shape, self._space, bits_for(sum(self._bounds.nodes))
        is_dense, expected = shape.dense_size is not None or not self._merges, space.table_bits
        if self._table_bits < (0 if is_dense else needed):
            self._table_bits = bits = 0 if is_dense else max(needed, expected)
            if self._merges:
                self._table = space.empty_table("table", 2 << bits if shape.dense_size is None else shape.dense_size)
                enter_nodes(listed, shape.types, counts, self._nodes, self._table, self._edges_at - 1, bits)

    def _expand(self, counts: torch.Tensor, total: int, draws: int, claims: int) -> tuple[torch.Tensor, ...]:
        """Stage the planned edges. Returns their sources' keys, what the table has for those, and the firsts."""
        space, replace, plan = self._space, int(self._rules.replace), (self._rows, self._before)
        keys, found = space.at_least("keys", total), space.at_least("found", total)
        firsts, weights = space.exactly("firsts", total + 1), (self._totals, self._holes, self._hole_totals)
        aid, mark_bits = found, 0
        if self._weighted and draws and not replace:
            block, lanes = weighted.WIDE if draws > weighted.MANY_DRAWS else weighted.NARROW
            gone = space.at_least("aid", 3 * total)
            weighted.pick_by_weight(self._num_rows, *weights, *plan, gone, aid, self._num_rows, lanes, block=block)
        elif draws > uniform.FEW_DRAWS and not replace:
            aid = space.empty_table("aid", 2 << (mark_bits := bits_for(total)))
            uniform.mark_draws(total, *plan, aid, self._num_rows, mark_bits)
        space.stage(self._bounds.edges)
        expand_edges(
            total,
            *(self._index.in_edges, *weights, counts, *plan, aid, self._table, keys, space.staged),
            *(self._num_rows, self._width, self._edges_at, space.staged.shape[1], int(self._index.wide)),
            *(self._weighted, replace, mark_bits, self._table_bits, claims),
        )
        find_firsts(
            total, self._before, keys, self._table, found, firsts, self._num_rows, self._table_bits, self._merges
        )
        return keys, found, firsts

    def finish(self) -> Drawn:
        rules, space, counts = self._rules, self._space, self._all_counts.tolist()[1:]
        space.table_bits = bits_for(sum(self._bounds.nodes))
        node_totals = [_sizes(own[: self._edges_at]) for own in counts]
        edge_totals = [_sizes(own[self._edges_at :]) for own in counts[1:]]
        entries, total, owners, mirrored = self._nodes[: sum(node_totals[-1])], counts[-1][-1], None, None
        if rules.subgraph == "induced":
            edges, edge_totals = self._induce(node_totals[-1], total)
        else:
            edges = entries.new_empty(3, total)
            pack_edges(total, space.staged, self._counts[-1][self._edges_at :], edges, space.staged.shape[1], total)
        if rules.subgraph == "bidirectional":
            edges, sizes, mirrored = mirror(edges, edge_totals[-1], rules.relations, len(entries))
            edge_totals = [sizes]
        if rules.disjoint:
            owners = entries >> self._shape.owner_shift
        return Drawn(entries & (1 << self._shape.owner_shift) - 1, edges, node_totals, edge_totals, owners, mirrored)

    def _induce(self, nodes: list[int], sampled: int) -> tuple[torch.Tensor, list[list[int]]]:
        """One more hop takes every edge of every node, and keeps those whose sources the table has."""
        self._bounds.frontier, num_relations = nodes, len(self._rules.relations)
        self._plan(len(self._rules.fanouts), [-1] * num_relations, self._zeros)
        total = sum(self._count(self._counts[-1]))
        self._bounds.edges += total
        found = self._expand(self._counts[-1], total, draws=0, claims=0)[1][:total]
        staged = self._space.staged[:, sampled : sampled + total]
        staged[SOURCE.value] = found
        kept = staged[:, found != EMPTY.value]
        return kept[:3].clone(), [torch.bincount(kept[RELATION.value], minlength=num_relations).tolist()]
