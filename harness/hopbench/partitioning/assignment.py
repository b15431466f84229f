"""Which part each node goes to. A node takes its in-edges and its attributes with it."""

from collections.abc import Callable
from itertools import product

import numpy as np

from hopbench.errors import InputError
from hopbench.graphs.arrays import Array
from hopbench.graphs.attributes import split_name
from hopbench.graphs.graph import Graph
from hopbench.processes.limits import require_memory
from hopkernels import stream

# What METIS and the undirected copy that it takes were measured to need, with room to spare.
_METIS_BYTES_AN_EDGE = 160


def _node_bytes(graph: Graph) -> list[Array]:
    """What each node of each type takes in its part."""
    schema, arrays = graph.schema, graph.contents.arrays

    def row_bytes(fields: tuple[str, ...], number: int) -> int:
        names = (name for name in arrays if split_name(name)[:2] in product(fields, [number]))
        return sum(arrays[name][:1].nbytes for name in names)

    sizes = [
        np.full(count, 1 + row_bytes(("features", "node_attrs"), at))
        for at, count in enumerate(schema.num_nodes.values())
    ]
    for number, kind in enumerate(schema.edge_types):
        each = arrays["in_edges"].itemsize + row_bytes(("weight", "time", "edge_attrs"), number)
        sizes[schema.node_number(kind[2])] += arrays["offsets"].itemsize + each * graph.in_degrees(kind).astype(
            np.int64
        )
    return sizes


def by_range(graph: Graph, parts: int) -> list[Array]:
    """Each type's ids in runs of about equal bytes. It keeps whatever locality the numbering has."""
    return [((own.cumsum() - own / 2) * (parts / max(1, own.sum()))).astype(np.int64) for own in _node_bytes(graph)]


def by_hash(graph: Graph, parts: int) -> list[Array]:
    """Each run of `parts` ids is dealt out from a hashed start, so the counts are level whatever the ids mean."""
    owners = []
    for number, count in enumerate(graph.schema.num_nodes.values()):
        runs, places = np.divmod(np.arange(count, dtype=np.uint64), np.uint64(parts))
        mixed = (runs + np.uint64(number + 1)) * np.uint64(stream.FORK_STEP)
        mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(stream.MIX_FIRST) >> np.uint64(32)
        owners.append(((places + mixed) % np.uint64(parts)).astype(np.int64))
    return owners


def by_metis(graph: Graph, parts: int) -> list[Array]:
    """Few edges between parts of about equal bytes, with all types as one undirected graph."""
    try:
        import pymetis
    except ImportError as error:
        raise InputError("METIS is not installed: add hopbench's `metis` extra, or use range or hash") from error
    from scipy.sparse import coo_matrix

    if parts == 1 or not graph.num_edges or graph.num_nodes < parts:
        return by_range(graph, parts)
    require_memory(_METIS_BYTES_AN_EDGE * graph.num_edges, "METIS", "use range or hash")
    bounds = np.cumsum([0, *graph.schema.num_nodes.values()])
    src, dst = (
        np.concatenate(
            [graph.edges(kind)[end] + bounds[graph.schema.node_number(kind[2 * end])] for kind in graph.edge_types],
            dtype=np.int64,
        )
        for end in (0, 1)
    )
    src, dst = src[apart := src != dst], dst[apart]
    links = coo_matrix((np.ones(len(src), np.int32), (src, dst)), (graph.num_nodes,) * 2).tocsr()
    links, sizes = (links + links.T).tocsr(), np.concatenate(_node_bytes(graph))
    weights = np.maximum(1, sizes // max(1, sizes.sum() >> 29))  # their sum must fit METIS's integers
    adjacency = pymetis.CSRAdjacency(links.indptr.astype(np.int64), links.indices.astype(np.int64))
    found = pymetis.part_graph(
        parts, adjacency, vweights=weights, eweights=links.data.astype(np.int64), options=pymetis.Options(seed=0)
    )
    return np.split(np.asarray(found.vertex_part, np.int64), bounds[1:-1])


METHODS: dict[str, Callable[[Graph, int], list[Array]]] = {"range": by_range, "hash": by_hash, "metis": by_metis}
