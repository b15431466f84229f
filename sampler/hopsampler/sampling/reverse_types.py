"""Resolves reverse edge types for a sampler, and warns where a wrong guess or missing times could leak labels."""

import warnings
from contextlib import suppress

from hopsampler.errors import HopbenchWarning, InputError, listing, quote
from hopsampler.graph.graph import Graph
from hopsampler.graph.schema import EdgeType, Schema
from hopsampler.graph.times import is_timed
from hopsampler.sampling.spec import Spec


def _warn(message: str) -> None:
    warnings.warn(message, HopbenchWarning, stacklevel=3)


def reverse_type(schema: Schema, spec: Spec, edge_type: EdgeType) -> EdgeType | None:
    """`Spec.reverse_of`, with a warning if a type is assumed to be its own reverse when another type could be."""
    reverse = spec.reverse_of(schema, edge_type)
    declared = spec.reverse_types or ()
    if reverse == edge_type and edge_type not in declared:
        same_node_types = [other for other in schema.edge_types if other != edge_type and other[::2] == edge_type[::2]]
        candidates = [
            other for other in same_node_types if other not in declared and spec.reverse_of(schema, other) == other
        ]
        if candidates:
            _warn(
                f"{quote(edge_type)} is assumed to be its own reverse, and not {listing(candidates, 3)}: "
                "set reverse_types to say which"
            )
    return reverse


def reverse_type_numbers(graph: Graph, spec: Spec) -> dict[int, int]:
    """For bidirectional batches: map each edge type's number to that of the type whose edges are mirrored into it."""

    def attribute_layout(edge_type: EdgeType) -> dict[str, object]:
        return {name: (rows.dtype, rows.shape[1:]) for name, rows in graph.edge_attrs(edge_type).items()}

    reverse_numbers = {}
    for number, edge_type in enumerate(graph.edge_types):
        reverse = reverse_type(graph.schema, spec, edge_type)
        if reverse is None:
            _warn(
                f"{quote(edge_type)} has no reverse type, so its edges stay one-way: add that type, even with no edges"
            )
        elif spec.features and attribute_layout(edge_type) != attribute_layout(reverse):
            raise InputError(
                f"{quote(edge_type)} and {quote(reverse)} differ in their edge attributes, so an edge of one cannot "
                "be mirrored into the other: give them the same attributes, or use features=False"
            )
        else:
            reverse_numbers[number] = graph.schema.edge_number(reverse)
    return reverse_numbers


def warn_of_untimed_reverses(graph: Graph, spec: Spec) -> None:
    """Warn if an edge type has times and its reverse has none, which lets a seed see future edges."""
    for edge_type in graph.edge_types:
        with suppress(InputError):  # its reverse is ambiguous
            if graph.times(edge_type) is None:
                continue
            reverse = spec.reverse_of(graph.schema, edge_type)
            if reverse and not is_timed(graph, reverse):
                _warn(
                    f"{quote(reverse)} has no times, unlike its reverse, so it leaks future edges: "
                    "give it the same times"
                )
