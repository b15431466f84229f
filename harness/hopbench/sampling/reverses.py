"""What a sampler needs to know of reverse edge types, with warnings where they could let something leak."""

import warnings
from contextlib import suppress

from hopbench.errors import HopbenchWarning, InputError, listing, quote
from hopbench.graphs.graph import Graph
from hopbench.graphs.schema import EdgeType, Schema
from hopbench.graphs.times import is_timed
from hopbench.sampling.spec import Spec


def _warn(message: str) -> None:
    warnings.warn(message, HopbenchWarning, stacklevel=3)


def reverse_type(schema: Schema, spec: Spec, kind: EdgeType) -> EdgeType | None:
    """`Spec.reverse_of`, with a warning if a type is taken for its own reverse where another could be."""
    back = spec.reverse_of(schema, kind)
    if back == kind and kind not in (spec.reverse_types or ()):
        same_ends = (other for other in schema.edge_types if other != kind and other[::2] == kind[::2])
        named = spec.reverse_types or ()
        if rivals := [other for other in same_ends if other not in named and spec.reverse_of(schema, other) == other]:
            _warn(
                f"{quote(kind)} is taken for its own reverse, and not {listing(rivals, 3)}: say which in reverse_types"
            )
    return back


def mirrors(graph: Graph, spec: Spec) -> dict[int, int]:
    """For each edge type, by number, the type whose edges are mirrored into it."""

    def forms(kind: EdgeType) -> dict[str, object]:
        return {name: (rows.dtype, rows.shape[1:]) for name, rows in graph.edge_attrs(kind).items()}

    found = {}
    for number, kind in enumerate(graph.edge_types):
        if (back := reverse_type(graph.schema, spec, kind)) is None:
            _warn(f"{quote(kind)} has no reverse type, so its edges stay one-way: add that type, even with no edges")
        elif spec.features and forms(kind) != forms(back):
            raise InputError(
                f"{quote(kind)} and {quote(back)} differ in their edge attributes, so an edge of one cannot be "
                "mirrored into the other: give them the same, or use features=False"
            )
        else:
            found[number] = graph.schema.edge_number(back)
    return found


def warn_of_untimed_reverses(graph: Graph, spec: Spec) -> None:
    for kind in graph.edge_types:
        with suppress(InputError):  # its reverse is not clear
            if (
                graph.times(kind) is not None
                and (back := spec.reverse_of(graph.schema, kind))
                and not is_timed(graph, back)
            ):
                _warn(f"{quote(back)} has no times, unlike its reverse, so it shows the future: give it the same ones")
