"""Finds the splits that come with a dataset, such as its training nodes. They are read only when one is asked for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hopsampler.errors import InputError
from hopsampler.graph.arrays import Array
from hopsampler.readers.config_file import Section, read_yaml
from hopsampler.readers.formats import graphbolt_ondisk, relbench
from hopsampler.readers.tables.npy import ZIP_MAGIC, pickle_error, read_npy, read_npz
from hopsampler.readers.tables.number_grid import read_integer_grid
from hopsampler.readers.tables.text_lines import first_bytes

_ONDISK_SETS = {"train_set": "train", "validation_set": "valid", "test_set": "test"}
_ONDISK_SEED_NAMES = ("seeds", "seed_nodes", "node_pairs")


@dataclass(frozen=True)
class Split:
    name: str  # such as "time/train". Its last part alone is enough where that is unique
    type_name: Any  # a node type, an edge type, or None if it is not stated
    read: Callable[[], tuple[Array, Array | None]]  # a mask, ids or pairs of ids; and their times


def splits_in(path: Path) -> list[Split]:
    """`path` is what the graph was read from."""
    if path.is_file() and path.suffix != ".yaml":
        return list(_numpy_arrays(path))
    folder = path if path.is_dir() else path.parent
    ogb_folder = folder.parent if folder.name == "raw" else folder
    return [*_ogb(ogb_folder), *_ondisk(folder), *_relbench(folder), *_numpy_arrays(folder)]


def _ogb(folder: Path) -> Iterator[Split]:
    """split/SCHEME/train.csv.gz or, for a heterogeneous graph, split/SCHEME/TYPE/train.csv.gz."""
    for path in sorted([*folder.glob("split/*/*.*"), *folder.glob("split/*/*/*.*")]):
        scheme, *node_type, _ = path.relative_to(folder / "split").parts
        part = path.name.partition(".")[0]
        if part in _ONDISK_SETS.values():
            yield Split(f"{scheme}/{part}", node_type[0] if node_type else None, partial(_read_ogb, path))


def _read_ogb(path: Path) -> tuple[Array, None]:
    if path.suffix == ".pt":
        raise pickle_error(path)
    rows, _ = read_integer_grid(path, [2**62], "id")
    return rows[:, 0], None


def _ondisk(folder: Path) -> Iterator[Split]:
    if not (folder / graphbolt_ondisk.METADATA).is_file():
        return
    for number, task in enumerate(read_yaml(folder / graphbolt_ondisk.METADATA).sections("tasks"), 1):
        for key, part in _ONDISK_SETS.items():
            for items in task.sections(key):
                type_name = items.get("type", str)
                if type_name and ":" in type_name:
                    type_name = tuple(type_name.split(":"))
                yield Split(f"{task.get('name', str) or number}/{part}", type_name, partial(_read_ondisk, items))


def _read_ondisk(items: Section) -> tuple[Array, Array | None]:
    columns = {section.get("name", str): section for section in items.sections("data")}
    seeds = next((columns[name] for name in _ONDISK_SEED_NAMES if name in columns), None)
    if seeds is None:
        raise items.error("no entry of `data` is named seeds: add one")
    times = graphbolt_ondisk.read_array(columns["timestamp"]) if "timestamp" in columns else None
    return graphbolt_ondisk.read_array(seeds), times


def _relbench(folder: Path) -> Iterator[Split]:
    """A task's rows are entities, each at a time."""
    for manifest in sorted(folder.glob(f"tasks/*/{relbench.MANIFEST}")):
        task = read_yaml(manifest)
        prefix = "" if task.get("entity_table", str) else "src_"
        for path in sorted(manifest.parent.glob("*.parquet")):
            node_type = task.need(f"{prefix}entity_table", str)
            read = partial(_read_relbench, path, task.need(f"{prefix}entity_col", str), task.get("time_col", str))
            yield Split(f"{manifest.parent.name}/{path.stem}", node_type, read)


def _read_relbench(path: Path, id_column: str, time_column: str | None) -> tuple[Array, Array | None]:
    return relbench.read_keys(path, id_column), relbench.read_times(path, time_column) if time_column else None


def _numpy_arrays(path: Path) -> Iterator[Split]:
    """Arrays such as `train_idx`, which have no row per node and so are not attributes of the graph."""
    if path.is_dir():
        for file in sorted(path.glob("[!.]*.npy")):
            if _names_a_split(file.stem):
                yield Split(file.stem, None, partial(_without_times, read_npy, file))
    elif first_bytes(path).startswith(ZIP_MAGIC):
        try:
            with np.load(path, allow_pickle=False) as archive:
                names = archive.files
        except (OSError, ValueError) as error:
            raise InputError(f"cannot read {path} ({error}): save it again") from error
        for name in filter(_names_a_split, names):
            yield Split(name, None, partial(_without_times, lambda key: read_npz(path)[key], name))


def _names_a_split(name: str) -> bool:
    return name != "edge_index" and any(word in name for word in ("idx", "ind", "mask", "train", "val", "test", "seed"))


def _without_times(read: Callable[[Any], Array], source: Any) -> tuple[Array, None]:
    return read(source), None
