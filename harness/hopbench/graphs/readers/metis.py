"""A graph from a METIS file: a line of sizes, and then one for each node, with its neighbours."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from hopbench.errors import InputError, counted, quote
from hopbench.graphs.arrays import Array
from hopbench.graphs.parts import Parts
from hopbench.graphs.readers.draft import Draft, Source
from hopbench.graphs.readers.lines import Lines, Text, line_error
from hopbench.graphs.readers.meter import require_room
from hopbench.graphs.readers.numbers import as_weights, as_whole_numbers
from hopbench.graphs.readers.options import ReadOptions
from hopbench.graphs.readers.table import Places
from hopbench.graphs.schema import NODE

_LONGEST_LINE = 1 << 28
_OR_EDGES = "If it is an edge list, give --layout edges"


def find(path: Path, options: ReadOptions) -> Source | None:
    is_named = bool({".graph", ".metis"} & {suffix.lower() for suffix in path.suffixes[-2:]}) and not options.layout
    if options.layout != "metis" and not (is_named and path.suffix.lower() not in (".csv", ".tsv", ".parquet")):
        return None
    options.allow_general_and(("layout",), f"{path} is a METIS file")
    return Source([path], lambda: _read(path))


@dataclass(frozen=True)
class _Header:
    nodes: int
    edges: int  # each is listed at both its ends
    own: int  # the numbers that a node has before its neighbours
    weighted: bool

    @classmethod
    def read(cls, path: Path, number: int, line: str) -> "_Header":
        words = line.split()
        form = words[2].zfill(3) if len(words) > 2 else "000"
        if (
            not (2 <= len(words) <= 4 and all(own.isdecimal() and len(own) < 20 for own in words))
            or form.strip("01")
            or len(form) > 3
        ):
            raise line_error(path, number, f"{quote(line)} is not METIS's line of nodes, edges and format. {_OR_EDGES}")
        weights = int(words[3]) if len(words) > 3 else 1
        header = cls(int(words[0]), int(words[1]), (form[0] == "1") + (form[1] == "1") * weights, form[2] == "1")
        require_room(path, header.nodes, 2 * header.edges, header.weighted, 16 * header.own * header.nodes)
        return header


def _read(path: Path) -> Draft:
    blocks = (own.where(~own.matching(r"^\s*[%#]")) for own in Text(path, _LONGEST_LINE).lines())
    first = next((own for own in blocks if own.matching(r"\S").any()), None)
    if first is None:
        raise InputError(f"{path} is empty: it needs a line with its nodes and edges")
    at = int(first.matching(r"\S").argmax())
    header, places = _Header.read(path, first.numbers[at], first.text[at].as_py()), Places()
    lines = chain([first.where(np.arange(len(first.numbers)) > at)], blocks)
    degrees, src, weights, own = map(np.concatenate, zip(*_rows(path, header, lines, places), strict=True))
    if len(src) != 2 * header.edges or len(own) < header.own * header.nodes:
        raise InputError(
            f"{path} declares {counted(header.edges, 'edge')}, so {2 * header.edges:,} neighbours, and lists "
            f"{len(src):,} on {counted(len(degrees), 'line')}: it is cut short, or was edited. {_OR_EDGES}"
        )
    dst = np.repeat(np.arange(len(degrees), dtype=src.dtype), degrees)
    # A blank line too many or too few would give every later node another's neighbours.
    listed, listing = (np.bincount(one, other + 1.0, header.nodes) for one, other in ((src, dst), (dst, src)))
    if (odd := listed != listing).any():
        node = min(int(odd.argmax()), len(degrees) - 1)
        raise places.blame(
            node, f"node {node + 1} does not list the nodes that list it: a blank line is a node, so check those"
        )
    attrs = {"weights": own.reshape(header.nodes, header.own)} if header.own else {}
    notes = [
        "METIS: each line is a node, and has an edge from each neighbour",
        *["edges have weights"] * header.weighted,
    ]
    parts = Parts.plain(src, dst, header.nodes, weight=weights if header.weighted else None, node_attrs=attrs)
    return Draft(parts, notes, {NODE: np.arange(1, header.nodes + 1)})


def _rows(path: Path, header: _Header, blocks: Iterator[Lines], places: Places) -> Iterator[tuple[Array, ...]]:
    """For each block: its nodes' degrees, their neighbours, those edges' weights, and the nodes' own numbers."""
    for block in blocks:
        is_filled, is_node = block.matching(r"\S"), np.arange(len(block.numbers)) < header.nodes - places.count
        if (extra := is_filled & ~is_node).any():
            problem = f"the file declares {counted(header.nodes, 'node')}, and this is one more; a blank line is a node"
            raise line_error(path, block.numbers[extra.argmax()], f"{problem}. {_OR_EDGES}")
        places.add(path, (block := block.where(is_node)).numbers)
        words = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(block.where(is_filled[is_node]).text))
        counts = np.zeros(len(block.numbers), np.int64)
        counts[is_filled[is_node]] = pc.list_value_length(words).to_numpy()
        degrees, rest = np.divmod(counts - header.own, 1 + header.weighted)
        if (odd := (degrees < 0) | (rest != 0)).any():
            raise line_error(path, block.numbers[odd.argmax()], "a weight is missing: mend the line, or the format")
        lines, fields = np.repeat(block.numbers, counts), words.flatten()
        place = np.arange(len(fields)) - np.repeat(counts.cumsum() - counts + header.own, counts)
        is_weight = (place >= 0) & (place % 2 == 1) & header.weighted
        neighbours, weights, own = (
            Lines(fields, lines).where(kept) for kept in ((place >= 0) & ~is_weight, is_weight, place < 0)
        )
        yield (
            degrees,
            as_whole_numbers(neighbours.text, "node", neighbours.blamer(path), 1, header.nodes) - 1,
            as_weights(weights.text, weights.blamer(path)),
            as_whole_numbers(own.text, "weight", own.blamer(path)),
        )
