"""Caches parsed graphs, so that an unchanged file is parsed only once.

An entry is three files with one stem: the stored graph, its seal, and a JSON file with its inputs' fingerprints.
"""

import hashlib
import json
import logging
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from hopkernels.cache import CACHE_VARIABLE, cache_folder
from hopsampler.errors import HopbenchError
from hopsampler.graph import cache_seal, store
from hopsampler.graph.graph import Graph
from hopsampler.graph.sharing import Backing
from hopsampler.readers.draft import Source
from hopsampler.readers.options import ReadOptions
from hopsampler.readers.progress import report_status
from hopsampler.system.files import atomic_write

# A small file can be written twice within one tick of the file system's clock, so its content is hashed.
_MAX_HASHED_BYTES = 1 << 24
_MAX_ENTRIES = 16
# Saving a larger graph takes long enough to deserve a status line.
_SLOW_BYTES = 1 << 28
_log = logging.getLogger("hopbench")


class ParsedGraph(NamedTuple):
    graph: Graph
    notes: list[str]
    doubts: list[str]


def read_cached(source: Source, options: ReadOptions) -> ParsedGraph:
    """Return the graph from the cache, if its inputs have not changed."""
    fingerprints = _fingerprints(source.inputs) if options.cache else None
    entry = _entry_path(source, options)
    if fingerprints and (cached := _load_entry(entry, fingerprints)):
        return cached

    draft = source.read()
    parsed = ParsedGraph(draft.finish(options), draft.notes, draft.doubts)
    del draft  # free its arrays before the graph is saved

    # A file that changed while it was being read must not be cached.
    if fingerprints and fingerprints == _fingerprints(source.inputs):
        try:
            return parsed._replace(graph=_save_entry(entry, fingerprints, parsed))
        except (HopbenchError, OSError) as error:
            cause = getattr(error.__cause__ or error, "strerror", None) or error
            _log.info("could not cache the graph (%s): set %s to a folder with free space", cause, CACHE_VARIABLE)
    return parsed


def _entry_path(source: Source, options: ReadOptions) -> Path:
    key = repr(([os.path.abspath(path) for path in source.inputs], options.flags()))
    digest = hashlib.sha256(key.encode(errors="replace")).hexdigest()
    return cache_folder() / "parsed" / f"{digest[:32]}.json"


def _fingerprints(inputs: list[Path]) -> list[Any] | None:
    """Fingerprint the code that reads graphs, and every input file.

    Returns None if a file cannot be read, and leaves it to the reader to report that.
    """
    code_hash = hashlib.sha256()
    try:
        for package in ("graph", "readers"):
            for path in sorted((Path(__file__).parents[1] / package).rglob("*.py")):
                code_hash.update(path.read_bytes())
        return [code_hash.hexdigest(), *map(_file_fingerprint, inputs)]
    except OSError:
        return None


def _file_fingerprint(path: Path) -> str | list[int]:
    status = path.stat()
    if status.st_size <= _MAX_HASHED_BYTES and path.is_file():
        return hashlib.sha256(path.read_bytes()).hexdigest()
    # A program can set a file's mtime, but not its ctime.
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def _load_entry(entry: Path, fingerprints: list[Any]) -> ParsedGraph | None:
    """Returns None if the entry is missing, stale or damaged."""
    try:
        metadata = json.loads(entry.read_bytes())
        if metadata["stamps"] != fingerprints:
            return None
        graph = cache_seal.open_sealed(entry.with_suffix(".hopgraph"))
        if graph is None or graph.contents.identity != metadata["identity"]:
            return None
        with suppress(OSError):
            entry.touch()  # marks it as recently used
        notes = [*map(str, metadata["notes"]), "loaded from the cache, since the input has not changed"]
        return ParsedGraph(graph, notes, list(map(str, metadata["doubts"])))
    except (OSError, ValueError, KeyError, TypeError, HopbenchError):
        return None


def _save_entry(entry: Path, fingerprints: list[Any], parsed: ParsedGraph) -> Graph:
    """Store the graph, and return the memory-mapped copy. It may take at most half of the disk's free space."""
    graph = parsed.graph
    entry.parent.mkdir(0o700, parents=True, exist_ok=True)  # the graphs may be private
    _evict_for(entry)
    num_bytes = store.own_bytes(graph.contents)
    if shutil.disk_usage(entry.parent).free < 2 * num_bytes:
        raise OSError("the disk is nearly full")
    if num_bytes > _SLOW_BYTES:
        report_status("caching the graph")

    # Eviction finds graphs through their JSON files, so the JSON file is written first.
    metadata = {
        "stamps": fingerprints,
        "identity": graph.contents.identity,
        "notes": parsed.notes,
        "doubts": parsed.doubts,
    }
    with atomic_write(entry) as file:
        file.write(json.dumps(metadata).encode())
    graph_path = entry.with_suffix(".hopgraph")
    cache_seal.save_sealed(graph, graph_path)
    stored = Graph.of(Backing.from_path(graph_path))
    return stored if stored.contents.identity == graph.contents.identity else graph


def _evict_for(entry: Path) -> None:
    """Delete the previous version of `entry` and the least recently used entries, with their temporary files."""
    folder = entry.parent
    newest_first = sorted(set(folder.glob("*.json")) - {entry}, key=os.path.getmtime, reverse=True)
    for evicted in (entry, *newest_first[_MAX_ENTRIES - 1 :]):
        for path in (*folder.glob(f"{evicted.stem}.*"), *folder.glob(f".{evicted.stem}.hopgraph.*")):
            path.unlink(missing_ok=True)
