"""Picks the reader for a path.

To add a format, write a module in `formats` with a `find` function, and add that function to a list here.
"""

from collections.abc import Callable
from pathlib import Path

from hopsampler.errors import InputError
from hopsampler.readers.assembly import GraphAssembler
from hopsampler.readers.draft import Draft, Source
from hopsampler.readers.formats import (
    graphbolt_ondisk,
    matrix_market,
    metis,
    numpy_arrays,
    ogb,
    relbench,
    toml_description,
    tu_dataset,
)
from hopsampler.readers.options import ReadOptions

# Returns None for a path that is not in its format.
Finder = Callable[[Path, ReadOptions], Source | None]

# They are tried in order.
_FOLDER_FINDERS: tuple[Finder, ...] = (
    tu_dataset.find,
    ogb.find,
    graphbolt_ondisk.find,
    relbench.find,
    numpy_arrays.find,
)
_FILE_FINDERS: tuple[Finder, ...] = (
    toml_description.find,
    graphbolt_ondisk.find,
    relbench.find,
    numpy_arrays.find,
    metis.find,
    matrix_market.find,
)


def find_folder_source(folder: Path, options: ReadOptions) -> Source | None:
    """Return the source for a folder in a known dataset layout, or None."""
    for find in _FOLDER_FINDERS:
        if source := find(folder, options):
            return source
    return None


def find_file_source(paths: list[Path], options: ReadOptions) -> Source:
    """Return the source for these files. Files in no other known format are read as edge tables, and concatenated."""
    for path in paths:
        for find in _FILE_FINDERS:
            source = find(path, options)
            if source is None:
                continue
            if len(paths) > 1:
                raise InputError(
                    f"{source.inputs[0]} is not an edge table, so it cannot be combined with other files: give one file"
                )
            return source
    return Source(paths, lambda: _read_edge_tables(paths, options))


def _read_edge_tables(paths: list[Path], options: ReadOptions) -> Draft:
    assembler = GraphAssembler()
    assembler.add_files(paths, options)
    return assembler.draft()
