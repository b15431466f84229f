"""Presents adjacency lists as an edge table. Each line is a node, followed by the nodes that it has an edge to."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from hopsampler.readers.options import SEPARATOR_NAMES, ReadOptions
from hopsampler.readers.tables.table import Rows
from hopsampler.readers.tables.text_lines import MAX_LIST_LENGTH, TextFile


class AdjacencyTable:
    is_text = True
    separator: str | None = None

    def __init__(self, path: Path, options: ReadOptions) -> None:
        options.allow_general_and(
            ("layout", "src_type", "dst_type", "text_ids", "separator", "comments"), f"{path} has adjacency lists"
        )
        self.path = path
        self.header: list[str] = []
        self.preview: list[tuple[str, ...]] = [("",), ("",)]
        self.notes = ["adjacency lists: the first node of each line has an edge to each of the others"]
        self.doubts: list[str] = []
        self.lone_nodes: list[Rows] = []  # those with no neighbors on their line. `read` fills it
        separator = SEPARATOR_NAMES.get(options.separator or "", options.separator)
        self._separators = rf"\s*({re.escape(separator)}\s*)+" if separator else r":?[\s,;]+|:$"
        self._skipped_lines = r"^\s*$" if options.comments is False else r"^\s*(#|%|//|$)"

    def read(self, columns: Sequence[int], bytes_per_row: int) -> Iterator[Rows]:
        for block in TextFile(self.path, MAX_LIST_LENGTH).lines(bytes_per_row):
            lines = block.without(self._skipped_lines)
            trimmed = pc.replace_substring_regex(lines.text, rf'"|^\s+|({self._separators}|\s)+$', "")
            lists: Any = pc.split_pattern_regex(trimmed, self._separators)
            nodes, degrees = pc.list_element(lists, 0), pc.list_value_length(lists).to_numpy() - 1
            if not degrees.all():
                self.lone_nodes.append(
                    Rows([nodes.take(np.flatnonzero(degrees == 0))], lines.line_numbers[degrees == 0])
                )
            line_of_edge = np.repeat(np.arange(len(lines)), degrees)
            yield Rows([nodes.take(line_of_edge), pc.list_slice(lists, 1).flatten()], lines.line_numbers[line_of_edge])
