"""What to sample, independent of who samples it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hopbench.errors import InputError, flag, listing, one_of, quote, whole_number
from hopbench.graphs.schema import EdgeType, Schema

FRONTIERS = ("new", "all")
MAX_FANOUT = 2**31 - 1


@dataclass(frozen=True)
class Spec:
    """The sampling rules of docs/sampling.md, with their choices made.

    `fanouts` has one entry a hop, the seeds' first: one list for all edge types, or a dict of lists.
    """

    fanouts: Any
    replace: bool = False
    frontier: str = "new"
    weighted: bool = False
    features: bool = True

    def __post_init__(self) -> None:
        if isinstance(self.fanouts, Mapping):
            fanouts: Any = {name: _hops(hops) for name, hops in self.fanouts.items()}
            if len(lengths := sorted({len(hops) for hops in fanouts.values()})) != 1:
                raise InputError(f"fanouts need one length for all edge types, not {lengths}: pad with 0")
        else:
            fanouts = _hops(self.fanouts)
        object.__setattr__(self, "fanouts", fanouts)
        one_of("frontier", self.frontier, FRONTIERS)
        for name in ("replace", "weighted", "features"):
            object.__setattr__(self, name, flag(name, getattr(self, name)))

    @property
    def num_hops(self) -> int:
        return len(next(iter(self.fanouts.values())) if isinstance(self.fanouts, dict) else self.fanouts)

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


def require_spec(value: object) -> Spec:
    """`value` if it is a Spec, or an error that says where to get one."""
    if not isinstance(value, Spec):
        raise InputError(f"expected a Spec, such as sampler.spec, not {quote(value)}")
    return value


def _hops(fanouts: Any) -> tuple[int, ...]:
    hops = fanouts.tolist() if hasattr(fanouts, "tolist") else fanouts
    if not isinstance(hops, list | tuple | range) or not hops:
        raise InputError(f"fanouts must be a list with one number a hop, such as [15, 10], not {quote(fanouts)}")
    return tuple(whole_number("a fanout (-1 takes all)", fanout, -1, MAX_FANOUT) for fanout in hops)
