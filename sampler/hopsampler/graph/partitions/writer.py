"""`partition_graph`: writing a graph as a folder with one partition per rank.

docs/reference/formats.md describes the folder.
"""

import hashlib
import json
import os
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hopsampler.errors import InputError, listing, one_of, quote, whole_number
from hopsampler.graph import store
from hopsampler.graph.arrays import CHUNK_SIZE, Array
from hopsampler.graph.attributes import split_name
from hopsampler.graph.graph import Graph, GraphCollection, require_graph
from hopsampler.graph.mapped_files import read_in_order
from hopsampler.graph.partitions.assignment import METHODS
from hopsampler.graph.partitions.partitioned_graph import FORMAT, MANIFEST, homes_dtype, partition_path
from hopsampler.options import MAX_PARTS
from hopsampler.system.files import PARTIAL_SUFFIX, atomic_write, user_path
from hopsampler.system.limits import require_memory


def partition_graph(graph: Graph, parts: int, out: str | os.PathLike[str], method: str = "range") -> dict[str, Any]:
    """Split `graph` into `parts` partitions, and write them to the folder `out`.

    `method` is "range", "hash" or "metis". `out` must be new, be empty, or hold only an earlier partitioning, which is
    replaced. Returns the folder's manifest, which reports the balance and the edge cut.
    """
    require_graph(graph).index()  # raises if the graph is already a partition
    if isinstance(graph, GraphCollection):
        raise InputError("a collection of small graphs is not cut into parts: give it to every rank's Loader whole")
    parts = whole_number("parts", parts, 1, MAX_PARTS)
    method = one_of("method", method, METHODS)
    if not isinstance(out, str | os.PathLike) or not os.fspath(out):
        raise InputError(f"out must be the path of a folder, not {quote(out)}")
    return write_partitions(graph, parts, user_path(out), method)


