"""Picks the files that hold the graph in a folder of no known dataset layout."""

import re
from pathlib import Path

import pyarrow as pa

from hopsampler.errors import InputError, listing

# A knowledge graph usually comes as one file per split, and the graph is their union.
_SPLITS = ("train", "valid", "dev", "test")
_IGNORED_PREFIXES = [".", "_", "readme", "Readme", "README", "license", "License", "LICENSE"]
_TRANSACTION_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
# What tells the parts of one table apart: a UUID, or a number.
_PART_NUMBER = r"[0-9a-f]{8}(-[0-9a-f]{4,12})+|\d+"


def graph_files_in(folder: Path) -> list[Path]:
    """Its only file, its only TOML file, its splits, or the parts of one table as Spark, Dask or DuckDB write them."""
    from pyarrow import dataset

    for log, system in _TRANSACTION_LOGS.items():
        if any((level / log).is_dir() for level in _with_partitioned_parents(folder)):
            raise InputError(
                f"{folder} is in a {system} table, which keeps superseded parts beside the current ones ({log} says "
                "which): export the table as plain Parquet"
            )
    try:
        found = dataset.dataset(folder, pa.schema([]), ignore_prefixes=_IGNORED_PREFIXES).files
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"cannot read {folder}: {error}") from error
    everything = sorted((Path(name) for name in found), key=_in_numeric_order)
    files = [path for path in everything if path.parent.samefile(folder)]
    if len(files) == 1:
        return files

    toml_files = [path for path in files if path.suffix == ".toml"]
    if len(toml_files) == 1:
        return toml_files

    by_stem = {path.name.partition(".")[0]: path for path in files}
    if files and len(by_stem) == len(files) and by_stem.keys() <= set(_SPLITS):
        return [by_stem[split] for split in _SPLITS if split in by_stem]

    in_partitions = [path for path in everything if "=" in path.parent.name]
    if everything and everything in (files, in_partitions) and _are_parts(everything, bool(in_partitions)):
        return everything
    contents = listing(path.name for path in files) or ("only other folders" if everything else "no files")
    raise InputError(
        f"{folder} contains {contents}, but one file, train, valid and test files, or the numbered parts of one table "
        "were expected: give the path of the file to read"
    )


def _with_partitioned_parents(folder: Path) -> list[Path]:
    levels = [folder.absolute()]
    while "=" in levels[-1].name:
        levels.append(levels[-1].parent)
    return levels


def _in_numeric_order(path: Path) -> list[int | str]:
    """So that part 10 follows part 9."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"([0-9]{1,18})", str(path)))]


def _are_parts(paths: list[Path], is_partitioned: bool) -> bool:
    """`graph1.txt` and `graph2.txt` are more likely two graphs, so other names must be numbered from 0."""
    names = [path.name for path in paths]
    if len({path.suffix for path in paths if not path.suffix[1:].isdigit()}) > 1:
        return False
    if is_partitioned or all(name.startswith("part") for name in names):
        return True
    have_one_pattern = len({re.sub(_PART_NUMBER, "#", name) for name in names}) == 1
    return have_one_pattern and bool(re.search(r"(?<!\d)0+(?!\d)|^data_", names[0]))
