"""What to sample, independent of who samples it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

from hopbench.errors import InputError, flag, listing, one_of, quote, whole_number
from hopbench.graphs.schema import EdgeType, Schema

FRONTIERS = ("new", "all")
SUBGRAPHS = ("directional", "induced", "bidirectional", "tree")
# The `subgraph` of batches whose seeds are members of a collection, each taken whole.
WHOLE = "whole"
MAX_FANOUT = 2**31 - 1

# What a backend may have beyond uniform sampling from nodes, and how a message names each.
ABILITIES = {
    "weighted": "weighted sampling",
    "temporal": "temporal sampling that keeps ties",
    "strict-time": "temporal sampling that drops ties",
    "most-recent": "sampling of the most recent edges",
    "window": "time windows",
    "disjoint": "disjoint batches",
    "tree": "tree batches",
    "induced": "induced subgraphs",
    "bidirectional": "bidirectional subgraphs",
    "links": "link seeds",
    "triplet": "triplet negatives",
    "binary": "binary negatives",
    "strict-triplet": "strict triplet negatives",
    "strict-binary": "strict binary negatives",
    "exclude": "exclusion of seed links",
    "whole": "batches of small graphs",
    "attributes": "named attributes",
}
# These need all of a graph at hand.
NOT_ACROSS_PARTS = ("induced", "strict-triplet", "strict-binary", "whole")


@dataclass(frozen=True)
class Negatives:
    """`amount` pairs for each seed link. "triplet" keeps the link's source, and "binary" draws both ends.

    A strict pair is no edge, no self-loop and no seed link of its batch, and it differs from the others of
    its link, or in binary mode of its batch.
    """

    amount: float = 1
    mode: str = "triplet"
    strict: bool = False

    def __post_init__(self) -> None:
        one_of("mode of negatives", self.mode, ("triplet", "binary"))
        object.__setattr__(self, "strict", flag("strict", self.strict))
        amount = (
            self.amount.item() if hasattr(self.amount, "item") and not getattr(self.amount, "ndim", 0) else self.amount
        )
        if self.mode == "triplet" or not (isinstance(amount, float) and 0 < amount <= MAX_FANOUT):
            amount = whole_number(f"the amount of {self.mode} negatives", amount, 1, MAX_FANOUT)
        object.__setattr__(self, "amount", amount)

    def count(self, links: int) -> int:
        return math.ceil(links * self.amount)


@dataclass(frozen=True)
class Spec:
    """The sampling rules of docs/sampling.md, with their choices made.

    `fanouts` has one entry a hop, the seeds' first: one list for all edge types, or a dict of lists.
    """

    fanouts: Any
    replace: bool = False
    frontier: str = "new"
    weighted: bool = False
    features: bool = True  # whether features and named attributes are gathered
    temporal: Any = None  # None, "uniform" or "last"
    strict_time: bool = False
    window: float | None = None
    disjoint: bool = False
    subgraph: str = "directional"
    negatives: Any = None  # a `Negatives`, or None
    exclude: str | None = None  # None, "self" or "reverse"
    reverse_types: Mapping[EdgeType, EdgeType | None] | None = None

    def __post_init__(self) -> None:
        def settle(name: str, value: object) -> None:
            object.__setattr__(self, name, value)

        if self.subgraph != WHOLE:
            one_of("subgraph", self.subgraph, SUBGRAPHS)
        settle("fanouts", () if self.subgraph == WHOLE else _fanouts(self.fanouts))
        one_of("frontier", self.frontier, FRONTIERS)
        for name in ("replace", "weighted", "features", "strict_time", "disjoint"):
            settle(name, flag(name, getattr(self, name)))
        if self.window is not None:
            settle("window", _window(self.window))
        if self.temporal is None or isinstance(self.temporal, bool):
            settle("temporal", "uniform" if self.temporal or self.strict_time or self.window is not None else None)
        elif one_of("temporal", self.temporal, ("uniform", "last")) == "last" and self.weighted:
            raise InputError("the most recent edges are not drawn by weight: use temporal='uniform' or weighted=False")
        settle("disjoint", self.disjoint or bool(self.temporal) or self.subgraph == "tree")
        if self.negatives is not None and not isinstance(self.negatives, Negatives):
            settle("negatives", Negatives(self.negatives))
        if self.exclude is not None:
            one_of("exclude", self.exclude, ("self", "reverse"))
        if self.exclude == "self" and self.subgraph == "bidirectional":
            raise InputError("a seed link would come back as its reverse's mirror image: use exclude='reverse'")
        if self.reverse_types is not None:
            pairs = self.reverse_types.items() if isinstance(self.reverse_types, Mapping) else [(None, None)]
            if not all(isinstance(forth, tuple) and isinstance(back, tuple | None) for forth, back in pairs):
                raise InputError(
                    f"reverse_types must be a dict from edge types to edge types, not {quote(self.reverse_types)}"
                )
            settle("reverse_types", dict(self.reverse_types))

    @property
    def num_hops(self) -> int:
        return len(next(iter(self.fanouts.values())) if isinstance(self.fanouts, dict) else self.fanouts)

    @property
    def by_hop(self) -> bool:
        """Whether a batch's edges are those that were drawn, hop by hop."""
        return self.subgraph in ("directional", "tree")

    def timed(self, has_times: bool = True) -> "Spec":
        """The spec that holds when seeds come with times: those make any sampler a temporal one."""
        return replace(self, temporal="uniform") if has_times and not self.temporal else self

    @property
    def needs(self) -> set[str]:
        """The `ABILITIES` that sampling by this spec takes."""
        negatives = self.negatives
        wanted = {
            "weighted": self.weighted,
            "strict-time" if self.strict_time else "temporal": self.temporal,
            "most-recent": self.temporal == "last",
            "window": self.window is not None,
            "disjoint": self.disjoint and self.subgraph != "tree",
            self.subgraph: self.subgraph != "directional",
            "links": negatives or self.exclude,
            "strict-" * negatives.strict + negatives.mode if negatives else "": negatives,
            "exclude": self.exclude,
        }
        return {name for name, needed in wanted.items() if needed}

    def options(self) -> dict[str, str]:
        """The fields from `weighted` on that decide a batch and are not at their defaults, as text."""
        own = (field for field in fields(self)[3:] if field.name != "features")
        return {
            field.name: repr(getattr(self, field.name)) for field in own if getattr(self, field.name) != field.default
        }

    def fanouts_by_type(self, schema: Schema) -> dict[EdgeType, tuple[int, ...]]:
        """The fanouts of each of a graph's edge types, in the graph's order."""
        if not isinstance(self.fanouts, dict):
            return dict.fromkeys(schema.edge_types, self.fanouts)
        if not schema.typed:
            raise InputError("fanouts by edge type need a typed graph: give one list, such as [15, 10]")
        for name in self.fanouts:
            schema.edge_number(name)
        if missing := [name for name in schema.edge_types if name not in self.fanouts]:
            raise InputError(f"no fanouts for {listing(missing)}: give zeros to leave an edge type out")
        return {name: self.fanouts[name] for name in schema.edge_types}

    def check_types(self, schema: Schema) -> None:
        """Raise unless `reverse_types` fits a graph."""
        for forth, back in (self.reverse_types or {}).items():
            for name in (forth, back or forth):
                schema.edge_number(name)
            if back is not None and back[::2] != forth[::-2]:
                raise InputError(f"{quote(back)} does not run the other way from {quote(forth)}: mend reverse_types")

    def reverse_of(self, schema: Schema, kind: EdgeType) -> EdgeType | None:
        """The type that holds the reverses of a type's edges, as `Schema.reverse_of` finds it."""
        self.check_types(schema)
        return schema.reverse_of(kind, self.reverse_types)


