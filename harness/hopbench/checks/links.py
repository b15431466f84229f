"""Whether a batch of links holds its seed links, their labels and the right kind of negatives."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from hopbench.checks.form import read_array
from hopbench.checks.reading import Reading
from hopbench.checks.violation import Violation
from hopbench.graphs.arrays import Array
from hopbench.graphs.graph import Graph
from hopbench.graphs.schema import EdgeType

_codes: WeakKeyDictionary[Graph, dict[EdgeType, Array]] = WeakKeyDictionary()


def check_links(reading: Reading) -> Iterator[Violation]:
    """The first violation ends the checks of a batch, since its seed nodes are then in doubt."""
    seeds, negatives, (src, dst) = reading.seeds, reading.spec.negatives, reading.pairs
    if reading.num_links != len(seeds):
        yield Violation("links", f"the batch has {reading.num_links} seed links, not {len(seeds)}")
    elif (wrong := (src[: len(seeds)] != seeds.lists[0]) | (dst[: len(seeds)] != seeds.lists[1])).any():
        at = int(wrong.argmax())
        yield Violation("links", f"link {at} is {src[at]}>{dst[at]}, not {seeds.lists[0][at]}>{seeds.lists[1][at]}")
    elif len(src) - len(seeds) != (due := negatives.count(len(seeds)) if negatives else 0):
        yield Violation("negatives", f"{len(seeds)} links have {len(src) - len(seeds)} negatives, not {due}")
    else:
        yield from _check_labels(reading)
        yield from _check_seed_nodes(reading)
        yield from _check_negatives(reading) if negatives else ()


def _check_labels(reading: Reading) -> Iterator[Violation]:
    seeds, given = reading.seeds, getattr(reading.batch, "link_label", None)
    if (wanted := seeds.label) is None and not reading.spec.negatives:
        return
    wanted = np.ones(len(seeds), np.float32) if wanted is None else wanted
    padded = np.zeros((len(reading.pairs[0]), *wanted.shape[1:]), wanted.dtype)
    padded[: len(seeds)] = wanted
    got = read_array(given, "link_label")
    if (got.dtype, got.shape) != (padded.dtype, padded.shape) or got.tobytes() != padded.tobytes():
        yield Violation("links", "link_label is not the seed links' labels and then a zero for each negative")


def _check_seed_nodes(reading: Reading) -> Iterator[Violation]:
    (sources, destinations), negatives = reading.link_index, reading.spec.negatives
    if negatives and negatives.mode == "triplet":
        if not np.array_equal(sources, sources[reading.links_of_pairs]):
            yield Violation("negatives", "a negative does not keep its link's source")
        sources = sources[: reading.num_links]
    for name, ids in reading.seed_nodes.items():
        ends = [own for end, own in zip(reading.link_type[::2], (sources, destinations), strict=True) if end == name]
        places, label = np.concatenate([ids[:0], *ends]), reading.nodes[name].label
        if not np.array_equal(np.sort(places) if reading.spec.disjoint else np.unique(places), np.arange(len(ids))):
            each = "each with its own" if reading.spec.disjoint else "and no others"
            yield Violation("links", f"{label}the {len(ids)} seed nodes must be the ends of the pairs, {each}")
        elif not reading.spec.disjoint and len(np.unique(ids)) < len(ids):
            yield Violation("unique-nodes", f"{label}an end of the pairs is listed twice")


def _check_negatives(reading: Reading) -> Iterator[Violation]:
    graph, kind, seeds, rule = reading.graph, reading.link_type, reading.seeds, reading.spec.negatives
    (src, dst), links = (ends[len(seeds) :] for ends in reading.pairs), reading.links_of_pairs[len(seeds) :]
    problems = {}
    for name, ids in list(zip(kind[::2], (src, dst), strict=True))[rule.mode == "triplet" :]:
        if seeds.time is not None and (born := graph.node_times(name)) is not None:
            problems[f"has a {name} from after its link's time"] = born[ids] > seeds.time[links]
    if rule.strict:
        width = graph.schema.num_nodes[kind[2]]
        codes, edges = src * width + dst, _edge_codes(graph, kind)
        problems["is an edge"] = np.searchsorted(edges, codes) < np.searchsorted(edges, codes, "right")
        problems["is a seed link"] = np.isin(codes, seeds.lists[0] * width + seeds.lists[1])
        problems["is a self-loop"] = (src == dst) & (kind[0] == kind[2])
        repeated = problems["was drawn twice"] = np.ones(len(codes), bool)
        repeated[np.unique(links * width + dst if rule.mode == "triplet" else codes, return_index=True)[1]] = False
    for problem, wrong in problems.items():
        if wrong.any():
            at = int(wrong.argmax())
            yield Violation("negatives", f"the {'strict ' * rule.strict}negative {src[at]}>{dst[at]} {problem}")


def _edge_codes(graph: Graph, kind: EdgeType) -> Array:
    known = _codes.setdefault(graph, {})
    if kind not in known:
        src, dst = graph.edges(kind)
        known[kind] = np.sort(src.astype(np.int64) * graph.schema.num_nodes[kind[2]] + dst)
    return known[kind]
