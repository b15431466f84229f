"""Translates graphs and seeds into a framework's terms, and its batches back into the graph's own names.

A framework may not accept a user's names, for example because it joins them with `__` or `:`. So it sees every node
type, edge type and attribute under a generated alias, such as `n000001` or `edge_0`. Features are the attribute `x`.
"""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hopbench.backends.base import Setup
from hopbench.oracle.conversion.completion import complete
from hopbench.oracle.conversion.framework_batch import (
    EDGE_FIELDS,
    NODE_FIELDS,
    FrameworkBatch,
    drop_type_keys,
    in_range,
)
from hopsampler.errors import InputError
from hopsampler.graph.arrays import Array, as_tensor, as_values
from hopsampler.graph.graph import Graph
from hopsampler.graph.mapped_files import file_of
from hopsampler.graph.schema import EdgeType
from hopsampler.graph.times import edge_time_keys, float_times, is_fractional, is_timed, visible_spans
from hopsampler.sampling.batch import Batch
from hopsampler.sampling.seeds import Links
from hopsampler.sampling.spec import Spec


@dataclass(frozen=True)
class PeerSeeds:
    """Seeds as tensors, keyed by type alias."""

    ids: dict[Any, Any]  # node ids by node type, or a (2, links) tensor of endpoints under one edge type
    time: Any = None  # integer times, with the same keys
    label: Any = None
    # Whether links on a heterogeneous graph came without an edge type. The framework then gets them without one too.
    omits_type: bool = False

    @property
    def link_type(self) -> EdgeType | None:
        """The alias of the links' edge type, or None if the seeds are nodes."""
        return next((alias for alias in self.ids if isinstance(alias, tuple)), None)