def require_spec(value: object) -> Spec:
    """`value` if it is a Spec, or an error that says where to get one."""
    if not isinstance(value, Spec):
        raise InputError(f"expected a Spec, such as sampler.spec, not {quote(value)}")
    return value


def _fanouts(given: Any) -> Any:
    if not isinstance(given, Mapping):
        return _hops(given)
    fanouts = {name: _hops(hops) for name, hops in given.items()}
    if len(lengths := sorted({len(hops) for hops in fanouts.values()})) != 1:
        raise InputError(f"fanouts need one length for all edge types, not {lengths}: pad with 0")
    return fanouts


def _hops(fanouts: Any) -> tuple[int, ...]:
    hops = fanouts.tolist() if hasattr(fanouts, "tolist") else fanouts
    if not isinstance(hops, list | tuple | range) or not hops:
        raise InputError(f"fanouts must be a list with one number a hop, such as [15, 10], not {quote(fanouts)}")
    return tuple(whole_number("a fanout (-1 takes all)", fanout, -1, MAX_FANOUT) for fanout in hops)


def _window(given: Any) -> Any:
    is_number = getattr(given, "ndim", None) == 0 and "timedelta" not in str(getattr(given, "dtype", ""))
    window = given.item() if is_number else None if hasattr(given, "dtype") else given
    if isinstance(window, bool) or not isinstance(window, Real) or not 0 <= window < 2**1000:  # type: ignore[operator]
        raise InputError(f"window must be a number of 0 or more, in the unit of the times, not {quote(given)}")
    return window
