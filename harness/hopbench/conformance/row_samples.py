"""Draws many samples from rows of a known size, and returns which positions in the row were picked.

A row is the list of one node's in-edges. The graphs here are built so that an edge's source tells its position.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from hopbench.conformance.case import Case, homogeneous, star_edges, stars
from hopbench.conformance.context import CheckContext, CheckFailedError
from hopbench.oracle.violation import RULES
from hopsampler.graph.arrays import Array
from hopsampler.graph.schema import EDGE, NODE, EdgeType

_NUM_SAMPLES = 100_000
_MAX_DRAWS = 300_000
_MAX_SEEDS = 2_500
_MAX_EDGES = 2_000_000
_MIN_BATCHES = 10
# The in-degree in the cases with several hops or edge types.
DEGREE = 8


def edges_by_hop(
    context: CheckContext, case: Case, num_batches: int
) -> Iterator[dict[tuple[EdgeType, int], tuple[Array, Array]]]:
    """Yield each batch's (sources, destinations) as graph ids, by edge type and hop, sorted by destination."""
    context.require_independent_rows()
    for batch in context.batches(case, num_batches):
        nodes, edges_by_type = context.read(case, batch)
        endpoints = {}
        for edge_type, edges in edges_by_type.items():
            src_type, _, dst_type = edge_type
            for hop in range(len(edges.per_hop)):
                src = nodes[src_type].ids[edges.row[edges.hop_slice(hop)]]
                dst = nodes[dst_type].ids[edges.col[edges.hop_slice(hop)]]
                order = np.argsort(dst, kind="stable")
                endpoints[edge_type, hop] = (src[order], dst[order])
        yield endpoints


def _positions_per_row(positions: Array, rows: Array, num_rows: int, fanout: int, degree: int) -> Array:
    """Reshape `positions` to (num_rows, fanout). Fail unless every row got `fanout` draws, all from its neighbors."""
    if not np.array_equal(rows, np.repeat(np.arange(num_rows), fanout)):
        got = f"{len(rows):,} edges, which are not {fanout} for each of {num_rows:,} nodes"
        raise CheckFailedError(RULES["fanout"], got)
    if positions.min() < 0 or positions.max() >= degree:
        raise CheckFailedError(RULES["real-edge"], "an edge from a node that is not a neighbor")
    return positions.reshape(num_rows, fanout)


def sample_rows(
    context: CheckContext,
    degree: int,
    fanout: int,
    replace: bool = False,
    num_samples: int = _NUM_SAMPLES,
    max_seeds: int = _MAX_SEEDS,
) -> Array:
    """Draw about `num_samples` samples from rows of `degree` edges. The result is indexed by batch, seed and draw."""
    num_samples = min(num_samples, _MAX_DRAWS // fanout)
    num_seeds = min(max_seeds, _MAX_EDGES // degree, num_samples // _MIN_BATCHES)
    return sample_stars(context, stars(num_seeds, degree, fanout, replace), math.ceil(num_samples / num_seeds), degree)


def sample_stars(context: CheckContext, case: Case, num_batches: int, degree: int) -> Array:
    """Sample a case that `stars` built. The result is indexed by batch, seed and draw."""
    num_seeds = len(case.seeds[NODE])
    (fanout,) = case.fanouts
    batches = []
    for endpoints in edges_by_hop(context, case, num_batches):
        leaves, centers = endpoints[EDGE, 0]
        batches.append(_positions_per_row(leaves - num_seeds, centers, num_seeds, fanout, degree))
    return np.stack(batches)


def sample_two_hops(context: CheckContext) -> dict[str, Array]:
    """Sample trees with fanouts [1, 1]. Each result is indexed by batch and seed, under a description for messages.

    The results are the seed's draw, the draw of the neighbor that it picked and, if hop 2 expands the seed again,
    that draw too.
    """
    # The node ids are those of the seeds, then of their children, then of the leaves that all children share.
    num_seeds = _MAX_SEEDS
    children = np.arange(num_seeds * DEGREE)
    first_leaf = num_seeds + len(children)
    child_edges = np.stack([num_seeds + children, children // DEGREE], axis=1)
    edges = np.concatenate([child_edges, star_edges(num_seeds + children, first_leaf, DEGREE)])
    summary = f"{num_seeds:,} trees with {DEGREE} in-edges per node"
    case = homogeneous(edges, np.arange(num_seeds), [1, 1], summary=summary)

    batches: dict[str, list[Array]] = defaultdict(list)
    for endpoints in edges_by_hop(context, case, _NUM_SAMPLES // num_seeds):
        hop1_src, hop1_dst = endpoints[EDGE, 0]
        hop2_src, hop2_dst = endpoints[EDGE, 1]
        to_seed = hop2_dst < num_seeds
        draws = {  # the position that was drawn, and the seed of its tree
            "the seed's draw": ((hop1_src - num_seeds) % DEGREE, hop1_dst),
            "its neighbor's draw": (hop2_src[~to_seed] - first_leaf, (hop2_dst[~to_seed] - num_seeds) // DEGREE),
        }
        if context.spec(case).frontier == "all":
            draws["the seed's draw at hop 2"] = ((hop2_src[to_seed] - num_seeds) % DEGREE, hop2_dst[to_seed])
        for name, (positions, seeds) in draws.items():
            batches[name].append(_positions_per_row(positions, seeds, num_seeds, 1, DEGREE).ravel())
    return {name: np.stack(positions) for name, positions in batches.items()}


def sample_two_edge_types(context: CheckContext) -> list[Array]:
    """Draw one neighbor per seed for each of two edge types. Each result is indexed by batch and seed."""
    num_seeds = _MAX_SEEDS
    seeds = np.arange(num_seeds)
    edge_types = [("a", "to", "seed"), ("b", "to", "seed")]
    case = Case(
        edges=dict.fromkeys(edge_types, star_edges(seeds, 0, DEGREE)),
        num_nodes={"a": DEGREE, "b": DEGREE, "seed": num_seeds},
        seeds={"seed": seeds},
        fanouts=[1],
        summary=f"a node with {DEGREE} in-edges from each of two node types, {num_seeds:,} such seeds per batch",
    )
    batches = list(edges_by_hop(context, case, _NUM_SAMPLES // num_seeds))
    return [
        np.stack([_positions_per_row(*endpoints[edge_type, 0], num_seeds, 1, DEGREE).ravel() for endpoints in batches])
        for edge_type in edge_types
    ]