class Translation:
    """One graph, spec and configuration, in a framework's terms.

    The tensors that it gives out are copies, so the framework owns its memory, as it would in a user's program.
    Features that stay in a file are mapped instead.
    """

    def __init__(self, graph: Graph, spec: Spec, setup: Setup) -> None:
        self.graph, self.spec, self.setup = graph, spec, setup
        use_int32 = setup.tuned and self.gains_from_int32() and max(graph.num_nodes, graph.num_edges) < 2**31
        self.id_dtype = np.int32 if use_int32 or setup.int32_ids else np.int64
        self.node_aliases = {node_type: f"n{number:06}" for number, node_type in enumerate(graph.node_types)}
        self.edge_aliases = {
            edge_type: (self.node_aliases[edge_type[0]], f"r{number:06}", self.node_aliases[edge_type[2]])
            for number, edge_type in enumerate(graph.edge_types)
        }
        self.fanouts = {
            self.edge_aliases[edge_type]: list(fanouts)
            for edge_type, fanouts in spec.fanouts_by_type(graph.schema).items()
        }
        self.link_type: EdgeType | None = None  # under the graph's own names; set when link seeds are translated

        node_attributes = {name for node_type in graph.node_types for name in graph.node_attrs(node_type)}
        edge_attributes = {name for edge_type in graph.edge_types for name in graph.edge_attrs(edge_type)}
        self._attribute_names = {f"node_{number}": name for number, name in enumerate(sorted(node_attributes))}
        self._attribute_names |= {f"edge_{number}": name for number, name in enumerate(sorted(edge_attributes))}

    def gains_from_int32(self) -> bool:
        """Whether a tuned run should give the framework 32-bit ids, when the graph is small enough."""
        return False

    # From hopbench to the framework.

    def translate_seeds(self, seeds: Any, seed_time: Any) -> PeerSeeds:
        """Translate seeds in any form that `sample` takes. Nothing is validated."""
        if isinstance(seeds, Links):
            return self._translate_links(seeds, seed_time)
        first_type = self.graph.node_types[0]
        seeds_by_type = seeds if isinstance(seeds, Mapping) else {first_type: seeds}
        if not seeds_by_type:
            seeds_by_type = {first_type: []}
        ids = {self.node_aliases[node_type]: self.id_tensor(nodes) for node_type, nodes in seeds_by_type.items()}
        if seed_time is None:
            return PeerSeeds(ids)
        times_by_type = seed_time if isinstance(seed_time, Mapping) else dict.fromkeys(seeds_by_type, seed_time)
        times = {self.node_aliases[node_type]: self._time_keys(times_by_type[node_type]) for node_type in seeds_by_type}
        return PeerSeeds(ids, time=times)

    def _translate_links(self, links: Links, seed_time: Any) -> PeerSeeds:
        self.link_type = links.edge_type or self.graph.edge_types[0]
        alias = self.edge_aliases[self.link_type]
        return PeerSeeds(
            ids={alias: self.id_tensor([links.src, links.dst])},
            label=None if links.label is None else as_tensor(as_values(links.label, "label").copy()),
            time=None if seed_time is None else {alias: self._time_keys(seed_time)},
            omits_type=self.graph.typed and links.edge_type is None,
        )

    def id_tensor(self, ids: Any) -> Any:
        """A copy of `ids` as a tensor of `id_dtype`. It is on the GPU if `ids` is."""
        if getattr(ids, "is_cuda", False):
            return self.id_tensor(ids.cpu()).to(ids.device)
        if hasattr(ids, "numpy"):
            ids = ids.numpy()
        return as_tensor(np.array(ids, self.id_dtype))

    def _time_keys(self, seed_time: Any) -> Any:
        """The frameworks take only integer times, so fractional times become integer keys with the same order."""
        times = np.asarray(seed_time)
        if times.dtype.kind == "f" and times.size and not is_fractional(self.graph):
            raise InputError("the frameworks need integer seed times on a graph with integer times: round them")
        spans = visible_spans(times, is_fractional(self.graph), False, None)
        return as_tensor(spans[:, 1].copy())

    def edge_tensors(self) -> dict[EdgeType, tuple[Any, Any]]:
        """`(src, dst)` by edge type alias."""
        tensors = {}
        for edge_type, alias in self.edge_aliases.items():
            src, dst = self.graph.edges(edge_type)
            tensors[alias] = (self.id_tensor(src), self.id_tensor(dst))
        return tensors

    def node_counts(self) -> dict[str, int]:
        """The number of nodes by node type alias."""
        return {self.node_aliases[node_type]: count for node_type, count in self.graph.schema.num_nodes.items()}

    def weight_tensors(self) -> dict[EdgeType, Any]:
        """Edge weights by edge type alias, if the spec is weighted.

        The frameworks need weights on every type, all of one dtype, so a type without weights gets ones.
        """
        if not self.spec.weighted:
            return {}
        stored = {edge_type: self.graph.weights(edge_type) for edge_type in self.edge_aliases}
        dtype = np.result_type(np.float32, *(weights for weights in stored.values() if weights is not None))
        tensors = {}
        for edge_type, weights in stored.items():
            num_edges = self.graph.schema.num_edges[edge_type]
            values = np.ones(num_edges, dtype) if weights is None else weights.astype(dtype)
            tensors[self.edge_aliases[edge_type]] = as_tensor(values)
        return tensors

    def time_tensors(self) -> dict[EdgeType, Any]:
        """Integer edge times by edge type alias, if the spec is temporal. Types without times are left out."""
        if not self.spec.temporal:
            return {}
        keys_by_type = np.split(edge_time_keys(self.graph), self.graph.schema.edge_starts[1:-1])
        return {
            self.edge_aliases[edge_type]: as_tensor(keys)
            for edge_type, keys in zip(self.graph.edge_types, keys_by_type, strict=True)
            if is_timed(self.graph, edge_type)
        }

    def node_arrays(self, node_type: str | None) -> dict[str, Array]:
        """The features and attributes to gather for one of the graph's node types, by alias. They are not copied."""
        if not self.spec.features:
            return {}
        features = self.graph.features(node_type)
        attributes = self._by_alias("node", self.graph.node_attrs(node_type))
        return attributes if features is None else {"x": features} | attributes

    def edge_arrays(self, edge_type: EdgeType | None) -> dict[str, Array]:
        """Like `node_arrays`, for an edge type."""
        return self._by_alias("edge", self.graph.edge_attrs(edge_type)) if self.spec.features else {}

    def _by_alias(self, prefix: str, attributes: Mapping[str, Array]) -> dict[str, Array]:
        return {
            alias: attributes[name]
            for alias, name in self._attribute_names.items()
            if alias.startswith(prefix) and name in attributes
        }

    def node_data(self) -> dict[str, dict[str, Any]]:
        """`node_arrays` of every type as tensors, by node type alias."""
        return {alias: _copy_rows(self.node_arrays(node_type)) for node_type, alias in self.node_aliases.items()}

    def edge_data(self) -> dict[EdgeType, dict[str, Any]]:
        """`edge_arrays` of every type as tensors, by edge type alias."""
        return {alias: _copy_rows(self.edge_arrays(edge_type)) for edge_type, alias in self.edge_aliases.items()}

    # From the framework back to hopbench.

    def _restore_seed_time(self, keys: Any) -> Any:
        """A batch's `seed_time`, from the framework's integer times. Those of seed nodes are a dict by type."""
        if isinstance(keys, dict):
            by_type = self._restore_type_names(keys, self.node_aliases)
            return {node_type: self._restore_seed_time(of_type) for node_type, of_type in by_type.items()}
        return as_tensor(float_times(keys.numpy())) if is_fractional(self.graph) else keys

    def gathered(self, store: Any) -> dict[str, Any]:
        """The features and attributes, by alias, among all that a framework stores for one type of a batch."""
        import torch

        aliases = ("x", *self._attribute_names)
        return {alias: store[alias] for alias in aliases if alias in store and torch.is_tensor(store[alias])}

    def finish(self, batch: FrameworkBatch) -> Batch:
        """Restore the graph's names in a sampled batch, and work out what the framework leaves out."""
        self._rename(batch)
        if batch.seed_time is not None:
            batch.seed_time = self._restore_seed_time(batch.seed_time)
        batch.seed_counts = self._restore_type_names(batch.seed_counts, self.node_aliases)
        batch.link_type = self.link_type
        return complete(self.graph, self.spec, batch)

    def restore_names(self, batch: Batch) -> Batch:
        """`finish` for a batch that leaves nothing out."""
        self._rename(batch)
        if not self.graph.typed:
            drop_type_keys(batch)
        batch.frontier = self.spec.frontier
        return batch

    def _rename(self, batch: Batch) -> None:
        """Rewrite, in place, a batch whose fields are dicts by alias, and whose features are the attribute `x`."""
        batch.x = {alias: store.pop("x") for alias, store in (batch.node_attrs or {}).items() if "x" in store} or None
        batch.node_attrs = self._restore_attribute_names(batch.node_attrs)
        batch.edge_attrs = self._restore_attribute_names(batch.edge_attrs)
        for field in NODE_FIELDS:
            setattr(batch, field, self._restore_type_names(getattr(batch, field), self.node_aliases))
        for field in EDGE_FIELDS:
            setattr(batch, field, self._restore_type_names(getattr(batch, field), self.edge_aliases))

    def _restore_attribute_names(self, stores: Mapping[Any, Mapping[str, Any]] | None) -> dict[Any, Any] | None:
        """Returns None if no type has attributes."""
        renamed = {
            type_alias: {self._attribute_names[alias]: rows for alias, rows in store.items()}
            for type_alias, store in (stores or {}).items()
        }
        return renamed if any(renamed.values()) else None

    def _restore_type_names(self, by_alias: Mapping[Any, Any] | None, aliases: Mapping[Any, Any]) -> Any:
        if by_alias is None:
            return None
        if not self.graph.typed:  # the framework may have a name of its own for the only type
            return dict(zip(aliases, by_alias.values(), strict=False))
        return {name: by_alias[alias] for name, alias in aliases.items() if alias in by_alias}

    def gather_into(self, batch: Batch) -> None:
        """Add the features and attributes, which a bare sampler leaves out, to a batch that has its names restored."""
        node_ids, edge_ids = batch.node, batch.edge
        if not self.graph.typed:
            node_ids = dict.fromkeys(self.node_aliases, node_ids)
            edge_ids = dict.fromkeys(self.edge_aliases, edge_ids)
        gathered = FrameworkBatch.empty()
        for node_type, ids in node_ids.items():
            gathered.node_attrs[self.node_aliases[node_type]] = _copy_rows(self.node_arrays(node_type), ids)
        for edge_type, ids in edge_ids.items():
            gathered.edge_attrs[self.edge_aliases[edge_type]] = _copy_rows(self.edge_arrays(edge_type), ids)
        self.restore_names(gathered)
        batch.x = gathered.x
        batch.node_attrs = gathered.node_attrs
        batch.edge_attrs = gathered.edge_attrs


