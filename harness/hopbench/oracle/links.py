"""Validates a link-prediction batch: its seed links, their labels and its negative samples."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from hopbench.oracle.batch_arrays import read_array
from hopbench.oracle.parsed_batch import ParsedBatch
from hopbench.oracle.violation import Violation
from hopsampler.graph.arrays import Array
from hopsampler.graph.graph import Graph
from hopsampler.graph.schema import EdgeType

_edge_codes_cache: WeakKeyDictionary[Graph, dict[EdgeType, Array]] = WeakKeyDictionary()


def check_links(parsed: ParsedBatch) -> Iterator[Violation]:
    """Any violation here ends the validation of the batch, because its seed nodes cannot be trusted."""
    src, dst = parsed.pairs
    num_links = len(parsed.seeds)
    if parsed.num_links != num_links:
        yield Violation("links", f"the batch has {parsed.num_links} seed links, not {num_links}")
        return
    seed_src, seed_dst = parsed.seeds.lists
    wrong = (src[:num_links] != seed_src) | (dst[:num_links] != seed_dst)
    if wrong.any():
        index = int(wrong.argmax())
        yield Violation("links", f"link {index} is {src[index]}>{dst[index]}, not {seed_src[index]}>{seed_dst[index]}")
        return
    negatives = parsed.spec.negatives
    num_negatives = len(src) - num_links
    num_expected = negatives.count(num_links) if negatives else 0
    if num_negatives != num_expected:
        yield Violation("negatives", f"{num_links} links have {num_negatives} negatives, not {num_expected}")
        return
    yield from _check_labels(parsed)
    yield from _check_seed_nodes(parsed)
    if negatives:
        yield from _check_negatives(parsed)


def _check_labels(parsed: ParsedBatch) -> Iterator[Violation]:
    num_links = len(parsed.seeds)
    labels = parsed.seeds.label
    if labels is None:
        if not parsed.spec.negatives:
            return
        labels = np.ones(num_links, np.float32)
    expected = np.zeros((len(parsed.pairs[0]), *labels.shape[1:]), labels.dtype)
    expected[:num_links] = labels
    actual = read_array(getattr(parsed.batch, "link_label", None), "link_label")
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape) or actual.tobytes() != expected.tobytes():
        yield Violation("links", "link_label is not the seed links' labels followed by a zero for each negative")


def _check_seed_nodes(parsed: ParsedBatch) -> Iterator[Violation]:
    """The seed nodes are exactly the endpoints of the links and the negatives."""
    src_positions, dst_positions = parsed.link_index
    negatives = parsed.spec.negatives
    if negatives and negatives.mode == "triplet":
        if not np.array_equal(src_positions, src_positions[parsed.links_of_pairs]):
            yield Violation("negatives", "a triplet negative does not have the source of its link")
        src_positions = src_positions[: parsed.num_links]
    src_type, _, dst_type = parsed.link_type
    endpoints = [(src_type, src_positions), (dst_type, dst_positions)]
    for node_type, seeds in parsed.seed_nodes.items():
        prefix = parsed.nodes[node_type].prefix
        of_this_type = [positions for endpoint_type, positions in endpoints if endpoint_type == node_type]
        used = np.concatenate([seeds[:0], *of_this_type])
        if parsed.spec.disjoint:
            used = np.sort(used)
            requirement = "one copy per endpoint of the pairs"
        else:
            used = np.unique(used)
            requirement = "exactly the endpoints of the pairs"
        if not np.array_equal(used, np.arange(len(seeds))):
            yield Violation("links", f"{prefix}the {len(seeds)} seed nodes must be {requirement}")
        elif not parsed.spec.disjoint and len(np.unique(seeds)) < len(seeds):
            yield Violation("unique-nodes", f"{prefix}an endpoint of the pairs is listed twice")


def _check_negatives(parsed: ParsedBatch) -> Iterator[Violation]:
    graph, seeds, negatives = parsed.graph, parsed.seeds, parsed.spec.negatives
    src_type, _, dst_type = parsed.link_type
    src, dst = (endpoints[len(seeds) :] for endpoints in parsed.pairs)
    links = parsed.links_of_pairs[len(seeds) :]
    is_triplet = negatives.mode == "triplet"

    masks_by_problem = {}
    drawn_endpoints = [(dst_type, dst)] if is_triplet else [(src_type, src), (dst_type, dst)]
    for node_type, ids in drawn_endpoints:
        if seeds.time is not None and (node_times := graph.node_times(node_type)) is not None:
            masks_by_problem[f"has a {node_type} that is later than its link"] = node_times[ids] > seeds.time[links]
    if negatives.strict:
        width = graph.schema.num_nodes[dst_type]
        codes = src * width + dst
        edge_codes = _sorted_edge_codes(graph, parsed.link_type)
        is_edge = np.searchsorted(edge_codes, codes) < np.searchsorted(edge_codes, codes, "right")
        # Triplet negatives must be distinct for each link, and binary ones within the batch.
        _, first_draws = np.unique(links * width + dst if is_triplet else codes, return_index=True)
        is_repeat = np.ones(len(codes), bool)
        is_repeat[first_draws] = False
        masks_by_problem["is an edge of the graph"] = is_edge
        masks_by_problem["is a seed link"] = np.isin(codes, seeds.lists[0] * width + seeds.lists[1])
        masks_by_problem["is a self-loop"] = (src == dst) & (src_type == dst_type)
        masks_by_problem["was drawn twice"] = is_repeat

    noun = "strict negative" if negatives.strict else "negative"
    for problem, wrong in masks_by_problem.items():
        if wrong.any():
            index = int(wrong.argmax())
            yield Violation("negatives", f"the {noun} {src[index]}>{dst[index]} {problem}")


def _sorted_edge_codes(graph: Graph, edge_type: EdgeType) -> Array:
    cache = _edge_codes_cache.setdefault(graph, {})
    if edge_type not in cache:
        src, dst = graph.edges(edge_type)
        cache[edge_type] = np.sort(src.astype(np.int64) * graph.schema.num_nodes[edge_type[2]] + dst)
    return cache[edge_type]
