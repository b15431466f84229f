"""Reads a METIS graph file: a header line with the sizes, and then one line per node that lists its neighbors."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from hopsampler.errors import InputError, counted, quote
from hopsampler.graph.arrays import Array
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.graph.schema import NODE
from hopsampler.readers.draft import Draft, Source
from hopsampler.readers.options import ReadOptions
from hopsampler.readers.progress import require_graph_memory
from hopsampler.readers.tables.numbers import as_weights, as_whole_numbers
from hopsampler.readers.tables.table import RowLocations
from hopsampler.readers.tables.text_lines import MAX_LIST_LENGTH, Lines, TextFile, line_error

_COMMENT = r"^\s*[%#]"
_EDGE_LIST_HINT = "If the file is an edge list, use --layout edges"


def find(path: Path, options: ReadOptions) -> Source | None:
    is_metis = options.layout == "metis" if options.layout else _has_metis_suffix(path)
    if not is_metis:
        return None
    options.allow_general_and(("layout",), f"{path} is a METIS file")
    return Source([path], lambda: _read(path))


def _has_metis_suffix(path: Path) -> bool:
    """`a.graph` and `a.graph.gz` are METIS files, but `a.graph.csv` is a table."""
    if path.suffix.lower() in (".csv", ".tsv", ".parquet"):
        return False
    return any(suffix.lower() in (".graph", ".metis") for suffix in path.suffixes[-2:])


@dataclass(frozen=True)
class _Header:
    num_nodes: int
    num_edges: int  # undirected, so every edge is listed twice
    values_per_node: int  # a node's size and weights, which come before its neighbors
    has_edge_weights: bool


class _Adjacency(NamedTuple):
    """The content of some nodes' lines. All arrays are flat."""

    degrees: Array
    neighbors: Array
    edge_weights: Array
    node_values: Array


def _parse_header(path: Path, line_number: int, line: str) -> _Header:
    """Parse `nodes edges [format [weights per node]]`, where the format is up to three binary digits."""
    words = line.split()
    format_digits = words[2].zfill(3) if len(words) > 2 else "000"
    are_numbers = all(word.isdecimal() and len(word) < 20 for word in words)
    is_valid_format = len(format_digits) == 3 and set(format_digits) <= {"0", "1"}
    if not (2 <= len(words) <= 4 and are_numbers and is_valid_format):
        problem = f"{quote(line)} is not a METIS header of nodes, edges and format. {_EDGE_LIST_HINT}"
        raise line_error(path, line_number, problem)

    has_node_sizes, has_node_weights, has_edge_weights = (digit == "1" for digit in format_digits)
    values_per_node = 1 if has_node_sizes else 0
    if has_node_weights:
        values_per_node += int(words[3]) if len(words) > 3 else 1
    return _Header(
        num_nodes=int(words[0]),
        num_edges=int(words[1]),
        values_per_node=values_per_node,
        has_edge_weights=has_edge_weights,
    )


def _read_header(path: Path) -> tuple[_Header, Iterator[Lines]]:
    """Return the header and the lines after it, without comments."""
    blocks = (lines.without(_COMMENT) for lines in TextFile(path, MAX_LIST_LENGTH).lines())
    first_block = next((lines for lines in blocks if lines.matches(r"\S").any()), None)
    if first_block is None:
        raise InputError(f"{path} is empty: it needs a header line with the numbers of nodes and edges")
    index = int(first_block.matches(r"\S").argmax())
    header = _parse_header(path, first_block.line_numbers[index], first_block.text[index].as_py())
    return header, chain([first_block.select(np.arange(len(first_block)) > index)], blocks)


