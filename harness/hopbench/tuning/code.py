"""A set-up as a program that runs as it stands. Each backend's template follows its adapter."""

import os
import re
import sys
from typing import Any

import jinja2

from hopbench.backends.pyg import gathers_in_consumer
from hopbench.graphs.graph import Graph
from hopbench.graphs.readers.options import ReadOptions
from hopbench.running.cell import Cell
from hopbench.running.contenders import Contender
from hopbench.running.environment import packages_folder
from hopbench.tuning.problem import Problem

_TEMPLATES = {"native": "native", "pyg-lib": "pyg", "torch-sparse": "pyg", "dgl": "dgl", "graphbolt": "graphbolt"}
# PyG joins names with `__`, and GraphBolt with `:`.
_PLAIN_NAME = re.compile(r"[A-Za-z0-9]+(_[A-Za-z0-9]+)*")


def loader_code(problem: Problem, cell: Cell, contender: Contender) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hopbench.tuning"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["code"] = _literal
    graph, is_ours = problem.graph, contender.python == sys.executable
    names = [*graph.node_types, *(kind[1] for kind in graph.edge_types)]
    featured = [name for name in graph.node_types if graph.features(name) is not None]
    return environment.get_template(f"{_TEMPLATES.get(contender.name, 'other')}.py.jinja").render(
        cell=cell,
        place=cell.setup.place,
        gathers_in_consumer=gathers_in_consumer(cell.setup),
        name=contender.name,
        our_loader=contender.our_loader,
        packages=None if is_ours else str(packages_folder()),
        source=_source(problem, graph, is_ours),
        renames=not all(map(_PLAIN_NAME.fullmatch, names)),
        featured=featured,
        has_torch_only_dtypes=any(own.dtype.names for name in featured if (own := graph.features(name)) is not None),
        is_small=max(graph.num_nodes, graph.num_edges) < 2**31,
    )


def _literal(value: Any) -> str:
    """Users' text reaches the program only through this."""
    text = ascii(list(value) if isinstance(value, tuple) else value)
    return text if '"' in text or "\\" in text or "'" in str(value) else text.replace("'", '"')


def _source(problem: Problem, graph: Graph, is_ours: bool) -> str:
    """The arguments of `load_graph`. Another interpreter may lack the readers, so it gets the stored graph."""
    if not is_ours and graph.is_stored:
        return _literal(graph.handle().path)
    if problem.loaded.shape:
        return _literal(problem.name)
    chosen = [f"{name}={_literal(getattr(problem.matrix, name))}" for name in ReadOptions.flags(problem.matrix)]
    return ", ".join([_literal(os.path.abspath(os.path.expanduser(problem.name))), *chosen])
