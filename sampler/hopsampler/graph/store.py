"""The stored format of a graph: one file with a JSON header and aligned arrays, which are mapped instead of parsed.

docs/reference/formats.md describes the layout.
Workers see a graph that was built in memory as the same bytes in a memfd.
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

from hopsampler.errors import InputError, ResourceError
from hopsampler.graph.arrays import Array, is_tensor_dtype
from hopsampler.graph.attributes import EDGE_FIELDS, NODE_FIELDS, is_valid_attribute, split_name
from hopsampler.graph.index import IndexTypes
from hopsampler.graph.mapped_files import FileReference, file_of, map_reference, read_in_order
from hopsampler.graph.schema import Schema
from hopsampler.system.huge_pages import map_read_only

MAGIC = b"hopgraph"
FORMAT = 2
# Format 2 only adds references to other files, so a file that has none is written in this one.
_SELF_CONTAINED_FORMAT = 1

_PREAMBLE = struct.Struct("<8sIIQ")  # magic, format, the header's CRC-32, the header's length
_ALIGNMENT = 64


@dataclass(frozen=True)
class Contents:
    """Everything that a graph holds. `identity` is unique to the graph, and the same in every process that maps it."""

    identity: str
    schema: Schema
    arrays: Mapping[str, Array]


def own_bytes(contents: Contents) -> int:
    """The size of the arrays, other than those that stay in the user's files."""
    return sum(array.nbytes for array in contents.arrays.values() if file_of(array) is None)


def write(file: BinaryIO, contents: Contents, by_reference: bool = False) -> None:
    """Write `contents` to an empty file. With `by_reference`, arrays that stay in the user's files are only named."""
    entries: dict[str, dict[str, Any]] = {}
    written = []
    end = 0
    for name, array in contents.arrays.items():
        dtype = array.dtype.descr if array.dtype.names else array.dtype.str
        entries[name] = {"dtype": dtype, "shape": array.shape}
        if by_reference and (mapped := file_of(array)) is not None:
            entries[name]["file"] = mapped.reference._asdict()
        else:
            entries[name]["at"] = _aligned(end)
            end = _aligned(end) + array.nbytes
            written.append(array)
    header = json.dumps(
        {"identity": contents.identity, "schema": contents.schema.to_json(), "arrays": entries}
    ).encode()
    version = _SELF_CONTAINED_FORMAT if len(written) == len(entries) else FORMAT
    file.write(_PREAMBLE.pack(MAGIC, version, zlib.crc32(header), len(header)) + header)
    for array in written:
        padding = _aligned(file.tell()) - file.tell()
        file.write(bytes(padding))
        with read_in_order(array):
            file.write(array.reshape(-1).view(np.uint8).data)
    file.flush()


def read(descriptor: int, name: str, is_graph: bool = True, owner_pid: int | None = None) -> tuple[Contents, mmap.mmap]:
    """Memory-map an open file. `name` is how error messages refer to it.

    Pass `is_graph=False` for a file that holds something other than a whole graph: a derived index or a partition.
    `owner_pid` is a process that has the graph open, and so also the files that it refers to.

    Dtypes and shapes are validated here. Values are not, because that would read the whole file. Instead, the kernels
    check each offset and id that they use.
    """
    size = os.fstat(descriptor).st_size
    header, data_start = _read_header(descriptor, size, name)
    try:
        mapping = map_read_only(descriptor, size)
    except OSError as error:
        raise ResourceError(f"cannot map {name}: {error.strerror}; see the limits in `ulimit -a`") from error
    try:
        arrays = {
            array_name: _map_array(mapping, range(data_start, size), entry, name, owner_pid)
            for array_name, entry in header["arrays"].items()
        }
        contents = Contents(str(header["identity"]), Schema.from_json(header["schema"]), arrays)
        is_valid = not is_graph or _is_valid_graph(contents)
    except InputError:
        raise
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        is_valid = False
    if not is_valid:
        raise _damaged_file(name, "its header does not describe a graph")
    return contents, mapping


def _read_header(descriptor: int, size: int, name: str) -> tuple[Any, int]:
    """The parsed header, and the position in the file at which the arrays start."""
    if size < _PREAMBLE.size:
        raise _damaged_file(name, "it is truncated")
    magic, version, checksum, length = _PREAMBLE.unpack(os.pread(descriptor, _PREAMBLE.size, 0))
    if magic != MAGIC:
        raise _damaged_file(name, "it does not start like a stored graph")
    if version > FORMAT:
        raise InputError(f"{name} is in graph format {version} and this reads {FORMAT}: upgrade hopbench")
    if _PREAMBLE.size + length > size:
        raise _damaged_file(name, "it is truncated")
    header = os.pread(descriptor, length, _PREAMBLE.size)
    with suppress(ValueError):
        if zlib.crc32(header) == checksum:
            return json.loads(header), _aligned(_PREAMBLE.size + length)
    raise _damaged_file(name, "its header fails its checksum")