def _read(path: Path) -> Draft:
    header, blocks = _read_header(path)
    num_node_values = header.values_per_node * header.num_nodes
    require_graph_memory(
        path,
        header.num_nodes,
        num_edges=2 * header.num_edges,
        values_per_edge=int(header.has_edge_weights),
        extra_bytes=16 * num_node_values,
    )
    locations = RowLocations()
    degrees, src, edge_weights, node_values = _read_adjacency(path, header, blocks, locations)
    if len(src) != 2 * header.num_edges or len(node_values) < num_node_values:
        raise InputError(
            f"{path} declares {counted(header.num_edges, 'edge')}, so {2 * header.num_edges:,} neighbors, but lists "
            f"{len(src):,} on {counted(len(degrees), 'line')}: it is truncated or was edited. {_EDGE_LIST_HINT}"
        )
    dst = np.repeat(np.arange(len(degrees), dtype=src.dtype), degrees)
    _require_symmetry(src, dst, header.num_nodes, locations)

    notes = ["a METIS file: every line is a node, with an incoming edge from each neighbor on it"]
    if header.has_edge_weights:
        notes.append("the edges have weights")
    node_attrs = {}
    if header.values_per_node:
        node_attrs["weights"] = node_values.reshape(header.num_nodes, header.values_per_node)
    weight = edge_weights if header.has_edge_weights else None
    raw_graph = RawGraph.homogeneous(src, dst, header.num_nodes, weight=weight, node_attrs=node_attrs)
    return Draft(raw_graph, notes, {NODE: np.arange(1, header.num_nodes + 1)})


def _require_symmetry(src: Array, dst: Array, num_nodes: int, locations: RowLocations) -> None:
    """Catch an extra or missing blank line, which would give every later node the neighbors of another.

    In a symmetric graph, the ids of a node's out-neighbors and of its in-neighbors have the same sum.
    """
    out_sums = np.bincount(src, weights=dst + 1.0, minlength=num_nodes)
    in_sums = np.bincount(dst, weights=src + 1.0, minlength=num_nodes)
    is_asymmetric = out_sums != in_sums
    if is_asymmetric.any():
        node = min(int(is_asymmetric.argmax()), locations.num_rows - 1)
        problem = f"node {node + 1} does not list the nodes that list it: check the blank lines, which count as nodes"
        raise locations.error(node, problem)


def _read_adjacency(path: Path, header: _Header, blocks: Iterator[Lines], locations: RowLocations) -> _Adjacency:
    """Parse all node lines, and record in `locations` which line each node is on."""
    chunks = []
    for lines in blocks:
        is_blank = ~lines.matches(r"\S")
        is_node = np.arange(len(lines)) < header.num_nodes - locations.num_rows
        is_surplus = ~is_node & ~is_blank
        if is_surplus.any():
            problem = (
                f"the file declares {counted(header.num_nodes, 'node')}, and this line is one too many "
                f"(blank lines count as nodes). {_EDGE_LIST_HINT}"
            )
            raise line_error(path, lines.line_numbers[is_surplus.argmax()], problem)
        node_lines = lines.select(is_node)
        locations.add(path, node_lines.line_numbers)
        chunks.append(_parse_node_lines(path, header, node_lines, is_blank[is_node]))
    return _Adjacency(*(np.concatenate(arrays) for arrays in zip(*chunks, strict=True)))


def _parse_node_lines(path: Path, header: _Header, lines: Lines, is_blank: Array) -> _Adjacency:
    words = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines.select(~is_blank).text))
    word_counts = np.zeros(len(lines), np.int64)
    word_counts[~is_blank] = pc.list_value_length(words).to_numpy()
    words_per_neighbor = 2 if header.has_edge_weights else 1
    degrees, remainders = np.divmod(word_counts - header.values_per_node, words_per_neighbor)
    is_incomplete = (degrees < 0) | (remainders != 0)
    if is_incomplete.any():
        problem = "a weight is missing: fix the line, or the format in the header"
        raise line_error(path, lines.line_numbers[is_incomplete.argmax()], problem)

    # A word's position is counted from the first neighbor on its line, so the node's values have negative positions.
    all_words = Lines(words.flatten(), np.repeat(lines.line_numbers, word_counts))
    first_neighbors = word_counts.cumsum() - word_counts + header.values_per_node
    positions = np.arange(len(all_words)) - np.repeat(first_neighbors, word_counts)
    is_node_value = positions < 0
    is_edge_weight = ~is_node_value & (positions % 2 == 1) & header.has_edge_weights
    neighbors = all_words.select(~is_node_value & ~is_edge_weight)
    edge_weights = all_words.select(is_edge_weight)
    node_values = all_words.select(is_node_value)
    return _Adjacency(
        degrees=degrees,
        neighbors=as_whole_numbers(neighbors.text, "node", neighbors.row_error(path), 1, header.num_nodes) - 1,
        edge_weights=as_weights(edge_weights.text, edge_weights.row_error(path)),
        node_values=as_whole_numbers(node_values.text, "weight", node_values.row_error(path)),
    )
