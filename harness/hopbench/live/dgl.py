"""Reads DGL's `DataLoader`, and hopbench's drop-in replacement for it."""

from collections.abc import Callable, Mapping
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
)
from hopbench.oracle.conversion.dgl import IDS, edges_in_id_order, our_type, read_result
from hopsampler.dgl.labor_options import unsupported_labor_option
from hopsampler.graph.arrays import version_of
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.sampling.algorithms import LABOR, spec_of
from hopsampler.sampling.batch import Batch
from hopsampler.sampling.seeds import Links
from hopsampler.sampling.spec import NEIGHBOR, Negatives

_EXCLUSIONS = {None: None, "self": "self", "reverse_id": "reverse", "reverse_types": "reverse"}
_LATE_EXCLUSION = "DGL removes excluded edges after sampling, so their nodes get fewer edges than the fanout"


class DglLoader(LiveLoader):
    def __init__(self, loader: Any) -> None:
        super().__init__(loader)
        self._graph = graph = loader.graph
        self._is_ours = is_instance(loader, "hopsampler", "DataLoader")
        is_for_links = is_instance(loader.graph_sampler, "dgl", "EdgePredictionSampler")
        self._link_sampler = loader.graph_sampler if is_for_links else None
        self._sampler = sampler = loader.graph_sampler.sampler if is_for_links else loader.graph_sampler
        is_induced = is_instance(sampler, "dgl", "ShaDowKHopSampler")
        is_labor = is_instance(sampler, "dgl", "LaborSampler")
        if is_labor and unsupported_labor_option(sampler):
            raise NotJudgedError("its LABOR has weights, importance sampling, or draws that depend on earlier ones")
        if not (is_induced or is_labor or is_instance(sampler, "dgl", "NeighborSampler")):
            raise NotJudgedError(f"{type(sampler).__name__} does not sample neighbors with fixed fanouts")
        if getattr(sampler, "edge_dir", "in") != "in":
            raise NotJudgedError("it samples out-edges")
        if not hasattr(loader.dataset, "_id_tensor"):
            raise NotJudgedError("its seeds come from a custom dataset")
        exclude = self._link_sampler.exclude if self._link_sampler else None
        if not isinstance(exclude, str | None) or (exclude and is_induced):
            raise NotJudgedError("it excludes edges by a rule of its own")

        self._is_heterogeneous = graph.canonical_etypes != [("_N", "_E", "_N")] or graph.ntypes != ["_N"]
        seeds, negatives = self._links() if is_for_links else (self._seed_nodes(), None)
        self.settings = LoaderSettings(
            framework="hopbench" if self._is_ours else "DGL",
            spec=spec_of(
                LABOR if is_labor else NEIGHBOR,
                self._fanouts(),
                replace=not is_labor and sampler.replace,
                frontier="all",
                weighted=sampler.prob is not None,
                features=False,
                subgraph="induced" if is_induced else "directional",
                negatives=negatives,
            ),
            seeds=seeds,
            batch_size=None if loader.use_ddp else loader.dataset.batch_size,
            shuffle=loader.shuffle,
            drop_last=loader.dataset.drop_last,
            has_all_seeds=not loader.use_ddp,
            workers=loader.num_workers,
            start_method=getattr(loader, "start_method", None) or start_method_of(loader),
            exclude=_EXCLUSIONS[exclude],
            notes=[_LATE_EXCLUSION] if exclude and not self._is_ours else [],
        )
        self._set_sources(
            {(our_type(graph, name), key): graph.nodes[name].data[key] for name, key in self._prefetched()}
        )

    def _fanouts(self) -> Any:
        """DGL lists the outermost hop first. A hop is one number, or a dict by edge type."""
        graph = self._graph
        by_type: dict[Any, list[int]] = {edge_type: [] for edge_type in graph.canonical_etypes}
        for hop in reversed(self._sampler.fanouts):
            for edge_type, fanout in self._by_edge_type(hop, graph.canonical_etypes).items():
                by_type[edge_type].append(int(fanout))
        return by_type if self._is_heterogeneous else next(iter(by_type.values()))

    def _by_edge_type(self, value: Any, default_types: Any) -> dict[Any, Any]:
        if isinstance(value, Mapping):
            return {self._graph.to_canonical_etype(name): of_type for name, of_type in value.items()}
        return dict.fromkeys(default_types, value)

    def _seed_nodes(self) -> Any:
        indices = _on_cpu(self.loader.indices)
        if isinstance(indices, dict):
            return indices if self._is_heterogeneous else indices["_N"]
        return {self._graph.ntypes[0]: indices} if self._is_heterogeneous else indices

    def _links(self) -> tuple[Links | None, Negatives | None]:
        """None for links of several types, or negatives of an unknown number. Their endpoints count as seed nodes."""
        assert self._link_sampler
        by_type = self._by_edge_type(_on_cpu(self.loader.indices), self._graph.canonical_etypes[:1])
        negative_sampler = self._link_sampler.negative_sampler
        is_per_source = type(negative_sampler).__name__ == "PerSourceUniform"
        if len(by_type) != 1 or not (negative_sampler is None or is_per_source):
            return None, None
        ((edge_type, edge_ids),) = by_type.items()
        src, dst = self._graph.find_edges(edge_ids.to(self._graph.device, self._graph.idtype), etype=edge_type)
        links = Links(src.cpu(), dst.cpu(), edge_type=edge_type if self._is_heterogeneous else None)
        return links, Negatives(negative_sampler.k) if is_per_source else None

    def _weights(self) -> dict[Any, Any]:
        stores = {edge_type: self._graph.edges[edge_type].data for edge_type in self._graph.canonical_etypes}
        name = self._sampler.prob
        return {edge_type: store[name] for edge_type, store in stores.items() if name is not None and name in store}

    def _prefetched(self) -> list[tuple[str, str]]:
        """The node type and name of what the loader gathers. DGL gathers the rest when the model asks for it."""
        names = self._sampler.prefetch_node_feats or []
        by_type = names if isinstance(names, Mapping) else {self._graph.ntypes[0]: names}
        return [(node_type, key) for node_type, keys in by_type.items() for key in keys]

    def raw_graph(self) -> RawGraph:
        graph = self._graph
        edges = {our_type(graph, name): edges_in_id_order(graph, name) for name in graph.canonical_etypes}
        weights = {our_type(graph, name): values.detach().flatten() for name, values in self._weights().items()}
        weights = {name: values if values.is_floating_point() else values.float() for name, values in weights.items()}
        num_nodes = {our_type(graph, name): graph.num_nodes(name) for name in graph.ntypes}
        return RawGraph(self._is_heterogeneous, edges, num_nodes, {"weight": weights})

    def fingerprint(self) -> object:
        weights = [(values.data_ptr(), version_of(values)) for values in self._weights().values()]
        return self._fanouts(), self._graph.num_edges(), weights

    def read(self, result: Any) -> Batch:
        batch = read_result(result, links=self.settings.seeds is not None)
        if self.settings.exclude:
            batch.removed_edges = self._excluded_edges(result[1])
        return batch

    def _excluded_edges(self, pair_graph: Any) -> dict[Any, Any]:
        import torch

        sampler, graph = self._link_sampler, self._graph
        assert sampler
        reverse_ids = self._by_edge_type(sampler.reverse_eids, graph.canonical_etypes[:1])
        reverse_types = self._by_edge_type(sampler.reverse_etypes, ())
        chunks: dict[Any, list[Any]] = {edge_type: [] for edge_type in graph.canonical_etypes}
        for edge_type in filter(pair_graph.num_edges, graph.canonical_etypes):
            seed_edges = pair_graph.edges[edge_type].data[IDS].cpu().long()
            chunks[edge_type].append(seed_edges)
            if sampler.exclude == "reverse_id":
                reverses = reverse_ids[edge_type]
                chunks[edge_type].append(reverses[seed_edges.to(reverses.device)].cpu().long())
            elif sampler.exclude == "reverse_types" and edge_type in reverse_types:
                chunks[graph.to_canonical_etype(reverse_types[edge_type])].append(seed_edges)
        return {our_type(graph, edge_type): torch.cat(ids) for edge_type, ids in chunks.items() if ids}

    def _gathered(self, result: Any) -> Attributes:
        nodes = result[-1][0].srcnodes if isinstance(result[-1], list) else result[-1].nodes
        return {(our_type(self._graph, name), key): nodes[name].data[key] for name, key in self._prefetched()}

    def worker_owner(self) -> Any:
        return None if self._is_ours else self.loader

    def probe(self) -> Callable[[], Batch]:
        indices = _on_cpu(self.loader.indices)
        if isinstance(indices, dict):
            first: Any = {name: ids[:PROBE_SEEDS].unique() for name, ids in indices.items()}
        else:
            first = indices[:PROBE_SEEDS].unique()
        return partial(_sample, self.loader.collate_fn, first, self.settings.seeds is not None)


def _on_cpu(indices: Any) -> Any:
    import torch

    if isinstance(indices, Mapping):
        return {name: _on_cpu(ids) for name, ids in indices.items()}
    return torch.as_tensor(indices).cpu()


def _sample(collate: Any, seeds: Any, reads_links: bool) -> Batch:
    sampler = collate.sample_func.__self__
    sampler.negative_sampler = sampler.exclude = None
    return read_result(sampler.sample(collate.g, seeds), links=reads_links)