def only_node_data(gathered: Mapping[str, Any]) -> dict[str, Any]:
    """The node features and attributes. A framework may keep a homogeneous graph's nodes and edges in one store."""
    return {alias: rows for alias, rows in gathered.items() if not alias.startswith("edge")}


def only_edge_data(gathered: Mapping[str, Any]) -> dict[str, Any]:
    return {alias: rows for alias, rows in gathered.items() if alias.startswith("edge")}


def _whole_tensor(rows: Array) -> Any:
    """A copy or, of an array that stays in a file, a tensor on `np.memmap`, as the frameworks' users make one."""
    file = file_of(rows)
    if file is None:
        return as_tensor(rows.copy())
    mapped = np.memmap(f"/proc/self/fd/{file.descriptor}", rows.dtype, "r", file.reference.offset, rows.shape)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return as_tensor(mapped)


def _copy_rows(arrays: Mapping[str, Array], ids: Any = None) -> dict[str, Any]:
    """Copies of the arrays, or of their rows at `ids`, as tensors."""
    if ids is None:
        return {alias: _whole_tensor(rows) for alias, rows in arrays.items()}
    return {
        alias: as_tensor(rows[in_range(ids, len(rows), "node or edge", "in the graph").numpy()])
        for alias, rows in arrays.items()
    }
