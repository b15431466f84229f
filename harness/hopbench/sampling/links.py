"""From seed links to the seed nodes of a batch: negatives, the ends of all pairs, and the edges to exclude."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hopbench.errors import InputError, counted
from hopbench.graphs.arrays import Array
from hopbench.graphs.attributes import of_type
from hopbench.graphs.derived import birth_order, linked_pairs
from hopbench.graphs.graph import Graph
from hopbench.graphs.schema import EdgeType
from hopbench.sampling.buffers import require_for_batch
from hopbench.sampling.reverses import reverse_type
from hopbench.sampling.seeds import Seeds
from hopbench.sampling.spec import Spec
from hopkernels import stream

# Gives the arrays that a function of `graphs.derived` builds from these arguments.
Derive = Callable[..., Mapping[str, Array]]

_BYTES_A_PAIR = 160


@dataclass(frozen=True)
class Ends:
    """The seed nodes that a batch of links stands for."""

    lists: list[Array]  # by node type
    time: Array | None  # of each of those, the types end to end
    excluded: tuple[Array, Array] | None  # as `hopkernels.problem.Request` takes them
    fields: dict[str, Any]  # for the `Batch`


class LinkRules:
    """The spec's rules for links of one type. Making one checks them, and builds the indexes that they need."""

    def __init__(self, graph: Graph, spec: Spec, kind: EdgeType, derive: Derive) -> None:
        self._schema, self._spec, self._kind, self._derive = graph.schema, spec, kind, derive
        self._reverse = reverse_type(graph.schema, spec, kind) if spec.exclude == "reverse" else None
        drawn_ends = kind[::2][spec.negatives.mode == "triplet" :] if spec.negatives else ()
        self._aging = [name for name in drawn_ends if spec.temporal and graph.node_times(name) is not None]
        for name in self._aging:
            derive(birth_order, name)
        if spec.negatives and spec.negatives.strict:
            if self._aging:
                raise InputError("strict negatives are not drawn among nodes with times: use strict=False")
            derive(linked_pairs, kind)

    def ends(self, seeds: Seeds, key: int) -> Ends:
        (src, dst), label, count = seeds.lists, seeds.label, len(seeds)
        links = np.arange(count)  # the seed link that each pair is, or is a negative of
        if negatives := self._spec.negatives:
            require_for_batch(_BYTES_A_PAIR * (wanted := negatives.count(count)))
            owners = np.arange(wanted) * count // max(1, wanted)
            drawn = self._strict(seeds, owners, key) if negatives.strict else self._loose(seeds, owners, key)
            src, dst, links = (np.concatenate(both) for both in zip((src, dst, links), (*drawn, owners), strict=True))
            label = np.ones(count, np.float32) if label is None else label
            label = np.concatenate([label, np.zeros((wanted, *label.shape[1:]), label.dtype)])
        time = None if seeds.time is None else seeds.time[links]
        lists, index, node_times = (
            self._apart(src, dst, links, count, time) if self._spec.disjoint else self._merged(src, dst)
        )
        fields = {
            "link_index": index,
            "link_label": label,
            "link_type": self._kind if self._schema.typed else None,
            "num_links": count,
            "seed_time": time,
        }
        by_type = [lists.get(name, src[:0]) for name in self._schema.node_types]
        return Ends(by_type, node_times, self._excluded(*seeds.lists), fields)

    def _merged(self, src: Array, dst: Array) -> tuple[dict[str, Array], Array, Array | None]:
        """The distinct ends by type, and each pair's places among them."""
        source, _, destination = self._kind
        by_type = {source: np.concatenate([src, dst])} if source == destination else {source: src, destination: dst}
        found = {name: np.unique(ids, return_inverse=True) for name, ids in by_type.items()}
        index = np.concatenate([places for _, places in found.values()]).reshape(2, -1)
        return {name: nodes for name, (nodes, _) in found.items()}, index, None

    def _apart(
        self, src: Array, dst: Array, links: Array, count: int, time: Array | None
    ) -> tuple[dict[str, Array], Array, Array | None]:
        """Every end as a seed of its own, with its time. A triplet's negatives share its source."""
        (source, _, destination), places = self._kind, np.arange(len(dst))
        is_triplet = self._spec.negatives and self._spec.negatives.mode == "triplet"
        src, src_places = (src[:count], links) if is_triplet else (src, places)
        lists = {source: np.concatenate([src, dst])} if source == destination else {source: src, destination: dst}
        times = (
            None if time is None else np.concatenate([time[: len(src)], time][:: 1 if source <= destination else -1])
        )
        return lists, np.stack([src_places, places + len(src) * (source == destination)]), times

    def _excluded(self, src: Array, dst: Array) -> tuple[Array, Array] | None:
        if not self._spec.exclude:
            return None
        pairs = [(self._kind, src, dst), *([(self._reverse, dst, src)] if self._reverse else [])]
        rows = [self._schema.offset_starts[self._schema.edge_number(kind)] + ends for kind, _, ends in pairs]
        return np.concatenate(rows), np.concatenate([sources for _, sources, _ in pairs])

    def _loose(self, seeds: Seeds, links: Array, key: int) -> tuple[Array, Array]:
        """Each drawn end is uniform over its type, or over those of its nodes that are there by the link's time."""
        from hopkernels.cpu.ranks import draw_from_ranges

        def draw(end: int) -> Array:
            name, state = self._kind[2 * end], stream.fork(key, stream.NEGATIVES, end)
            sizes = np.full(len(links), self._schema.num_nodes[name])
            if name not in self._aging or seeds.time is None:
                return draw_from_ranges(np.zeros_like(sizes), sizes, 1, state, distinct=False)
            born, times = self._derive(birth_order, name), seeds.time[links]
            if not (sizes := np.searchsorted(born["times"], times, side="right")).all():
                raise InputError(
                    f"{self._schema.describe(name)} has no node by time {times[sizes.argmin()]}, so a link of that "
                    "time has no negatives: leave it out"
                )
            return born["nodes"][draw_from_ranges(np.zeros_like(sizes), sizes, 1, state, distinct=False)]

        return seeds.lists[0][links] if self._spec.negatives.mode == "triplet" else draw(0), draw(1)

    def _strict(self, seeds: Seeds, links: Array, key: int) -> tuple[Array, Array]:
        """Free pairs are numbered in order, and those numbers are drawn. So nothing is ever tried twice."""
        from hopkernels.cpu.ranks import draw_from_ranges, restore

        sources, width = (self._schema.num_nodes[name] for name in self._kind[::2])
        edges, (src, dst) = self._derive(linked_pairs, self._kind)["codes"], seeds.lists
        given = np.unique(src * width + dst)
        before = np.searchsorted(edges, given)
        # The seed links that are no edges, by their ranks among all pairs that are no edges.
        given = (given - before)[np.searchsorted(edges, given, side="right") == before]
        given.flags.writeable = False  # as `edges` is, so that one compiled kernel serves both

        def free_before(codes: Array) -> Array:
            ranks = codes - np.searchsorted(edges, codes)
            return np.asarray(ranks - np.searchsorted(given, ranks))

        is_triplet = self._spec.negatives.mode == "triplet"
        bounds = np.stack([src, src + 1]) * width if is_triplet else np.array([[0], [sources * width]])
        (starts, ends), count = free_before(bounds), self._spec.negatives.amount if is_triplet else len(links)
        if (short := ends - starts < count).any():
            at = int(short.argmax())
            whose = f"source {src[at]}" if is_triplet else f"a batch of {counted(len(seeds), 'link')}"
            of = of_type(self._schema.typed, self._kind)
            raise InputError(
                f"{whose} needs {counted(count, 'strict negative')}{of}, and has only {ends[at] - starts[at]:,}: "
                "ask for fewer, or use strict=False"
            )
        codes = draw_from_ranges(starts, ends - starts, count, stream.fork(key, stream.NEGATIVES, 2), distinct=True)
        restore(given, codes)
        restore(edges, codes)
        return np.divmod(codes, max(1, width))
