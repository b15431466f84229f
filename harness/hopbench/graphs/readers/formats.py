"""Which reader a path is for. A new format is a file with a `find`, and its place in a list here."""

from collections.abc import Callable
from pathlib import Path

from hopbench.errors import InputError, listing
from hopbench.graphs.readers import arrays, description, matrix_market, metis, ogb, ondisk, tu
from hopbench.graphs.readers.assembly import Assembly
from hopbench.graphs.readers.draft import Draft, Source
from hopbench.graphs.readers.options import ReadOptions

Find = Callable[[Path, ReadOptions], Source | None]

_OF_FOLDERS: tuple[Find, ...] = (tu.find, ogb.find, ondisk.find, arrays.find)
_OF_FILES: tuple[Find, ...] = (description.find, ondisk.find, arrays.find, metis.find, matrix_market.find)
# A knowledge graph usually comes as these files, which together are the graph.
_SPLITS = ("train", "valid", "dev", "test")


def find_folder(folder: Path, options: ReadOptions) -> Source | None:
    return next(filter(None, (find(folder, options) for find in _OF_FOLDERS)), None)


def find_files(paths: list[Path], options: ReadOptions) -> Source:
    """What no format claims is tables of edges."""

    def read() -> Draft:
        (assembly := Assembly()).add_files(paths, options)
        return assembly.draft()

    claim = next(filter(None, (find(path, options) for path in paths for find in _OF_FILES)), None)
    if claim and len(paths) > 1:
        raise InputError(f"{claim.inputs[0]} is no table of edges, and only those are joined: name one file")
    return claim or Source(paths, read)


def files_in(folder: Path) -> list[Path]:
    """Those that are the graph: the only one, the only description, the splits, or the parts of one Parquet table."""
    ignored = (".", "_", "readme", "license")
    try:
        entries = sorted(each for each in folder.iterdir() if not each.name.lower().startswith(ignored))
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error
    files = [each for each in entries if each.is_file()]
    stems = [each.name.partition(".")[0] for each in files]
    for own in (files, [each for each in files if each.suffix == ".toml"]):
        if len(own) == 1:
            return own
    if files and set(stems) <= set(_SPLITS) and len(set(stems)) == len(stems):
        return [files[stems.index(split)] for split in _SPLITS if split in stems]
    if files == entries and files and all(each.suffix == ".parquet" and each.name.startswith("part") for each in files):
        return files
    held = listing(each.name for each in files) or "no files"
    raise InputError(f"{folder} holds {held}, not one file or train, valid and test files: name the file to read")
