"""Parsed graphs in the cache folder. An entry is a stored graph, and a JSON file that says what it was made from."""

import hashlib
import json
import logging
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from hopbench.errors import HopbenchError
from hopbench.files import atomic_write
from hopbench.graphs.graph import Graph
from hopbench.graphs.readers.draft import Source
from hopbench.graphs.readers.meter import tell
from hopbench.graphs.readers.options import ReadOptions
from hopbench.graphs.sharing import Backing
from hopkernels.cache import CACHE_VARIABLE, cache_folder

# A small file can be written twice within one tick of its clock, so it is known by its content.
_HASHED_BYTES = 1 << 24
_MOST_ENTRIES = 16
_SLOW_BYTES = 1 << 28
_log = logging.getLogger(__name__)


def read_cached(source: Source, options: ReadOptions) -> tuple[Graph, list[str]]:
    stamps = _stamps(source.inputs) if options.cache else None
    key = repr(([os.path.abspath(path) for path in source.inputs], options.flags()))
    entry = cache_folder() / "parsed" / f"{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:32]}.json"
    if stamps and (found := _recall(entry, stamps)):
        return found
    draft = source.read()
    graph, notes = draft.finish(options), draft.notes
    del draft
    if stamps and stamps == _stamps(source.inputs):
        try:
            return _keep(entry, stamps, graph, notes), notes
        except (HopbenchError, OSError) as error:
            cause = getattr(error.__cause__ or error, "strerror", None) or error
            _log.info("the graph is not cached (%s): set %s to a folder with room", cause, CACHE_VARIABLE)
    return graph, notes


def _stamps(inputs: list[Path]) -> list[Any] | None:
    """Of the files, and of the code that reads them. None if one cannot be read, which its reader will then say."""
    code = hashlib.sha256()
    try:
        for path in sorted(Path(__file__).parents[1].rglob("*.py")):
            code.update(path.read_bytes())
        return [code.hexdigest(), *map(_stamp, inputs)]
    except OSError:
        return None


def _stamp(path: Path) -> Any:
    """No program can set a file's time of change, as it can that of modification."""
    if (status := path.stat()).st_size <= _HASHED_BYTES and path.is_file():
        return hashlib.sha256(path.read_bytes()).hexdigest()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def _recall(entry: Path, stamps: list[Any]) -> tuple[Graph, list[str]] | None:
    with suppress(OSError, ValueError, KeyError, TypeError, HopbenchError):
        if (kept := json.loads(entry.read_bytes()))["stamps"] == stamps:
            graph = Graph.of(Backing.from_path(entry.with_suffix(".hopgraph")))
            if graph.contents.identity == kept["identity"]:
                with suppress(OSError):
                    entry.touch()
                return graph, [*map(str, kept["notes"]), "unchanged since it was read, so it comes from the cache"]
    return None


def _keep(entry: Path, stamps: list[Any], graph: Graph, notes: list[str]) -> Graph:
    """The stored graph. The least recently used make room, and half the disk's free space stays free."""
    entry.parent.mkdir(0o700, parents=True, exist_ok=True)  # its graphs may be private
    others = sorted(set(entry.parent.glob("*.json")) - {entry}, key=os.path.getmtime, reverse=True)
    for old in (entry, *others[_MOST_ENTRIES - 1 :]):
        for path in (old, old.with_suffix(".hopgraph"), *entry.parent.glob(f".{old.stem}.hopgraph.*")):
            path.unlink(missing_ok=True)
    if shutil.disk_usage(entry.parent).free < 2 * graph.nbytes:
        raise OSError("its disk is nearly full")
    if graph.nbytes > _SLOW_BYTES:
        tell("caching the graph")
    with atomic_write(entry) as file:  # first, so that no graph is ever left without an entry to expire with
        file.write(json.dumps({"stamps": stamps, "identity": graph.contents.identity, "notes": notes}).encode())
    graph.save(stored := entry.with_suffix(".hopgraph"))
    kept = Graph.of(Backing.from_path(stored))
    return kept if kept.contents.identity == graph.contents.identity else graph
