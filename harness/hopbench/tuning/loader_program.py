"""Renders a tuned configuration as a complete program, which `hopbench tune` prints.

A built-in backend's template is in its framework's folder under `backends/`, and must apply the same settings as its
adapter. `templates/` has the pieces that those share, and the template for every other backend.
"""

import os
import re
import sys
from collections.abc import Mapping
from typing import Any

import jinja2

from hopbench.backends.backend_info import BackendInfo
from hopbench.backends.registry import BUILT_IN, backend_class
from hopbench.schema.cell import Cell
from hopbench.supervisor.child_environment import packages_folder
from hopbench.timing.cell_setup import setup_of
from hopbench.timing.chosen_seeds import ChosenSeeds, path_of
from hopbench.timing.epoch_seeds import epoch_seeds
from hopbench.tuning.problem import Problem
from hopsampler.graph.graph import Graph
from hopsampler.graph.times import is_fractional

_DEFAULT_TEMPLATE = "any_backend.py.jinja"
# A type name that every framework accepts. Some join names with `__` or `:`, so a name may contain neither.
_SAFE_NAME = re.compile(r"[A-Za-z0-9]+(_[A-Za-z0-9]+)*")


def loader_code(problem: Problem, cell: Cell, backend: BackendInfo, versions: Mapping[str, str] | None = None) -> str:
    """A program that loads the graph, builds the backend's loader as the cell configures it, and runs one epoch.

    `versions` are those that the backend reported. Without them, the program suits the pinned release.
    """
    graph = problem.graph
    template = BUILT_IN[backend.name].template if backend.name in BUILT_IN else None
    time_level = _time_level(graph) if cell.spec.temporal else None
    if cell.spec.temporal and time_level is None and backend.name != "native":
        template = None  # the framework needs the times converted, which its adapter does
    in_our_interpreter = backend.python == sys.executable
    type_names = [*graph.node_types, *(relation for _, relation, _ in graph.edge_types)]
    feature_dtypes = {
        node_type: features.dtype
        for node_type in graph.node_types
        if (features := graph.features(node_type)) is not None
    }
    variables = {
        "cell": cell,
        "setup": setup_of(cell),
        "placement": cell.place,
        "name": backend.name,
        "versions": versions or {},
        # A framework's template may ask its adapter's class about a setting. A user's class is never imported here.
        "adapter": backend_class(backend.name) if template else None,
        "our_loader": backend.capabilities.our_loader,
        "packages_folder": None if in_our_interpreter else str(packages_folder()),
        "load_arguments": _load_arguments(problem, problem.loaded.graph, in_our_interpreter),
        "renames_types": not all(_SAFE_NAME.fullmatch(name) for name in type_names),
        "types_with_features": list(feature_dtypes),
        # NumPy lacks bfloat16 and float8, so arrays hold those as records.
        "has_torch_only_dtypes": any(dtype.names for dtype in feature_dtypes.values()),
        **_seed_variables(graph, cell),
        "time_level": time_level,
        "has_generated_times": problem.has_generated_times,
        "spec_options": _spec_options(cell),
        "fits_int32": max(graph.num_nodes, graph.num_edges) < 2**31,
    }
    return _jinja_environment().get_template(template or _DEFAULT_TEMPLATE).render(variables)


def _time_level(graph: Graph) -> str | None:
    """Whether only the edges or only the nodes have times, as integers. Otherwise None."""
    has_edge_times = any(graph.times(edge_type) is not None for edge_type in graph.edge_types)
    has_node_times = any(graph.node_times(node_type) is not None for node_type in graph.node_types)
    if is_fractional(graph) or has_edge_times == has_node_times:
        return None
    return "edge" if has_edge_times else "node"


def _seed_variables(graph: Graph, cell: Cell) -> dict[str, Any]:
    chosen = ChosenSeeds.load(cell.seeds_digest) if cell.seeds_digest else None
    link_type = None
    if cell.work.seeds == "links":
        link_type = graph.edge_types[epoch_seeds(graph, cell).seeds.relation or 0]
    return {
        "seeds_file": str(path_of(cell.seeds_digest)) if cell.seeds_digest else None,
        "has_seed_times": chosen is not None and chosen.times is not None,
        "link_type": link_type,
        "link_type_number": graph.edge_types.index(link_type) if link_type else None,
    }


def _spec_options(cell: Cell) -> str:
    """The workload's keyword arguments for a sampler, each after a comma."""
    spec = cell.spec
    options = f", temporal={_literal(spec.temporal)}" if spec.temporal else ""
    if spec.negatives:
        options += f", negatives=hb.Negatives({spec.negatives.amount}, {_literal(spec.negatives.mode)})"
    return options


def _jinja_environment() -> jinja2.Environment:
    loaders = [jinja2.PackageLoader("hopbench.tuning", "templates"), jinja2.PackageLoader("hopbench.backends", "")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["code"] = _literal
    return environment


def _literal(value: Any) -> str:
    """A Python literal, with double quotes where that is safe. A user's text must reach a program only through this."""
    text = ascii(list(value) if isinstance(value, tuple) else value)
    has_quotes_or_escapes = '"' in text or "\\" in text or "'" in str(value)
    return text if has_quotes_or_escapes else text.replace("'", '"')


def _load_arguments(problem: Problem, graph: Graph, in_our_interpreter: bool) -> str:
    """The arguments of `load_graph`. Another interpreter may lack what readers need, so it gets the stored graph."""
    if not in_our_interpreter and graph.is_stored:
        return _literal(graph.handle().path)
    if problem.loaded.shape:  # a built-in graph
        return _literal(problem.name)
    path = problem.name if problem.loaded.dataset else os.path.abspath(os.path.expanduser(problem.name))
    reading = problem.matrix.reading
    options = [f"{name}={_literal(getattr(reading, name))}" for name in reading.flags()]
    return ", ".join([_literal(path), *options])
