"""The launches that draw one batch into scratch memory, in order.

The kernels keep the batch's sizes on the device, and the host launches by upper bounds. So it runs ahead of the
device, and as a rule it reads the sizes only once, at the end. It asks sooner, at most once for each hop but the
first, only where a bound is so large that the wait is cheaper than the memory.

Upper bounds depend only on the size of the request. So the next request of the same size needs the very same
launches, and they are recorded and repeated, with none of the Python that planned them.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from hopkernels.cuda import labor, uniform, weighted
from hopkernels.cuda.bounds import Bounds
from hopkernels.cuda.excluded_edges import find_holes, list_holes
from hopkernels.cuda.expand import expand_edges
from hopkernels.cuda.launch import Launch
from hopkernels.cuda.min_table import EMPTY
from hopkernels.cuda.plan import plan_rows
from hopkernels.cuda.relabel import find_firsts, list_nodes
from hopkernels.cuda.request import RequestArrays
from hopkernels.cuda.sampler_config import SamplerConfig, differences
from hopkernels.cuda.tables import RELATION, ROW_FIELDS, SOURCE
from hopkernels.cuda.workspace import Workspace, bits_for
from hopkernels.interface import Array

# A hop that may have more edges than this is counted first. Its scratch memory is 64 bytes per edge.
MAX_UNCOUNTED_EDGES = 1 << 21


class HopLaunches:
    """Creating one queues all of a batch's hops on the current stream, and then a copy of its sizes to the host.

    On the device, `nodes` is then the node list, `counts[-1]` has the sizes, and the edges are in `workspace.staged`.
    `seeds` and `offsets` are the host's copies.
    """

    def __init__(
        self,
        config: SamplerConfig,
        workspace: Workspace,
        request: RequestArrays,
        seeds: Sequence[Array],
        offsets: Array,
    ) -> None:
        self._config = config
        self._workspace = workspace
        self._offsets = offsets
        self._rules, self._index = config.rules, config.index
        self._bounds = Bounds(config.rules, config.index.longest_rows, seeds)
        self._deduplicate = int(config.rules.subgraph != "tree")
        self._weighted = int(config.index.totals is not None)
        self._launches: list[Launch] = []
        self._is_repeatable = True
        self._planned_for = self._conditions(request)

        self._upload(request)
        if num_candidates := _num_candidates(request):
            self._find_holes(num_candidates)
        self._table_bits = -1  # there is no table yet
        for hop in range(len(config.rules.fanouts)):
            self._queue_hop(hop)
        self._download_counts()
        workspace.table_bits = bits_for(sum(self._bounds.nodes))

    def repeat(self, request: RequestArrays) -> bool:
        """Draw another batch with the same launches, if they fit it. Returns whether they did."""
        if not self._is_repeatable or self._conditions(request) != self._planned_for:
            return False
        np.concatenate(request, out=self._host_words)
        for launch in self._launches:
            launch()
        return True

    def read_counts(self) -> list[list[int]]:
        """Wait for the rows of counts: the seeds', then each hop's. Work that was queued since is not waited for."""
        self._counts_arrived.synchronize()
        rows: list[list[int]] = self._host_counts.tolist()
        return rows

    def _conditions(self, request: RequestArrays) -> tuple[object, ...]:
        """All that the launches depend on, unless they depend on the batch itself."""
        sizes = (request.counts.tobytes(), *map(len, request), _num_candidates(request))
        return sizes, self._workspace.num_allocations, self._workspace.table_bits

    def _queue(self, launch: Launch) -> None:
        launch()
        self._launches.append(launch)

    def _upload(self, request: RequestArrays) -> None:
        """The pinned memory is free to be written, since the previous batch's counts arrived after its upload."""
        lengths = [len(array) for array in request]
        self._on_host = self._workspace.pinned(sum(lengths))
        on_device = self._workspace.exactly("request", sum(lengths))
        self._host_words = np.concatenate(request, out=self._on_host.numpy())
        self._queue(partial(on_device.copy_, self._on_host, non_blocking=True))

        self._request = RequestArrays(*on_device.split_with_sizes(lengths))
        self.counts = self._request.counts.view(-1, self._config.num_counts).unbind()
        self.nodes = self._request.seeds
        # A kernel takes every array whether or not it reads it, and the row of zeros stands in for unused ones.
        self._zeros = self._holes = self._hole_totals = self._hole_count = self._table = self.counts[0]
        self._times = self._zeros if self._index.times is None else self._index.times
        self._totals = self._zeros if self._index.totals is None else self._index.totals

    def _download_counts(self) -> None:
        """Queue a copy of the counts back to the pinned memory that they came from."""
        device, length = self._config.device, self._request.counts.numel()
        self._host_counts = self._host_words[:length].reshape(-1, self._config.num_counts)[1:]
        self._counts_arrived = device.new_event()
        self._queue(partial(self._on_host[:length].copy_, self._request.counts, non_blocking=True))
        self._queue(partial(self._counts_arrived.record, device.stream()))

    def _accumulate(self, values: torch.Tensor) -> None:
        """Queue a cumulative sum, in place."""
        self._queue(partial(values.cumsum_, 0))

    def _empty_table(self, name: str, size: int) -> torch.Tensor:
        table = self._workspace.exactly(name, size)
        self._queue(partial(table.fill_, EMPTY.value))
        return table

    def _find_holes(self, num_candidates: int) -> None:
        workspace, request = self._workspace, self._request
        positions = workspace.at_least("keys", num_candidates)
        ranks = workspace.exactly("hole ranks", num_candidates + 1)
        self._holes = workspace.at_least("holes", num_candidates)
        self._hole_count = ranks[num_candidates]
        self._hole_totals = workspace.exactly("hole totals", num_candidates + 1 if self._weighted else 1)
        self._queue(
            find_holes.bind(
                num_candidates,
                in_edges=self._index.in_edges,
                row_starts=request.row_starts,
                edge_starts=request.edge_starts,
                first_pairs=request.first_pairs,
                sources=request.excluded_sources,
                positions=positions,
                flags=ranks,
                num_rows=request.row_starts.numel(),
                wide=int(self._index.wide),
            )
        )
        self._accumulate(ranks)
        self._queue(
            list_holes.bind(
                num_candidates,
                totals=self._totals,
                positions=positions,
                ranks=ranks,
                holes=self._holes,
                weights=self._hole_totals,
                count=num_candidates,
                weighted=self._weighted,
            )
        )
        if self._weighted:
            self._accumulate(self._hole_totals)

    def _queue_hop(self, hop: int) -> None:
        config, workspace, bounds = self._config, self._workspace, self._bounds
        fanouts = self._rules.fanouts[hop]
        counts = self.counts[hop + 1]
        self._plan(hop, fanouts, expanded=self._zeros if self._rules.expand_all else self.counts[hop])
        # A row that meets its fanout only in expectation may give all its edges.
        limits = [-bool(fanout) for fanout in fanouts] if self._rules.labor == "expected" else fanouts
        edges = bounds.hop_edges(limits)
        if sum(edges) > MAX_UNCOUNTED_EDGES:
            self._is_repeatable = False
            edges = self._count(counts) if hop else bounds.seed_edges(limits, self._offsets, config.first_offsets)
        num_listed, num_edges = sum(bounds.nodes), sum(edges)
        bounds.add_hop(edges)
        num_to_insert = num_listed if self._renew_table() else 0
        keys, table_values, ranks = self._expand(
            counts, num_edges, bounds.max_draws(fanouts), self._deduplicate, num_to_insert
        )
        self._accumulate(ranks)
        next_nodes = workspace.at_least(("nodes", hop % 2), sum(bounds.nodes))
        self._queue(
            list_nodes.bind(
                max(num_edges, num_listed, config.num_counts),
                types=config.types,
                relations=config.relations[hop],
                counts=counts,
                nodes=self.nodes,
                edge_starts=self._edge_starts,
                keys=keys,
                table_values=table_values,
                ranks=ranks,
                table=self._table,
                staged=workspace.staged,
                next_counts=self.counts[hop + 2],
                next_nodes=next_nodes,
                num_rows=self._num_rows,
                rows_per_type=self._rows_per_type,
                edge_counts_start=config.edge_counts_start,
                capacity=workspace.staged.shape[1],
                table_bits=self._table_bits,
                deduplicate=self._deduplicate,
            )
        )
        self.nodes = next_nodes

    def _plan(self, hop: int, fanouts: Sequence[int], expanded: torch.Tensor) -> None:
        config, rules = self._config, self._rules
        self._rows_per_type = self._bounds.rows_per_type(fanouts)
        self._num_rows = num_rows = self._rows_per_type * len(fanouts)
        self._rows = self._workspace.at_least("rows", num_rows * ROW_FIELDS.value)
        self._edge_starts = self._workspace.exactly("edge starts", num_rows + 1)
        self._queue(
            plan_rows.bind(
                num_rows,
                offsets=self._index.offsets,
                times=self._times,
                types=config.types,
                relations=config.relations[hop],
                state=self._request.states[hop],
                spans=self._request.spans,
                holes=self._holes,
                hole_count=self._hole_count,
                nodes=self.nodes,
                expanded=expanded,
                counts=self.counts[hop + 1],
                rows=self._rows,
                row_sizes=self._edge_starts,
                num_rows=num_rows,
                rows_per_type=self._rows_per_type,
                owner_shift=config.owner_shift,
                replace=int(rules.replace),
                temporal=int(self._request.spans.numel() > 0),
                most_recent=int(rules.most_recent),
            )
        )
        if rules.labor and self._bounds.max_draws(fanouts):
            self._queue(
                labor.count_labor.bind(
                    num_rows,
                    in_edges=self._index.in_edges,
                    holes=self._holes,
                    relations=config.relations[hop],
                    state=self._request.states[hop],
                    rows=self._rows,
                    row_sizes=self._edge_starts,
                    num_rows=num_rows,
                    rows_per_type=self._rows_per_type,
                    wide=int(self._index.wide),
                    is_exact=int(rules.labor == "exact"),
                    LANES=labor.LANES_PER_ROW,
                    BLOCK=labor.ROWS_PER_PROGRAM,
                )
            )
        self._accumulate(self._edge_starts)

    def _count(self, counts: torch.Tensor) -> list[int]:
        """Wait for the planned hop's edges by type. The sizes so far come with them, and replace their bounds."""
        num_counts = self._config.num_counts
        read: list[int] = torch.cat([counts, self._edge_starts[:: self._rows_per_type]]).tolist()
        self._bounds.nodes = self._config.node_sizes(read)
        self._bounds.edges = read[num_counts - 1]
        return differences(read[num_counts:])

    def _renew_table(self) -> bool:
        """Make sure that the table has room for all that the hop may add. Returns whether it is a new, empty one."""
        dense_size = self._config.dense_size
        is_hashed = dense_size is None and self._deduplicate
        needed_bits = bits_for(sum(self._bounds.nodes)) if is_hashed else 0
        if self._table_bits >= needed_bits:
            return False
        self._table_bits = max(needed_bits, self._workspace.table_bits) if is_hashed else 0
        if self._deduplicate:
            self._table = self._empty_table("table", 2 << self._table_bits if dense_size is None else dense_size)
        return bool(self._deduplicate)

    def _prepare_draws(self, num_edges: int, max_draws: int) -> tuple[torch.Tensor, int]:
        """Run the pass that some draws without replacement need. Returns `expand_edges`' `prepared` and `mark_bits`."""
        workspace, num_rows = self._workspace, self._num_rows
        if self._rules.labor and max_draws:
            picks = workspace.at_least("table values", num_edges)
            self._queue(
                labor.pick_labor.bind(
                    num_rows,
                    in_edges=self._index.in_edges,
                    holes=self._holes,
                    rows=self._rows,
                    edge_starts=self._edge_starts,
                    picks=picks,
                    num_rows=num_rows,
                    wide=int(self._index.wide),
                    LANES=labor.LANES_PER_ROW,
                    BLOCK=labor.ROWS_PER_PROGRAM,
                )
            )
            return picks, 0
        if self._weighted and max_draws and not self._rules.replace:
            block, lanes = weighted.WIDE if max_draws > weighted.MANY_DRAWS else weighted.NARROW
            picks = workspace.at_least("table values", num_edges)
            self._queue(
                weighted.pick_by_weight.bind(
                    num_rows,
                    totals=self._totals,
                    holes=self._holes,
                    hole_totals=self._hole_totals,
                    rows=self._rows,
                    edge_starts=self._edge_starts,
                    taken=workspace.at_least("draw scratch", 3 * num_edges),
                    picks=picks,
                    num_rows=num_rows,
                    LANES=lanes,
                    BLOCK=block,
                )
            )
            return picks, 0
        if max_draws > uniform.FEW_DRAWS and not self._rules.replace:
            mark_bits = bits_for(num_edges)
            marks = self._empty_table("draw scratch", 2 << mark_bits)
            self._queue(
                uniform.mark_draws.bind(
                    num_edges,
                    rows=self._rows,
                    edge_starts=self._edge_starts,
                    marks=marks,
                    num_rows=num_rows,
                    mark_bits=mark_bits,
                )
            )
            return marks, mark_bits
        return self._zeros, 0

    def _expand(
        self, counts: torch.Tensor, num_edges: int, max_draws: int, inserts_sources: int, num_to_insert: int
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Stage the planned edges. Returns their sources' keys, and the two outputs of `find_firsts`."""
        workspace = self._workspace
        keys, table_values = workspace.at_least("keys", num_edges), workspace.at_least("table values", num_edges)
        first_flags = workspace.exactly("first flags", num_edges + 1)
        prepared, mark_bits = self._prepare_draws(num_edges, max_draws)
        workspace.stage(self._bounds.edges)
        self._queue(
            expand_edges.bind(
                max(num_edges, num_to_insert),
                in_edges=self._index.in_edges,
                totals=self._totals,
                holes=self._holes,
                hole_totals=self._hole_totals,
                types=self._config.types,
                counts=counts,
                nodes=self.nodes,
                rows=self._rows,
                edge_starts=self._edge_starts,
                prepared=prepared,
                table=self._table,
                keys=keys,
                staged=workspace.staged,
                num_rows=self._num_rows,
                rows_per_type=self._rows_per_type,
                edge_counts_start=self._config.edge_counts_start,
                capacity=workspace.staged.shape[1],
                wide=int(self._index.wide),
                is_picked=int(bool(self._rules.labor or (self._weighted and not self._rules.replace))),
                weighted=self._weighted,
                replace=int(self._rules.replace),
                mark_bits=mark_bits,
                table_bits=self._table_bits,
                inserts_sources=inserts_sources,
                num_to_insert=num_to_insert,
            )
        )
        self._queue(
            find_firsts.bind(
                num_edges,
                edge_starts=self._edge_starts,
                keys=keys,
                table=self._table,
                table_values=table_values,
                first_flags=first_flags,
                num_rows=self._num_rows,
                table_bits=self._table_bits,
                deduplicate=self._deduplicate,
            )
        )
        return keys, table_values, first_flags

    def induce(self, last_counts: Sequence[int]) -> tuple[torch.Tensor, list[int]]:
        """The edges among the batch's nodes, and how many each type has.

        One more hop takes every edge of every node, and keeps those whose sources the table has.
        """
        self._is_repeatable = False
        num_relations, num_sampled = len(self._rules.relations), last_counts[-1]
        self._bounds.frontier = self._config.node_sizes(last_counts)
        self._plan(len(self._rules.fanouts), [-1] * num_relations, expanded=self._zeros)
        num_edges = sum(self._count(self.counts[-1]))
        self._bounds.edges += num_edges
        _, table_values, _ = self._expand(self.counts[-1], num_edges, max_draws=0, inserts_sources=0, num_to_insert=0)
        staged = self._workspace.staged[:, num_sampled : num_sampled + num_edges]
        staged[SOURCE.value] = table_values[:num_edges]
        kept = staged[:, table_values[:num_edges] != EMPTY.value]
        return kept[:3].clone(), torch.bincount(kept[RELATION.value], minlength=num_relations).tolist()


def _num_candidates(request: RequestArrays) -> int:
    """How many edges are in the rows that have exclusions."""
    return int(request.edge_starts[-1]) if len(request.edge_starts) else 0
