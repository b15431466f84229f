"""Reads PyG's `NodeLoader` and `LinkLoader`, and hopbench's drop-in replacements for them."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from hopbench.live.base import (
    PROBE_SEEDS,
    Attributes,
    LiveLoader,
    LoaderSettings,
    NotJudgedError,
    is_instance,
    start_method_of,
    structure_of,
)
from hopbench.oracle.conversion.framework_batch import rows_of_entries
from hopbench.oracle.conversion.pyg import read_data, read_sampler_output
from hopbench.oracle.statistical_audit import CSC_POSITION
from hopsampler.graph.pyg_stores import is_pyg, plain
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.graph.schema import EDGE, NODE
from hopsampler.sampling.batch import Batch
from hopsampler.sampling.seeds import Links
from hopsampler.sampling.spec import Negatives, Spec

_LOADER_PACKAGES = ("torch_geometric.", "hopsampler.")


class PygLoader(LiveLoader):
    def __init__(self, loader: Any) -> None:
        import torch
        import torch_geometric.typing

        super().__init__(loader)
        self._sampler = sampler = _sampler_of(loader)
        self._is_ours = is_instance(sampler, "hopsampler", "NeighborSampler")
        if not (self._is_ours or is_instance(sampler, "torch_geometric", "NeighborSampler")):
            raise NotJudgedError(f"{type(sampler).__name__} does not sample neighbors with fixed fanouts")
        if getattr(sampler, "sample_direction", "forward") != "forward" or hasattr(sampler, "backward_sampler"):
            raise NotJudgedError("it samples out-edges")
        if not self._is_ours and not is_pyg(loader.data):
            raise NotJudgedError("its batches from a FeatureStore have no fixed form")
        stores = loader.data.stores if is_pyg(loader.data) else []
        for store in stores:
            if "n_id" in store and not _counts_from_zero(store["n_id"]):
                raise NotJudgedError("the graph has an n_id of its own, which hides the ids of a batch's nodes")
        self._hides_edge_ids = [store._key or EDGE for store in stores if "e_id" in store]

        spec = self._spec()
        is_plain = type(loader.batch_sampler) is torch.utils.data.BatchSampler
        order = loader.batch_sampler.sampler if is_plain else None
        is_sequential = type(order) is torch.utils.data.SequentialSampler
        is_shuffled = type(order) is torch.utils.data.RandomSampler and not order.replacement
        visits_each_once = is_sequential or (is_shuffled and len(order or ()) == len(loader.dataset))
        uses_pyg_lib = torch_geometric.typing.WITH_PYG_LIB and spec.subgraph != "induced"
        self.settings = LoaderSettings(
            framework="hopbench" if self._is_ours else "PyG",
            kernel=None if self._is_ours else "pyg-lib" if uses_pyg_lib else "torch-sparse",
            spec=spec,
            seeds=self._seeds(),
            seed_time=loader.input_data.time,
            batch_size=loader.batch_sampler.batch_size if is_plain else None,
            shuffle=not is_sequential,
            drop_last=is_plain and loader.batch_sampler.drop_last,
            keeps_order=is_sequential and getattr(loader, "in_order", True),
            seeds_once=visits_each_once,
            workers=loader.num_workers,
            start_method=getattr(loader, "start_method", None) or start_method_of(loader),
            has_transform=bool(loader.transform or loader.transform_sampler_output) or self._overrides_filter(),
            trusts_edge_order=not self._is_ours and sampler.edge_permutation is None,
        )
        self._set_sources(
            {
                (store._key or (NODE if _is_node_attr(store, name) else EDGE), name): values
                for store in stores
                for name, values in list(store.items())
                if name != "edge_index" and (_is_node_attr(store, name) or _is_edge_attr(store, name))
            }
        )

    def _overrides_filter(self) -> bool:
        return not self.loader.filter_fn.__module__.startswith(_LOADER_PACKAGES)

    def _spec(self) -> Spec:
        sampler = self._sampler
        config = getattr(self.loader, "neg_sampling", None)
        negatives = Negatives(config.amount, config.mode.value) if config else None
        if self._is_ours:
            sampler.native_with(threads=1)  # this brings its spec up to date
            spec: Spec = replace(sampler.spec, features=False, negatives=negatives)
            return spec
        # A copy, since reading the fanouts makes PyG cache them.
        fanouts = copy.copy(sampler.num_neighbors).get_values(sampler.edge_types if sampler.is_hetero else None)
        return Spec(
            fanouts,
            replace=sampler.replace,
            weighted=sampler.edge_weight is not None,
            features=False,
            temporal=sampler.temporal_strategy if sampler.is_temporal else None,
            disjoint=sampler.disjoint,
            subgraph=sampler.subgraph_type.value,
            negatives=negatives,
        )

    def _seeds(self) -> Any:
        inputs = self.loader.input_data
        if hasattr(inputs, "row"):
            return Links(plain(inputs.row), plain(inputs.col), inputs.label, inputs.input_type)
        return {inputs.input_type: inputs.node} if inputs.input_type else inputs.node

    def raw_graph(self) -> RawGraph:
        import torch

        sampler, data = self._sampler, self.loader.data
        if self._is_ours:
            return structure_of(sampler.native.graph)
        edges: dict[Any, Any] = {}
        attributes: dict[str, dict[Any, Any]] = {"weight": {}, "time": {}, "edge_attrs": {}}
        for store in data.edge_stores:
            edge_type = store._key or EDGE
            of_type = partial(self._of_edge_type, edge_type)
            colptr = of_type(sampler.colptr_dict if sampler.is_hetero else sampler.colptr)
            if "edge_index" in store:  # and not the sampler's sorted copy, so that a mistake in that shows
                edges[edge_type] = tuple(plain(store["edge_index"]))
            else:
                row = of_type(sampler.row_dict if sampler.is_hetero else sampler.row)
                edges[edge_type] = (row, rows_of_entries(colptr, len(row)))
            permutation = sampler.perm[edge_type] if sampler.is_hetero else sampler.perm
            if permutation is not None and (permutation.diff() < 0).sum() > len(colptr):  # it is not a stable sort
                positions = _unsorted(torch.arange(len(permutation), device="cpu"), permutation)
                attributes["edge_attrs"][edge_type] = {CSC_POSITION: positions}
            for field, sorted_values in (("weight", sampler.edge_weight), ("time", sampler.edge_time)):
                if (values := of_type(sorted_values)) is not None:
                    values = values.detach().cpu().flatten()
                    attributes[field][edge_type] = _unsorted(values, permutation)
        num_nodes, node_times = sampler.num_nodes, sampler.node_time
        if not sampler.is_hetero:
            num_nodes, node_times = {NODE: num_nodes}, {NODE: node_times}
        attributes["node_time"] = {name: plain(times) for name, times in (node_times or {}).items()}
        return RawGraph(sampler.is_hetero, edges, num_nodes, attributes)

    def _of_edge_type(self, edge_type: Any, values: Any) -> Any:
        return values.get("__".join(edge_type)) if isinstance(values, dict) else values

    def read(self, result: Any) -> Batch:
        batch = read_data(result)
        batch.edge.update(dict.fromkeys(self._hides_edge_ids))
        return batch

    def _gathered(self, result: Any) -> Attributes:
        return {(store._key or NODE, name): rows for store in result.node_stores for name, rows in store.items()}

    def worker_owner(self) -> Any:
        return None if self._is_ours else self.loader

    def probe(self) -> Callable[[], Batch]:
        return partial(_sample_first_seeds, self.loader)

    @contextmanager
    def without_transform(self) -> Iterator[Any]:
        """Persistent workers would keep this setting, so the loop gets workers of its own."""
        loader = self.loader
        switched_off = {"transform": None, "transform_sampler_output": None, "_iterator": None}
        before = {name: getattr(loader, name) for name in switched_off}
        vars(loader).update(switched_off)
        self.settings.has_transform = self._overrides_filter()
        try:
            yield loader
        finally:
            vars(loader).update(before)


def _sampler_of(loader: Any) -> Any:
    return loader.node_sampler if hasattr(loader, "node_sampler") else loader.link_sampler


def _is_node_attr(store: Any, name: str) -> bool:
    return isinstance(store._key, str | None) and hasattr(type(store), "is_node_attr") and store.is_node_attr(name)


def _is_edge_attr(store: Any, name: str) -> bool:
    return hasattr(type(store), "is_edge_attr") and store.is_edge_attr(name)


def _counts_from_zero(ids: Any) -> bool:
    import torch

    return torch.is_tensor(ids) and torch.equal(ids.cpu(), torch.arange(len(ids), dtype=ids.dtype, device="cpu"))


def _unsorted(values: Any, permutation: Any) -> Any:
    return values if permutation is None else values.new_empty(len(values)).index_copy_(0, permutation, values)


def _sample_first_seeds(loader: Any) -> Batch:
    sampler = _sampler_of(loader)
    inputs = loader.input_data[list(range(min(PROBE_SEEDS, len(loader.dataset))))]
    output = sampler.sample_from_edges(inputs) if hasattr(inputs, "row") else sampler.sample_from_nodes(inputs)
    batch = read_sampler_output(output, inputs)
    permutations = sampler.edge_permutation if sampler.is_hetero else {EDGE: sampler.edge_permutation}
    for edge_type, positions in batch.edge.items():
        if positions is not None and permutations.get(edge_type) is not None:
            batch.edge[edge_type] = permutations[edge_type][positions]
    return batch
