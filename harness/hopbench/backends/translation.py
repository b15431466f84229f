"""Our graphs and seeds in a framework's terms, and its names back in ours."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hopbench.backends.base import Setup
from hopbench.errors import InputError
from hopbench.graphs.arrays import Array, as_tensor, as_values
from hopbench.graphs.graph import Graph
from hopbench.graphs.schema import EdgeType
from hopbench.graphs.times import edge_time_keys, float_times, is_fractional, is_timed, visible_spans
from hopbench.sampling.batch import Batch
from hopbench.sampling.seeds import Links
from hopbench.sampling.spec import Spec

_OF_NODES = ("node", "x", "num_sampled_nodes", "batch", "ptr", "node_attrs")
_OF_EDGES = ("row", "col", "edge", "num_sampled_edges", "mirrored", "edge_attrs")


@dataclass(frozen=True)
class Given:
    """Seeds as tensors, by the framework's type names. Times are whole numbers."""

    ids: dict[Any, Any]  # nodes by node type, or two rows of ends under one edge type
    time: Any = None  # by type likewise
    label: Any = None
    untyped: bool = False  # whether links on a typed graph came without their type, and go to the framework so

    @property
    def link_type(self) -> EdgeType | None:
        return next((kind for kind in self.ids if isinstance(kind, tuple)), None)


