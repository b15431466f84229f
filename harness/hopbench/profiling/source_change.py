"""Finds the line of a script to change in order to switch to hopbench's loader."""

import ast
import linecache
from collections.abc import Sequence
from dataclasses import dataclass

from hopbench.live.base import LoaderSettings

_DROP_IN_MODULES = {"PyG": "hopbench.pyg", "DGL": "hopbench.dgl"}
# The modules whose every name the drop-in module also has.
_REPLACEABLE_MODULES = ("torch_geometric.loader", "dgl.dataloading")
_HAS_DROP_IN = ("NeighborLoader", "LinkNeighborLoader", "DataLoader")


@dataclass(frozen=True)
class SourceChange:
    file: str
    line: int
    old: str
    new: str


def find_change(places: Sequence[tuple[str, int]], class_name: str, settings: LoaderSettings) -> SourceChange | None:
    """`places` are the script's frames that built the loader, the innermost first."""
    if not places:
        return None
    file, line = places[0]
    built_at = linecache.getline(file, line).strip()
    module = _DROP_IN_MODULES.get(settings.framework)
    if module is None:
        fanouts = settings.spec.fanouts
        fanouts = fanouts if isinstance(fanouts, dict) else list(fanouts)
        sampler = f'hb.NeighborSampler(graph, {fanouts!r}, frontier="all")'
        return SourceChange(file, line, built_at, f"hb.Loader({sampler}, seeds, {settings.batch_size})")
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        tree = ast.Module([], [])
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module in _REPLACEABLE_MODULES:
            if any(imported.name in _HAS_DROP_IN for imported in node.names):
                old = linecache.getline(file, node.lineno).strip()
                return SourceChange(file, node.lineno, old, old.replace(node.module, module, 1))
        elif isinstance(node, ast.Call) and node.lineno == line and class_name in _HAS_DROP_IN:
            called = ast.unparse(node.func)
            if called.endswith(f".{class_name}"):
                new = built_at.replace(called, f"{module}.{class_name}", 1)
                return SourceChange(file, line, built_at, f"import {module}; {new}")
    return SourceChange(file, line, built_at, f"build it on the class of the same kind in {module}")