def write_partitions(
    graph: Graph, parts: int, folder: Path, method: str, only: list[int] | None = None
) -> dict[str, Any]:
    """`partition_graph` for validated arguments. With `only`, just those partitions are written and measured."""
    old_files = _existing_partition_files(folder)
    require_memory(graph.nbytes // parts + graph.num_edges, "building a partition", "use more partitions")
    with store.reporting_damage():
        assignment = METHODS[method](graph, parts)
        homes = {f"homes/{number}": _homes(graph, owners, parts) for number, owners in enumerate(assignment)}
        identity = _identity(graph, parts, homes)
        edges_cut = _count_cut_edges(graph, assignment)
        sizes = []
        for number in range(parts):
            if only is None or number in only:
                arrays = _partition_arrays(graph, [owners == number for owners in assignment]) | homes
                contents = store.Contents(f"{identity}/{number}", graph.schema, arrays)
                sizes.append(_write_partition(partition_path(folder, number), contents))

    manifest = {
        "format": FORMAT,
        "identity": identity,
        "parts": parts,
        "method": method,
        "graph_bytes": graph.nbytes,
        "edges_cut": edges_cut,
        "edge_cut": edges_cut / max(1, graph.num_edges),
        "balance": {unit: _balance([size[unit] for size in sizes], parts) for unit in ("nodes", "edges", "bytes")},
        "sizes": sizes,
    }
    with atomic_write(folder / MANIFEST) as file:
        file.write(json.dumps(manifest, indent=1).encode())
    for stale_file in set(old_files) - {partition_path(folder, number) for number in range(parts)}:
        stale_file.unlink(missing_ok=True)
    return manifest


def _existing_partition_files(folder: Path) -> list[Path]:
    """The partition files that are already in `folder`. Raises if it holds files that are not a partitioning's."""
    try:
        paths = list(folder.iterdir()) if folder.exists() else []
    except OSError as error:
        raise InputError(f"cannot write partitions to {folder} ({error.strerror}): name a folder") from error
    partition_files = [path for path in paths if path.match("part-[0-9][0-9][0-9][0-9][0-9].hoppart")]
    # With no partition file beside it, a file that is named like the manifest may be the user's.
    replaceable = {*partition_files, folder / MANIFEST} if partition_files else set()
    unrelated = sorted(
        path.name for path in paths if path not in replaceable and not path.name.endswith(PARTIAL_SUFFIX)
    )
    if unrelated:
        raise InputError(f"{folder} holds {listing(unrelated, 3)}, so it is left alone: name a new or an empty folder")
    return partition_files


def _identity(graph: Graph, num_partitions: int, homes: dict[str, Array]) -> str:
    """A hash of the graph and of where each node went."""
    digest = hashlib.sha256(f"{graph.checksum} {num_partitions}".encode())
    for array in homes.values():
        digest.update(array.data)
    return digest.hexdigest()[:32]


def _write_partition(path: Path, contents: store.Contents) -> dict[str, int]:
    """Write one partition, and return its entry in the manifest's `sizes`."""
    with atomic_write(path) as file:
        store.write(file, contents)
        return {
            "nodes": int(contents.arrays["owned"].sum()),
            "edges": int(contents.arrays["owned_edges"].sum()),
            "bytes": file.tell(),
        }


def _balance(sizes: list[int], num_partitions: int) -> float:
    """The size of the largest partition divided by the mean size."""
    total = sum(sizes)
    return max(sizes) * num_partitions / total if total else 1.0


def _homes(graph: Graph, owners: Array, num_partitions: int) -> Array:
    """`PartitionedGraph.homes` for one node type, from each node's partition number."""
    order = np.argsort(owners, kind="stable")
    counts = np.bincount(owners, minlength=num_partitions)
    local_rows = np.arange(len(owners)) - np.repeat(counts.cumsum() - counts, counts)
    homes = np.empty(len(owners), homes_dtype(max(graph.schema.num_nodes.values()), num_partitions))
    homes[order] = local_rows * num_partitions + owners[order]
    return homes


def _count_cut_edges(graph: Graph, assignment: list[Array]) -> int:
    """The number of edges whose endpoints are in different partitions."""
    narrow_assignment = [owners.astype(np.int16) for owners in assignment]
    num_cut = 0
    for edge_type in graph.edge_types:
        src_type, _, dst_type = edge_type
        src_owners = narrow_assignment[graph.schema.node_number(src_type)]
        dst_owners = narrow_assignment[graph.schema.node_number(dst_type)]
        src, dst = graph.edges(edge_type)
        for start in range(0, len(src), CHUNK_SIZE):
            chunk = slice(start, start + CHUNK_SIZE)
            num_cut += int(np.count_nonzero(src_owners[src[chunk]] != dst_owners[dst[chunk]]))
    return num_cut


def _partition_arrays(graph: Graph, owned_masks: list[Array]) -> dict[str, Array]:
    """The arrays of one partition. `owned_masks` marks its nodes, with one mask per node type."""
    arrays = _partition_index(graph, owned_masks)
    edge_ids_by_type = np.split(arrays["in_edges"]["edge"], arrays["owned_edges"].cumsum()[:-1])
    for name, values in graph.contents.arrays.items():
        field, number, _ = split_name(name)
        if field in ("features", "node_attrs"):
            with read_in_order(values):
                arrays[name] = values[owned_masks[number]]
        elif field in ("node_time", "ids", "id_ends"):  # kept whole, because any node may be a seed on any rank
            arrays[name] = values
        elif field in ("weight", "time", "edge_attrs"):
            ids_name = f"edge_ids/{number}"
            if ids_name not in arrays:
                arrays[ids_name] = np.sort(edge_ids_by_type[number])
            with read_in_order(values):
                arrays[name] = values[arrays[ids_name]]
    return arrays


def _partition_index(graph: Graph, owned_masks: list[Array]) -> dict[str, Array]:
    """A partition's counts and its rows of the index. The rows keep their order, and so do the entries in them."""
    schema = graph.schema
    offsets, in_edges = graph.index()
    row_masks = [owned_masks[schema.node_number(dst_type)] for _, _, dst_type in schema.edge_types]
    is_owned_row = np.concatenate([np.empty(0, bool), *row_masks])
    degrees = np.diff(offsets)
    is_owned_entry = np.repeat(is_owned_row, degrees)
    edge_counts = [np.count_nonzero(is_owned_entry[start:end]) for start, end in pairwise(schema.edge_starts)]
    entries_as_bytes = in_edges.view(f"V{in_edges.itemsize}")
    return {
        "owned": np.array([np.count_nonzero(mask) for mask in owned_masks], "<i8"),
        "owned_edges": np.array(edge_counts, "<i8"),
        "offsets": np.append(0, degrees[is_owned_row].cumsum()).astype(offsets.dtype),
        "in_edges": entries_as_bytes[is_owned_entry].view(in_edges.dtype),
    }