class Translation:
    """The framework sees types and attributes named by their numbers, as it may not take a user's names.

    PyG joins names with `__`, and GraphBolt with `:`. Features are the attribute `x`.
    """

    def __init__(self, graph: Graph, spec: Spec, setup: Setup) -> None:
        self.graph, self.spec, self.setup = graph, spec, setup
        narrow = setup.tuned and self.gains_from_int32() and max(graph.num_nodes, graph.num_edges) < 2**31
        self.id_dtype = np.int32 if narrow else np.int64
        self.node_names = {name: f"n{number:06}" for number, name in enumerate(graph.node_types)}
        self.edge_names = {
            kind: (self.node_names[kind[0]], f"r{number:06}", self.node_names[kind[2]])
            for number, kind in enumerate(graph.edge_types)
        }
        self.fanouts = {self.edge_names[kind]: list(hops) for kind, hops in spec.fanouts_by_type(graph.schema).items()}
        self.link_type: EdgeType | None = None  # ours, once seeds that are links have been given
        of_nodes = {name for own in graph.node_types for name in graph.node_attrs(own)}
        of_edges = {name for own in graph.edge_types for name in graph.edge_attrs(own)}
        self._aliases = {f"node_{number}": name for number, name in enumerate(sorted(of_nodes))}
        self._aliases |= {f"edge_{number}": name for number, name in enumerate(sorted(of_edges))}

    def gains_from_int32(self) -> bool:
        return False

    def given(self, seeds: Any, seed_time: Any) -> Given:
        """Seeds as `sample` takes them, in the framework's terms. Nothing is checked."""
        if isinstance(seeds, Links):
            self.link_type = seeds.edge_type or self.graph.edge_types[0]
            ids = {self.edge_names[self.link_type]: self.ids([seeds.src, seeds.dst])}
            label = None if seeds.label is None else as_tensor(as_values(seeds.label, "label").copy())
            times = None if seed_time is None else dict.fromkeys(ids, self._time_keys(seed_time))
            return Given(ids, times, label, self.graph.typed and seeds.edge_type is None)
        by_type = (seeds if isinstance(seeds, Mapping) else {self.graph.node_types[0]: seeds}) or {
            self.graph.node_types[0]: []
        }
        own_times = seed_time if isinstance(seed_time, Mapping) else dict.fromkeys(by_type, seed_time)
        return Given(
            {self.node_names[name]: self.ids(own) for name, own in by_type.items()},
            None
            if seed_time is None
            else {self.node_names[name]: self._time_keys(own_times[name]) for name in by_type},
        )

    def ids(self, values: Any) -> Any:
        """A tensor of the framework's own, on the GPU if `values` are."""
        if getattr(values, "is_cuda", False):
            return self.ids(values.cpu()).to(values.device)
        return as_tensor(np.array(values.numpy() if hasattr(values, "numpy") else values, self.id_dtype))

    def _time_keys(self, given: Any) -> Any:
        """The frameworks take only whole times, so fractional ones are given as keys of the same order."""
        times = np.asarray(given)
        if times.dtype.kind == "f" and times.size and not is_fractional(self.graph):
            raise InputError("the frameworks need whole seed times on a graph with whole times: round them")
        return as_tensor(visible_spans(times, is_fractional(self.graph), False, None)[:, 1].copy())

    def seed_time(self, keys: Mapping[Any, Any]) -> Any:
        """A batch's `seed_time`, from the framework's times by its type names."""
        names = {theirs: name for name, theirs in self.node_names.items()}
        times = {
            names.get(kind): as_tensor(float_times(own.numpy())) if is_fractional(self.graph) else own
            for kind, own in keys.items()
        }
        return times if self.graph.typed and self.link_type is None else times.popitem()[1]

    def edge_tensors(self) -> dict[EdgeType, tuple[Any, Any]]:
        """Each type's `(src, dst)`, in memory of the framework's own."""
        ends = {name: self.graph.edges(kind) for kind, name in self.edge_names.items()}
        return {name: (self.ids(src), self.ids(dst)) for name, (src, dst) in ends.items()}

    def node_counts(self) -> dict[str, int]:
        return {self.node_names[name]: count for name, count in self.graph.schema.num_nodes.items()}

    def weight_tensors(self) -> dict[EdgeType, Any]:
        """If the spec is weighted. The frameworks want weights on every type, and of one dtype."""
        own = {kind: self.graph.weights(kind) for kind in self.edge_names if self.spec.weighted}
        dtype = np.result_type(np.float32, *(weights for weights in own.values() if weights is not None))
        return {
            self.edge_names[kind]: as_tensor(
                np.ones(self.graph.schema.num_edges[kind], dtype) if weights is None else weights.astype(dtype)
            )
            for kind, weights in own.items()
        }

    def time_tensors(self) -> dict[EdgeType, Any]:
        """If the spec is temporal: the time of each edge of the types that have any."""
        if not self.spec.temporal:
            return {}
        by_type = np.split(edge_time_keys(self.graph), self.graph.schema.edge_starts[1:-1])
        timed = zip(self.graph.edge_types, by_type, strict=True)
        return {self.edge_names[kind]: as_tensor(keys) for kind, keys in timed if is_timed(self.graph, kind)}

    def node_arrays(self, name: str | None) -> dict[str, Array]:
        """What is gathered for one of our node types, by the framework's names."""
        own = {"x": self.graph.features(name)} | self._aliased("node", self.graph.node_attrs(name))
        return {alias: rows for alias, rows in own.items() if rows is not None and self.spec.features}

    def edge_arrays(self, kind: EdgeType | None) -> dict[str, Array]:
        return self._aliased("edge", self.graph.edge_attrs(kind)) if self.spec.features else {}

    def _aliased(self, owner: str, named: Mapping[str, Array]) -> dict[str, Array]:
        return {
            alias: named[name] for alias, name in self._aliases.items() if alias.startswith(owner) and name in named
        }

    def node_rows(self) -> dict[str, dict[str, Any]]:
        """`node_arrays` of every type, in memory of the framework's own, as a user's would be."""
        return {theirs: _take(self.node_arrays(name), None) for name, theirs in self.node_names.items()}

    def edge_rows(self) -> dict[EdgeType, dict[str, Any]]:
        return {theirs: _take(self.edge_arrays(kind), None) for kind, theirs in self.edge_names.items()}

    def gathered(self, store: Any) -> dict[str, Any]:
        """The features and attributes among a framework's data for one type."""
        import torch

        return {name: store[name] for name in ("x", *self._aliases) if name in store and torch.is_tensor(store[name])}

    def edges_between(self, kind: EdgeType, src: Array, dst: Array) -> tuple[Array, Array, Array]:
        """A type's edge ids in order of their ends, and where among those each pair's run starts, and its length."""
        (heads, tails), width = self.graph.edges(kind), self.graph.schema.num_nodes[kind[2]]
        codes, wanted = heads.astype(np.int64) * width + tails, src.astype(np.int64) * width + dst
        order = np.argsort(codes, kind="stable")
        starts, ends = np.searchsorted(codes[order], wanted), np.searchsorted(codes[order], wanted, "right")
        return order, starts, ends - starts

    def named(self, batch: Batch) -> Batch:
        """A batch of dicts by the framework's names, under the graph's own names or, if it has no types, bare."""
        batch.x = {name: own.pop("x") for name, own in (batch.node_attrs or {}).items() if "x" in own}
        for field in ("node_attrs", "edge_attrs"):
            stores = getattr(batch, field) or {}
            renamed = {
                kind: {self._aliases[alias]: rows for alias, rows in own.items()} for kind, own in stores.items()
            }
            setattr(batch, field, renamed if any(renamed.values()) else None)
        for field in (*_OF_NODES, *_OF_EDGES):
            names: Mapping[Any, Any] = self.node_names if field in _OF_NODES else self.edge_names
            if (values := getattr(batch, field)) is not None:
                own = {name: values[theirs] for name, theirs in names.items() if theirs in values}
                setattr(batch, field, own if self.graph.typed else next(iter(own.values()), None))
        batch.x, batch.frontier = None if isinstance(batch.x, dict) and not batch.x else batch.x, self.spec.frontier
        return batch

    def gather_into(self, batch: Batch) -> None:
        """Give a batch under our names the attributes that a framework's bare sampler leaves out."""
        node, edge = batch.node, batch.edge
        if not self.graph.typed:
            node, edge = dict.fromkeys(self.node_names, node), dict.fromkeys(self.edge_names, edge)
        rows = Batch({}, {}, {}, {}, None, {}, {})
        rows.node_attrs = {self.node_names[name]: _take(self.node_arrays(name), ids) for name, ids in node.items()}
        rows.edge_attrs = {self.edge_names[kind]: _take(self.edge_arrays(kind), ids) for kind, ids in edge.items()}
        self.named(rows)
        batch.x, batch.node_attrs, batch.edge_attrs = rows.x, rows.node_attrs, rows.edge_attrs


def _take(arrays: Mapping[str, Array], ids: Any) -> dict[str, Any]:
    """Copies of the arrays, or of their rows at `ids`, as tensors."""
    return {name: as_tensor(rows.copy() if ids is None else rows[ids.numpy()]) for name, rows in arrays.items()}
