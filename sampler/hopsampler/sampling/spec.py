"""`Spec`, the sampling options. It says what to sample, and is the same for every backend."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

from hopsampler.errors import InputError, flag, listing, one_of, quote, whole_number
from hopsampler.graph.schema import EdgeType, Schema

FRONTIERS = ("new", "all")
SUBGRAPHS = ("directional", "induced", "bidirectional", "tree")
# The value of `subgraph` for batches of small graphs, where each seed is a whole graph of a collection.
WHOLE = "whole"
MAX_FANOUT = 2**31 - 1
NEIGHBOR = "neighbor"  # the algorithm of a plain `Spec`. `algorithms` has the others

# What a backend may support beyond uniform sampling from seed nodes, with the words that messages use for each.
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
    "no-edge-ids": "batches without edge ids",
    "int32": "int32 ids in its batches",
    "weighted-walks": "weighted walks",
    "node2vec": "node2vec walks",
    "metapaths": "metapath walks",
}
# The abilities that need the whole graph in one process, and so do not work on a partitioned graph.
NEEDS_WHOLE_GRAPH = ("induced", "strict-triplet", "strict-binary", "whole")

# What `Spec.options` leaves out. Loader states store the first three separately, and the others change no draw.
_NOT_OPTIONS = ("fanouts", "replace", "frontier", "features", "edge_ids", "id_dtype")


@dataclass(frozen=True)
class Negatives:
    """Negative sampling: `amount` random pairs per seed link.

    Mode "triplet" keeps the link's source and draws a destination. Mode "binary" draws both endpoints.
    With `strict`, a negative is never an edge, a self-loop or a seed link of its batch. It also differs from the
    other negatives of its link or, in binary mode, of its batch.
    """

    amount: float = 1
    mode: str = "triplet"
    strict: bool = False

    def __post_init__(self) -> None:
        one_of("mode of negatives", self.mode, ("triplet", "binary"))
        object.__setattr__(self, "strict", flag("strict", self.strict))
        amount = self.amount
        if hasattr(amount, "item") and not getattr(amount, "ndim", 0):  # a NumPy or torch scalar
            amount = amount.item()
        is_ratio = self.mode == "binary" and isinstance(amount, float) and 0 < amount <= MAX_FANOUT
        if not is_ratio:
            amount = whole_number(f"the amount of {self.mode} negatives", amount, 1, MAX_FANOUT)
        object.__setattr__(self, "amount", amount)

    def count(self, links: int) -> int:
        """The number of negatives in a batch of `links` seed links."""
        return math.ceil(links * self.amount)


@dataclass(frozen=True)
class Spec:
    """The options of a sampler, validated and normalized. docs/reference/sampler.md describes each one.

    `fanouts` has one entry per hop, starting at the seeds. It is one list for all edge types, or a dict of lists.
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
    edge_ids: bool = True  # whether a batch has `edge`
    id_dtype: Any = "int64"  # or "int32": the dtype of `node`, `row`, `col` and `edge`

    def __post_init__(self) -> None:
        self._normalize_fanouts()
        one_of("frontier", self.frontier, FRONTIERS)
        for name in ("replace", "weighted", "features", "strict_time", "disjoint", "edge_ids"):
            self._set(name, flag(name, getattr(self, name)))
        self._set("id_dtype", _read_id_dtype(self.id_dtype))
        self._normalize_time_options()
        if self.temporal or self.subgraph == "tree":
            self._set("disjoint", True)
        self._normalize_link_options()
        if self.subgraph == "bidirectional" and not self.edge_ids:
            raise InputError("a bidirectional batch tells its mirrored edges by their ids: leave edge_ids=False out")

    def _set(self, name: str, value: object) -> None:
        """Set a field of this frozen dataclass, during construction."""
        object.__setattr__(self, name, value)

    def _normalize_fanouts(self) -> None:
        if self.subgraph == WHOLE:
            self._set("fanouts", ())
        else:
            one_of("subgraph", self.subgraph, SUBGRAPHS)
            self._set("fanouts", _read_fanouts(self.fanouts))

    def _normalize_time_options(self) -> None:
        if self.window is not None:
            self._set("window", _read_window(self.window))
        if self.temporal is None or isinstance(self.temporal, bool):
            is_temporal = self.temporal or self.strict_time or self.window is not None
            self._set("temporal", "uniform" if is_temporal else None)
        else:
            one_of("temporal", self.temporal, ("uniform", "last"))
        if self.temporal == "last" and self.weighted:
            raise InputError("the most recent edges are not drawn by weight: use temporal='uniform' or weighted=False")

    def _normalize_link_options(self) -> None:
        if self.negatives is not None and not isinstance(self.negatives, Negatives):
            self._set("negatives", Negatives(self.negatives))
        if self.exclude is not None:
            one_of("exclude", self.exclude, ("self", "reverse"))
        if self.exclude == "self" and self.subgraph == "bidirectional":
            raise InputError(
                "a bidirectional batch would add an excluded link back by mirroring its reverse edge: "
                "use exclude='reverse'"
            )
        if self.reverse_types is not None:
            self._set("reverse_types", _read_reverse_types(self.reverse_types))

    @property
    def algorithm(self) -> str:
        """The name of the sampling algorithm. Every other algorithm than neighbor sampling has a subclass."""
        return NEIGHBOR

    @property
    def seed_type(self) -> str | None:
        """The node type of all seeds, if the options decide it."""
        return None

    @property
    def num_hops(self) -> int:
        if isinstance(self.fanouts, dict):
            return len(next(iter(self.fanouts.values())))
        return len(self.fanouts)

    @property
    def by_hop(self) -> bool:
        """Whether a batch has exactly the sampled edges, ordered by hop."""
        return self.subgraph in ("directional", "tree")

    def timed(self, has_times: bool = True) -> "Spec":
        """The spec that applies if the seeds come with times, which make any sampler temporal."""
        return replace(self, temporal="uniform") if has_times and not self.temporal else self

    @property
    def needs(self) -> set[str]:
        """The `ABILITIES` that a backend needs to sample by this spec."""
        abilities = set()
        if self.weighted:
            abilities.add("weighted")
        if self.temporal:
            abilities.add("strict-time" if self.strict_time else "temporal")
        if self.temporal == "last":
            abilities.add("most-recent")
        if self.window is not None:
            abilities.add("window")
        if self.disjoint and self.subgraph != "tree":
            abilities.add("disjoint")
        if self.subgraph != "directional":
            abilities.add(self.subgraph)
        if self.negatives:
            mode = self.negatives.mode
            abilities |= {"links", f"strict-{mode}" if self.negatives.strict else mode}
        if self.exclude:
            abilities |= {"links", "exclude"}
        if not self.edge_ids:
            abilities.add("no-edge-ids")
        if self.id_dtype == "int32":
            abilities.add("int32")
        return abilities

    def options(self) -> dict[str, str]:
        """The algorithm and the fields that are not at their defaults, as text, other than those in `_NOT_OPTIONS`.

        Saved loader states contain this, so the output for existing options must never change.
        """
        changed = {
            field.name: repr(getattr(self, field.name))
            for field in fields(self)
            if field.name not in _NOT_OPTIONS and getattr(self, field.name) != field.default
        }
        return changed if self.algorithm == NEIGHBOR else {"algorithm": repr(self.algorithm)} | changed

    def fanouts_by_type(self, schema: Schema) -> dict[EdgeType, tuple[int, ...]]:
        """The fanouts of each edge type of a graph, in the graph's order."""
        if not isinstance(self.fanouts, dict):
            return dict.fromkeys(schema.edge_types, self.fanouts)
        if not schema.typed:
            raise InputError("fanouts by edge type need a heterogeneous graph: give one list, such as [15, 10]")
        for edge_type in self.fanouts:
            schema.edge_number(edge_type)  # raises for an unknown type
        missing = [edge_type for edge_type in schema.edge_types if edge_type not in self.fanouts]
        if missing:
            raise InputError(f"no fanouts for {listing(missing)}: give zeros to leave an edge type out")
        return {edge_type: self.fanouts[edge_type] for edge_type in schema.edge_types}

    def check_types(self, schema: Schema) -> None:
        """Raise unless `reverse_types` names edge types of this graph, and pairs types of opposite directions."""
        for forward, reverse in (self.reverse_types or {}).items():
            schema.edge_number(forward)  # raises for an unknown type
            if reverse:
                schema.edge_number(reverse)
            source_type, _, destination_type = forward
            if reverse is not None and reverse[::2] != (destination_type, source_type):
                raise InputError(
                    f"{quote(reverse)} does not run the other way from {quote(forward)}: correct reverse_types"
                )

    def reverse_of(self, schema: Schema, kind: EdgeType) -> EdgeType | None:
        """The edge type that holds the reversed edges of `kind`: from `reverse_types`, or else inferred."""
        self.check_types(schema)
        return schema.reverse_of(kind, self.reverse_types)


