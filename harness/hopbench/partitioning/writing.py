"""`partition_graph`: writing a graph as a folder of parts, one for each rank."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from hopbench.errors import InputError, listing, one_of, quote, whole_number
from hopbench.files import PARTIAL_SUFFIX, atomic_write, user_path
from hopbench.graphs import store
from hopbench.graphs.arrays import PIECE, Array
from hopbench.graphs.attributes import split_name
from hopbench.graphs.collection import GraphCollection
from hopbench.graphs.graph import Graph, require_graph
from hopbench.graphs.partitioned import FORMAT, MANIFEST, home_type, part_path
from hopbench.partitioning.assignment import METHODS
from hopbench.processes.limits import require_memory

MAX_PARTS = 4096


def partition_graph(graph: Graph, parts: int, out: str | os.PathLike[str], method: str = "range") -> dict[str, Any]:
    """Write `parts` parts to the folder `out`, and give its manifest, which has the balance and the edge cut.

    `method` is "range", "hash" or "metis". Nothing in `out` is replaced but an earlier partition.
    """
    require_graph(graph).index()
    if isinstance(graph, GraphCollection):
        raise InputError("a collection of small graphs is not cut into parts: give it to every rank's Loader whole")
    parts, method = whole_number("parts", parts, 1, MAX_PARTS), one_of("method", method, METHODS)
    if not isinstance(out, str | os.PathLike) or not os.fspath(out):
        raise InputError(f"out must be a folder's path, not {quote(out)}")
    return write_parts(graph, parts, user_path(out), method)


def write_parts(graph: Graph, parts: int, folder: Path, method: str, only: list[int] | None = None) -> dict[str, Any]:
    """With `only`, the other parts are left out of the folder and of the figures."""
    earlier, numbers = _earlier_parts(folder), [each for each in range(parts) if only is None or each in only]
    require_memory(graph.nbytes // parts + graph.num_edges, "building a part", "use more parts")
    with store.damage_explained():
        owners = METHODS[method](graph, parts)
        homes = {f"homes/{number}": _homes(graph, own, parts) for number, own in enumerate(owners)}
        identity = hashlib.sha256(f"{graph.checksum} {parts}".encode())
        for own in homes.values():
            identity.update(own.data)
        manifest = {"format": FORMAT, "identity": identity.hexdigest()[:32], "parts": parts, "method": method}
        sizes, cut = [], _edges_cut(graph, owners)
        for number in numbers:
            arrays = _part(graph, [own == number for own in owners]) | homes
            with atomic_write(part_path(folder, number)) as file:
                store.write(file, store.Contents(f"{manifest['identity']}/{number}", graph.schema, arrays))
                counts = {"nodes": arrays["owned"], "edges": arrays["owned_edges"], "bytes": np.array(file.tell())}
            sizes.append({name: int(own.sum()) for name, own in counts.items()})
    totals = {name: sum(own[name] for own in sizes) for name in ("nodes", "edges", "bytes")}
    manifest |= {
        "graph_bytes": graph.nbytes,
        "edges_cut": cut,
        "edge_cut": cut / max(1, graph.num_edges),
        "balance": {
            name: max(own[name] for own in sizes) * parts / total if total else 1.0 for name, total in totals.items()
        },
        "sizes": sizes,
    }
    with atomic_write(folder / MANIFEST) as file:
        file.write(json.dumps(manifest, indent=1).encode())
    for path in set(earlier) - {part_path(folder, number) for number in range(parts)}:
        path.unlink(missing_ok=True)
    return manifest


def _earlier_parts(folder: Path) -> list[Path]:
    try:
        held = [path for path in folder.iterdir() if not path.name.endswith(PARTIAL_SUFFIX)] if folder.exists() else []
    except OSError as error:
        raise InputError(f"cannot write parts to {folder} ({error.strerror}): name a folder") from error
    earlier = [path for path in held if path.match("part-[0-9][0-9][0-9][0-9][0-9].hoppart")]
    if others := sorted(path.name for path in held if path not in earlier and not (earlier and path.name == MANIFEST)):
        raise InputError(f"{folder} holds {listing(others, 3)}, so it is left alone: name a new or an empty folder")
    return earlier


def _homes(graph: Graph, owners: Array, parts: int) -> Array:
    order, counts = np.argsort(owners, kind="stable"), np.bincount(owners, minlength=parts)
    homes = np.empty(len(owners), home_type(max(graph.schema.num_nodes.values()), parts))
    homes[order] = (np.arange(len(owners)) - np.repeat(counts.cumsum() - counts, counts)) * parts + owners[order]
    return homes


def _edges_cut(graph: Graph, owners: list[Array]) -> int:
    cut, narrow = 0, [own.astype(np.int16) for own in owners]
    for kind in graph.edge_types:
        (src, dst), (heads, tails) = graph.edges(kind), (narrow[graph.schema.node_number(name)] for name in kind[::2])
        for start in range(0, len(src), PIECE):
            cut += int(np.count_nonzero(heads[src[start : start + PIECE]] != tails[dst[start : start + PIECE]]))
    return cut


def _part(graph: Graph, owns: list[Array]) -> dict[str, Array]:
    """Rows keep their order, and so do the entries in them. `owns` says, by type, which nodes are the part's."""
    schema, whole, (offsets, in_edges) = graph.schema, graph.contents.arrays, graph.index()
    rows = np.concatenate([np.empty(0, bool), *(owns[schema.node_number(kind[2])] for kind in schema.edge_types)])
    degrees = np.diff(offsets)
    kept = np.repeat(rows, degrees)
    counts = [
        np.count_nonzero(kept[start:end])
        for start, end in zip(schema.edge_starts, schema.edge_starts[1:], strict=False)
    ]
    arrays = {
        "owned": np.array(list(map(np.count_nonzero, owns)), "<i8"),
        "owned_edges": np.array(counts, "<i8"),
        "offsets": np.append(0, degrees[rows].cumsum()).astype(offsets.dtype),
        "in_edges": in_edges.view(f"V{in_edges.itemsize}")[kept].view(in_edges.dtype),
    }
    ids = np.split(arrays["in_edges"]["edge"], np.cumsum(counts, dtype=np.int64)[:-1])
    for name, values in whole.items():
        field, number, _ = split_name(name)
        if field in ("features", "node_attrs"):
            arrays[name] = values[owns[number]]
        elif field in ("node_time", "ids", "id_ends"):  # any node may be a seed
            arrays[name] = values
        elif field in ("weight", "time", "edge_attrs"):
            if (sorted_ids := f"edge_ids/{number}") not in arrays:
                arrays[sorted_ids] = np.sort(ids[number])
            arrays[name] = values[arrays[sorted_ids]]
    return arrays