def _map_array(
    mapping: mmap.mmap, data: range, entry: Mapping[str, Any], file_name: str, owner_pid: int | None
) -> Array:
    """A view of the array that one entry of the header describes."""
    dtype_spec = entry["dtype"]
    if not isinstance(dtype_spec, str):
        dtype_spec = [tuple(field) for field in dtype_spec]  # JSON has made lists of a structured dtype's tuples
    dtype = np.dtype(dtype_spec)
    if "file" in entry:
        return map_reference(FileReference(**entry["file"]), dtype, entry["shape"], owner_pid)
    start = data.start + entry["at"]
    count = math.prod(entry["shape"])
    if start + count * dtype.itemsize > data.stop:
        raise _damaged_file(file_name, "it is truncated")
    array: Array = np.frombuffer(mapping, dtype, count, start).reshape(entry["shape"])
    return array


def _is_valid_graph(contents: Contents) -> bool:
    """Whether the arrays have the dtypes and shapes that the kernels rely on."""
    schema, arrays = contents.schema, contents.arrays
    dtypes = IndexTypes.of(schema)
    num_edges = schema.edge_starts[-1]
    layouts = {
        "src": (dtypes.node, (num_edges,)),
        "dst": (dtypes.node, (num_edges,)),
        "in_edges": (dtypes.entry, (num_edges,)),
        "offsets": (dtypes.offset, (schema.offset_starts[-1] + 1,)),
    }
    return (
        min([*schema.num_nodes.values(), *schema.num_edges.values()]) >= 0
        and all(src_type in schema.num_nodes for src_type, _, _ in schema.edge_types)
        and all((arrays[name].dtype, arrays[name].shape) == layout for name, layout in layouts.items())
        and all(_matches_schema(contents, name) for name in arrays)
    )


def _matches_schema(contents: Contents, name: str) -> bool:
    """Whether an attribute has one row per node, edge or graph, or a collection's bounds cover the whole graph."""
    schema, arrays = contents.schema, contents.arrays
    array = arrays[name]
    field, _, _ = name.partition("/")
    if field == "graph_attrs":
        num_graphs = len(arrays["node_starts/0"]) - 1
        return len(array) == num_graphs and is_tensor_dtype(array.dtype)

    if field in (*NODE_FIELDS, "node_starts"):
        counts = list(schema.num_nodes.values())
    elif field in (*EDGE_FIELDS, "edge_starts"):
        counts = list(schema.num_edges.values())
    else:
        return True
    _, number, _ = split_name(name)
    if field in ("node_starts", "edge_starts"):
        return _are_valid_bounds(contents, array, counts[number])
    return is_valid_attribute(field, array, counts[number])


def _are_valid_bounds(contents: Contents, starts: Array, total: int) -> bool:
    """Whether `starts` rises from 0 to `total`, and every type of a collection has int64 bounds of the same length."""
    schema, arrays = contents.schema, contents.arrays
    names = [f"node_starts/{number}" for number in range(len(schema.node_types))]
    names += [f"edge_starts/{number}" for number in range(len(schema.edge_types))]
    if not all(arrays[name].dtype == np.int64 and arrays[name].shape == (len(starts),) for name in names):
        return False
    return bool(starts[0] == 0 and starts[-1] == total and (starts[:-1] <= starts[1:]).all())


def damaged() -> InputError:
    """The error for an invalid value that is found while a stored graph is in use."""
    return InputError("the stored graph is damaged (an id is out of range): save it again")


@contextmanager
def reporting_damage() -> Iterator[None]:
    """Report NumPy's indexing errors as a damaged graph, since a stored graph's values are not validated on opening."""
    try:
        yield
    except InputError:
        raise
    except (IndexError, ValueError):
        raise damaged() from None


def _aligned(position: int) -> int:
    """Round up to a multiple of the alignment."""
    return (position + _ALIGNMENT - 1) // _ALIGNMENT * _ALIGNMENT


def _damaged_file(name: str, problem: str) -> InputError:
    return InputError(f"{name} is damaged ({problem}): copy it or save it again")