def require_spec(value: object) -> Spec:
    """Return `value` if it is a Spec, or raise an error that says where to get one."""
    if not isinstance(value, Spec):
        raise InputError(f"expected a Spec, such as sampler.spec, not {quote(value)}")
    return value


def _read_fanouts(fanouts: Any) -> Any:
    if not isinstance(fanouts, Mapping):
        return _read_fanout_list(fanouts)
    by_type = {edge_type: _read_fanout_list(per_hop) for edge_type, per_hop in fanouts.items()}
    lengths = sorted({len(per_hop) for per_hop in by_type.values()})
    if len(lengths) != 1:
        raise InputError(f"fanouts need one length for all edge types, not {lengths}: pad with 0")
    return by_type


def _read_fanout_list(fanouts: Any) -> tuple[int, ...]:
    per_hop = fanouts.tolist() if hasattr(fanouts, "tolist") else fanouts
    if not isinstance(per_hop, list | tuple | range) or not per_hop:
        raise InputError(f"fanouts must be a list with one number per hop, such as [15, 10], not {quote(fanouts)}")
    return tuple(whole_number("a fanout (-1 takes all)", fanout, -1, MAX_FANOUT) for fanout in per_hop)


def _read_id_dtype(value: Any) -> str:
    """The name of torch's dtype or NumPy's, or the name itself."""
    name = str(getattr(value, "__name__", value)).removeprefix("torch.")
    return one_of("id_dtype", name, ("int64", "int32"))


def _read_window(value: Any) -> Any:
    """A Python number, from one or from a NumPy or torch scalar. Arrays and timedeltas are rejected."""
    if getattr(value, "ndim", None) == 0 and "timedelta" not in str(getattr(value, "dtype", "")):
        window = value.item()
    elif hasattr(value, "dtype"):
        window = None
    else:
        window = value
    if isinstance(window, bool) or not isinstance(window, Real) or not 0 <= window < 2**1000:  # type: ignore[operator]
        raise InputError(f"window must be a number of 0 or more, in the unit of the times, not {quote(value)}")
    return window


def _read_reverse_types(value: Any) -> dict[EdgeType, EdgeType | None]:
    is_valid = isinstance(value, Mapping) and all(
        isinstance(forward, tuple) and isinstance(reverse, tuple | None) for forward, reverse in value.items()
    )
    if not is_valid:
        raise InputError(f"reverse_types must be a dict from edge types to edge types, not {quote(value)}")
    return dict(value)
