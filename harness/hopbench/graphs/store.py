"""The stored form of a graph: one file of a header and aligned arrays, which is mapped and never parsed.

docs/formats.md describes the layout. The same bytes in a memfd are how workers see a graph that was
built in memory.
"""

import json
import math
import mmap
import os
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from hopbench.errors import InputError, ResourceError
from hopbench.graphs.arrays import Array, is_tensor_dtype
from hopbench.graphs.attributes import EDGE_FIELDS, NODE_FIELDS, has_form, split_name
from hopbench.graphs.index import IndexTypes
from hopbench.graphs.schema import Schema

MAGIC = b"hopgraph"
FORMAT = 1

_PREAMBLE = struct.Struct("<8sIIQ")  # magic, format, the header's CRC-32, the header's length
_ALIGNMENT = 64


@dataclass(frozen=True)
class Contents:
    """All that a graph is. `identity` tells it from any other, and is the same in every copy."""

    identity: str
    schema: Schema
    arrays: Mapping[str, Array]


def write(file: BinaryIO, contents: Contents) -> None:
    """Write `contents` from the start of an empty file."""
    entries, end = {}, 0
    for name, array in contents.arrays.items():
        dtype = array.dtype.descr if array.dtype.names else array.dtype.str
        entries[name] = {"dtype": dtype, "shape": array.shape, "at": _aligned(end)}
        end = _aligned(end) + array.nbytes
    described = {"identity": contents.identity, "schema": contents.schema.to_json(), "arrays": entries}
    header = json.dumps(described).encode()
    file.write(_PREAMBLE.pack(MAGIC, FORMAT, zlib.crc32(header), len(header)) + header)
    for array in contents.arrays.values():
        file.write(bytes(_aligned(file.tell()) - file.tell()))
        file.write(array.reshape(-1).view(np.uint8).data)
    file.flush()


def read(descriptor: int, name: str, is_graph: bool = True) -> tuple[Contents, mmap.mmap]:
    """Map an open store. `name` is how errors refer to it. An index that was derived from a graph is no graph.

    Types and shapes are checked here. The values are not, since that would read the whole file: the
    kernels check each offset and id that they use.
    """
    size = os.fstat(descriptor).st_size
    header, data_start = _read_header(descriptor, size, name)
    try:
        mapping = mmap.mmap(descriptor, size, access=mmap.ACCESS_READ)
    except OSError as error:
        raise ResourceError(f"cannot map {name}: {error.strerror}; see the limits in `ulimit -a`") from error
    with suppress(OSError):
        mapping.madvise(mmap.MADV_HUGEPAGE)
    try:
        arrays = {}
        for field, entry in header["arrays"].items():
            described = entry["dtype"]
            dtype = np.dtype(described if isinstance(described, str) else [tuple(f) for f in described])
            start, count = data_start + entry["at"], math.prod(entry["shape"])
            if start + count * dtype.itemsize > size:
                raise _damaged(name, "it is cut short")
            arrays[field] = np.frombuffer(mapping, dtype, count, start).reshape(entry["shape"])
        contents = Contents(str(header["identity"]), Schema.from_json(header["schema"]), arrays)
        consistent = not is_graph or _consistent(contents)
    except InputError:
        raise
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        consistent = False
    if not consistent:
        raise _damaged(name, "its header does not describe a graph")
    return contents, mapping


def _read_header(descriptor: int, size: int, name: str) -> tuple[Any, int]:
    if size < _PREAMBLE.size:
        raise _damaged(name, "it is cut short")
    magic, version, checksum, length = _PREAMBLE.unpack(os.pread(descriptor, _PREAMBLE.size, 0))
    if magic != MAGIC:
        raise _damaged(name, "it does not start as a stored graph does")
    if version > FORMAT:
        raise InputError(f"{name} is in graph format {version} and this reads {FORMAT}: upgrade hopbench")
    if _PREAMBLE.size + length > size:
        raise _damaged(name, "it is cut short")
    header = os.pread(descriptor, length, _PREAMBLE.size)
    with suppress(ValueError):
        if zlib.crc32(header) == checksum:
            return json.loads(header), _aligned(_PREAMBLE.size + length)
    raise _damaged(name, "its header fails its checksum")


def _consistent(contents: Contents) -> bool:
    """Whether the arrays have the types and lengths that the kernels take for granted."""
    schema, arrays = contents.schema, contents.arrays
    types, edges = IndexTypes.of(schema), schema.edge_starts[-1]
    expected = {
        "src": (types.node, (edges,)),
        "dst": (types.node, (edges,)),
        "in_edges": (types.entry, (edges,)),
        "offsets": (types.offset, (schema.offset_starts[-1] + 1,)),
    }
    return (
        min([*schema.num_nodes.values(), *schema.num_edges.values()]) >= 0
        and all(source in schema.num_nodes for source, _, _ in schema.edge_types)
        and all((arrays[field].dtype, arrays[field].shape) == form for field, form in expected.items())
        and all(_fits(schema, arrays, name) for name in arrays)
    )


def _fits(schema: Schema, arrays: Mapping[str, Array], name: str) -> bool:
    """Whether an attribute has one row for each of its owners, and a collection's bounds cover the graph."""
    array, field = arrays[name], name.partition("/")[0]
    if field == "graph_attrs":
        return len(array) == len(arrays["node_starts/0"]) - 1 and is_tensor_dtype(array.dtype)
    if field not in (*NODE_FIELDS, *EDGE_FIELDS, "node_starts", "edge_starts"):
        return True
    counts = schema.num_nodes if field in (*NODE_FIELDS, "node_starts") else schema.num_edges
    count = list(counts.values())[split_name(name)[1]]
    if field.endswith("_starts"):
        wanted = [f"node_starts/{number}" for number in range(len(schema.node_types))]
        wanted += [f"edge_starts/{number}" for number in range(len(schema.edge_types))]
        same = all(arrays[each].dtype == np.int64 and arrays[each].shape == (len(array),) for each in wanted)
        return same and (array[0], array[-1]) == (0, count) and bool((array[:-1] <= array[1:]).all())
    return has_form(field, array, count)


def damaged() -> InputError:
    return InputError("the stored graph is damaged (an id is out of range): save it again")


@contextmanager
def damage_explained() -> Iterator[None]:
    """For NumPy's work on a stored graph, whose values are not checked as it is opened."""
    try:
        yield
    except InputError:
        raise
    except (IndexError, ValueError):
        raise damaged() from None


def _aligned(position: int) -> int:
    return -(-position // _ALIGNMENT) * _ALIGNMENT


def _damaged(name: str, how: str) -> InputError:
    return InputError(f"{name} is damaged ({how}): copy it or save it again")
