"""Assigning each node to a partition. A node takes its in-edges and its attributes with it.

Every method returns one array per node type, which holds each node's partition number.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from hopkernels import random_stream
from hopsampler.errors import InputError
from hopsampler.graph.arrays import Array
from hopsampler.graph.attributes import split_name
from hopsampler.graph.graph import Graph
from hopsampler.system.limits import require_memory

# The measured memory use of METIS and of the undirected copy that it is given, plus a margin.
_METIS_BYTES_PER_EDGE = 160


def by_range(graph: Graph, num_partitions: int) -> list[Array]:
    """Split each type's ids into contiguous ranges of about equal bytes. This keeps any locality in the numbering."""
    assignment = []
    for sizes in _node_bytes(graph):
        midpoints = sizes.cumsum() - sizes / 2
        partitions_per_byte = num_partitions / max(1, sizes.sum())
        assignment.append((midpoints * partitions_per_byte).astype(np.int64))
    return assignment


def by_hash(graph: Graph, num_partitions: int) -> list[Array]:
    """Assign each block of `num_partitions` consecutive ids round-robin, starting at a partition chosen by a hash.

    The node counts are therefore balanced, whatever pattern the ids follow.
    """
    assignment = []
    for number, count in enumerate(graph.schema.num_nodes.values()):
        blocks, positions = np.divmod(np.arange(count, dtype=np.uint64), np.uint64(num_partitions))
        hashes = (blocks + np.uint64(number + 1)) * np.uint64(random_stream.FORK_STEP)
        hashes ^= hashes >> np.uint64(30)
        hashes = (hashes * np.uint64(random_stream.MIX_FIRST)) >> np.uint64(32)
        assignment.append(((positions + hashes) % np.uint64(num_partitions)).astype(np.int64))
    return assignment


def by_metis(graph: Graph, num_partitions: int) -> list[Array]:
    """Minimize the edges between partitions of about equal bytes. All types are treated as one undirected graph."""
    try:
        import pymetis
    except ImportError as error:
        raise InputError("METIS is not installed: add hopbench's `metis` extra, or use range or hash") from error

    if num_partitions == 1 or not graph.num_edges or graph.num_nodes < num_partitions:
        return by_range(graph, num_partitions)
    require_memory(_METIS_BYTES_PER_EDGE * graph.num_edges, "METIS", "use range or hash")

    type_starts = np.cumsum([0, *graph.schema.num_nodes.values()])
    adjacency = _undirected_adjacency(graph, type_starts)
    sizes = np.concatenate(_node_bytes(graph))
    node_weights = np.maximum(1, sizes // max(1, sizes.sum() >> 29))  # their sum must fit METIS's integers
    result = pymetis.part_graph(
        num_partitions,
        pymetis.CSRAdjacency(adjacency.indptr.astype(np.int64), adjacency.indices.astype(np.int64)),
        vweights=node_weights,
        eweights=adjacency.data.astype(np.int64),
        options=pymetis.Options(seed=0),
    )
    return np.split(np.asarray(result.vertex_part, np.int64), type_starts[1:-1])


METHODS: dict[str, Callable[[Graph, int], list[Array]]] = {"range": by_range, "hash": by_hash, "metis": by_metis}


def _undirected_adjacency(graph: Graph, type_starts: Array) -> Any:
    """A symmetric CSR matrix that counts the edges between nodes, without self-loops.

    The nodes of all types share one numbering, in which each type begins at its entry of `type_starts`.
    """
    from scipy.sparse import coo_matrix

    src = np.empty(graph.num_edges, np.int64)
    dst = np.empty(graph.num_edges, np.int64)
    for number, edge_type in enumerate(graph.edge_types):
        src_type, _, dst_type = edge_type
        start, end = graph.schema.edge_starts[number : number + 2]
        src[start:end], dst[start:end] = graph.edges(edge_type)
        src[start:end] += type_starts[graph.schema.node_number(src_type)]
        dst[start:end] += type_starts[graph.schema.node_number(dst_type)]
    is_not_loop = src != dst
    src = src[is_not_loop]
    dst = dst[is_not_loop]
    directed = coo_matrix((np.ones(len(src), np.int32), (src, dst)), shape=(graph.num_nodes, graph.num_nodes)).tocsr()
    return (directed + directed.T).tocsr()


def _node_bytes(graph: Graph) -> list[Array]:
    """For each node type, the bytes that each node takes in its partition, including its in-edges."""
    schema, arrays = graph.schema, graph.contents.arrays
    sizes = []
    for number, count in enumerate(schema.num_nodes.values()):
        sizes.append(np.full(count, 1 + _row_bytes(graph, ("features", "node_attrs"), number)))
    for number, edge_type in enumerate(schema.edge_types):
        bytes_per_edge = arrays["in_edges"].itemsize + _row_bytes(graph, ("weight", "time", "edge_attrs"), number)
        in_edge_bytes = bytes_per_edge * graph.in_degrees(edge_type).astype(np.int64)
        sizes[schema.node_number(edge_type[2])] += arrays["offsets"].itemsize + in_edge_bytes
    return sizes


def _row_bytes(graph: Graph, fields: tuple[str, ...], type_number: int) -> int:
    """The bytes that one node or edge of a type takes in the attributes of these fields."""
    total = 0
    for name, array in graph.contents.arrays.items():
        field, number, _ = split_name(name)
        if field in fields and number == type_number:
            total += array[:1].nbytes
    return total
