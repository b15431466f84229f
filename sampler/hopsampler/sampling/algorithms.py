"""The sampling algorithms, and the specs of those other than neighbor sampling."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass, fields
from itertools import pairwise
from numbers import Real
from typing import Any

from hopsampler.errors import InputError, flag, listing, quote, whole_number
from hopsampler.graph.schema import EdgeType, Schema
from hopsampler.sampling.spec import NEIGHBOR, Spec

LABOR, LABOR_EXACT, WALK = "labor", "labor-exact", "walk"
# The built-in algorithms, with the words that messages use for each. A backend may name others of its own.
ALGORITHMS = {
    NEIGHBOR: "neighbor sampling",
    LABOR: "LABOR with expected fanouts",
    LABOR_EXACT: "LABOR with exact fanouts",
    WALK: "random walks",
}
DEFAULT_WALK_LENGTH = 20
_MAX_WALK_LENGTH = 2**62


def describe_algorithm(name: str) -> str:
    return ALGORITHMS.get(name) or f"the algorithm {quote(name)}"


def spec_of(algorithm: str, fanouts: Any, **options: Any) -> Spec:
    """The spec of an algorithm by its name. Walks have no fanouts, and ignore them."""
    if algorithm == NEIGHBOR:
        return Spec(fanouts, **options)
    if algorithm in (LABOR, LABOR_EXACT):
        return LaborSpec(fanouts, exact=algorithm == LABOR_EXACT, **options)
    if algorithm == WALK:
        return WalkSpec(**options)
    return CustomSpec(fanouts, name=algorithm, **options)


def _refuse_options(spec: Spec, names: Sequence[str]) -> None:
    for field in fields(spec):
        if field.name in names and getattr(spec, field.name) != field.default:
            problem = f"does not take {field.name}={getattr(spec, field.name)!r}"
            raise InputError(f"sampling by {describe_algorithm(spec.algorithm)} {problem}: leave it out")


def _refuse_times(spec: Spec) -> None:
    if spec.temporal:
        algorithm = describe_algorithm(spec.algorithm)
        raise InputError(f"sampling by {algorithm} has no times: leave out seed_time, temporal, strict_time and window")


@dataclass(frozen=True)
class LaborSpec(Spec):
    """LABOR-0. A node gets as many edges as the fanout on average or, if `exact`, always."""

    exact: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("exact", flag("exact", self.exact))
        if self.subgraph == "tree":
            raise InputError("LABOR shares nodes between seeds, which a tree would undo: use NeighborSampler")
        _refuse_times(self)
        _refuse_options(self, ("replace", "weighted", "disjoint"))

    @property
    def algorithm(self) -> str:
        return LABOR_EXACT if self.exact else LABOR


@dataclass(frozen=True)
class WalkSpec(Spec):
    """Random walks along out-edges. Of the fields of `Spec`, only `weighted` applies."""

    fanouts: Any = ()
    length: Any = None  # the number of steps. By default 20, or one pass over the metapath
    p: float = 1
    q: float = 1
    metapath: Any = None  # the edge type of each step. A longer walk repeats it

    def __post_init__(self) -> None:
        super().__post_init__()
        _refuse_times(self)
        _refuse_options(self, ("replace", "disjoint", "subgraph", "negatives", "exclude", "reverse_types", "id_dtype"))
        self._set("p", _read_bias("p", self.p))
        self._set("q", _read_bias("q", self.q))
        if self.metapath is not None:
            self._set("metapath", _read_metapath(self.metapath))
        length = len(self.metapath) if self.metapath else DEFAULT_WALK_LENGTH
        self._set("length", whole_number("length", length if self.length is None else self.length, 0, _MAX_WALK_LENGTH))
        if self.metapath:
            self._check_metapath()

    def _normalize_fanouts(self) -> None:
        if not isinstance(self.fanouts, Sized) or len(self.fanouts):
            raise InputError("a walk has no fanouts: pass length= by name")

    def _check_metapath(self) -> None:
        if self.is_biased:
            raise InputError("p and q need nodes of one type, so they do not go with a metapath: leave them at 1")
        for step, (before, after) in enumerate(pairwise(self.metapath), 1):
            if before[2] != after[0]:
                raise InputError(
                    f"the metapath does not join up: step {step} ends at {quote(before[2])}, and the next starts from "
                    f"{quote(after[0])}. Add an edge type between them, or reverse one"
                )
        first_type, last_type = self.metapath[0][0], self.metapath[-1][2]
        if self.length > len(self.metapath) and last_type != first_type:
            raise InputError(
                f"a walk of {self.length:,} steps would repeat the metapath, which does not join up: it ends at "
                f"{quote(last_type)}, and starts from {quote(first_type)}. Close it, or leave length out"
            )

    @property
    def algorithm(self) -> str:
        return WALK

    @property
    def seed_type(self) -> str | None:
        return self.metapath[0][0] if self.metapath else None

    @property
    def is_biased(self) -> bool:
        """Whether a step depends on the node before, as in node2vec."""
        return (self.p, self.q) != (1, 1)

    @property
    def by_hop(self) -> bool:
        return False

    @property
    def needs(self) -> set[str]:
        uses = {"weighted-walks": self.weighted, "node2vec": self.is_biased, "metapaths": self.metapath}
        return {ability for ability, is_used in uses.items() if is_used}

    def edge_types(self, schema: Schema) -> tuple[EdgeType, ...]:
        """The edge type of each step, until they repeat. Raises unless the graph has them."""
        if not schema.typed:
            if self.metapath:
                raise InputError("a metapath needs a heterogeneous graph: leave it out")
            return schema.edge_types
        if not self.metapath:
            raise InputError(
                "walks on a heterogeneous graph need a metapath, a list of edge types: the graph has "
                f"{listing(schema.edge_types) or 'none'}"
            )
        return tuple(schema.edge_types[schema.edge_number(edge_type)] for edge_type in self.metapath)

    def check_types(self, schema: Schema) -> None:
        self.edge_types(schema)


@dataclass(frozen=True)
class CustomSpec(Spec):
    """An algorithm that a backend has named itself. Its batches have the form of neighbor sampling's."""

    name: str = ""

    @property
    def algorithm(self) -> str:
        return self.name


def _read_bias(name: str, value: Any) -> float:
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    if isinstance(number, bool) or not isinstance(number, Real) or not 0 < number <= 1e300:  # type: ignore[operator]
        raise InputError(f"{name} must be a finite number above 0, not {quote(value)}: use 1 for no bias")
    return float(number)


def _read_metapath(value: Any) -> tuple[EdgeType, ...]:
    def is_edge_type(item: object) -> bool:
        return isinstance(item, list | tuple) and len(item) == 3 and all(isinstance(name, str) for name in item)

    if not (isinstance(value, list | tuple) and value and all(map(is_edge_type, value))):
        raise InputError(
            f"metapath must be a list of edge types, each (source, relation, destination), not {quote(value)}"
        )
    return tuple(map(tuple, value))
