"""Reads GraphBolt's `DataLoader`, whose settings are spread over the stages of a pipeline."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import repeat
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
from hopbench.oracle.conversion.framework_batch import rows_of_entries
from hopbench.oracle.conversion.graphbolt import edge_type_of, read_minibatch
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.graph.schema import EDGE, NODE
from hopsampler.sampling.batch import Batch
from hopsampler.sampling.seeds import Links
from hopsampler.sampling.spec import Negatives, Spec

_ORIGINAL_EDGE_ID = "_ORIGINAL_EDGE_ID"
# What the kinds of stages call the stage before them.
_SOURCE_ATTRIBUTES = ("datapipe", "source_datapipe", "_datapipe")
_LATE_EXCLUSION = "GraphBolt removes excluded edges after sampling, so their nodes get fewer edges than the fanout"


class GraphBoltLoader(LiveLoader):
    def __init__(self, loader: Any) -> None:
        super().__init__(loader)
        self._stages = list(_stages_of(loader.dataset))
        self._items = self._stage("ItemSampler")
        # Stages are compared with None, because asking one for its truth asks for its length, which raises.
        temporal = self._stage("TemporalNeighborSampler")
        is_temporal = temporal is not None
        layers = [stage for stage in reversed(self._stages) if is_instance(stage, "dgl", "SamplePerLayer")]
        if self._items is None or not (layers or is_temporal):
            raise NotJudgedError("its pipeline has no ItemSampler, or no sample_neighbor stage that hopbench knows")
        self._sampler = sampler = temporal if is_temporal else layers[0]
        if "layer" in sampler.sampler.__name__:
            raise NotJudgedError("it samples layers, and not each node's neighbors independently")
        self._graph = sampler.sampler.__self__
        self._is_heterogeneous = bool(self._graph.edge_type_to_id)

        functions = [stage.transformer for stage in self._stages if hasattr(stage, "transformer")]
        self._exclusion = next((each for each in functions if _unwrapped(each)[0] == "exclude_seed_edges"), None)
        seeds, seed_time, negatives = self._seeds()
        is_tree = is_temporal or not self._stage("CompactPerLayer").deduplicate
        if is_tree and self._has_links:
            raise NotJudgedError("it samples a separate tree for each endpoint of its links")
        workers = self.worker_owner()
        self.settings = LoaderSettings(
            framework="GraphBolt",
            spec=Spec(
                self._fanouts(sampler.fanouts if is_temporal else [layer.fanout for layer in layers]),
                replace=sampler.replace,
                frontier="all",
                weighted=sampler.prob_name is not None,
                features=False,
                strict_time=is_temporal,
                subgraph="tree" if is_tree else "directional",
                negatives=negatives,
            ),
            seeds=seeds,
            seed_time=seed_time if is_temporal else None,
            batch_size=None if self._items._distributed else self._items._batch_size,
            shuffle=self._items._shuffle,
            drop_last=self._items._drop_last,
            has_all_seeds=not self._items._distributed,
            workers=workers.num_workers if workers is not None else 0,
            start_method=start_method_of(workers) if workers is not None else None,
            has_transform=any(not _unwrapped(each)[1].startswith("dgl.") for each in functions),
        )
        if self._exclusion:
            self.settings.exclude = "reverse" if self._exclusion_option("include_reverse_edges") else "self"
            self.settings.notes.append(_LATE_EXCLUSION)
        self._set_sources(self._features())

    def _stage(self, name: str) -> Any:
        return next((stage for stage in self._stages if is_instance(stage, "dgl", name)), None)

    def _exclusion_option(self, name: str) -> Any:
        return getattr(self._exclusion, "keywords", {}).get(name)

    def _fanouts(self, hops: list[Any]) -> Any:
        """Each hop is a tensor with one number per edge type, and the seeds' hop is first."""
        if not self._is_heterogeneous:
            return [int(hop[0]) for hop in hops]
        type_ids = self._graph.edge_type_to_id
        if any(len(hop) != len(type_ids) and hop[0] > 0 for hop in hops):
            raise NotJudgedError("its fanouts are totals over all edge types")
        return {edge_type_of(name): [int(hop[number % len(hop)]) for hop in hops] for name, number in type_ids.items()}

    def _seeds(self) -> tuple[Any, Any, Negatives | None]:
        """The seeds, their times and their negatives. The seeds are None for links that `Links` cannot express."""
        item_set = self._items._item_set
        fields_by_type = {}
        for name, items in getattr(item_set, "_itemsets", {None: item_set}).items():
            columns = items[:]
            columns = columns if isinstance(columns, tuple) else (columns,)
            fields_by_type[name] = dict(zip(items.names, columns, strict=True))
        seeds = {name: fields["seeds"].cpu() for name, fields in fields_by_type.items()}
        self._has_links = any(ids.ndim > 1 for ids in seeds.values())
        if not self._has_links:
            times = {name: fields.get("timestamp") for name, fields in fields_by_type.items()}
            return (seeds, times, None) if self._is_heterogeneous else (seeds[None], times[None], None)
        name, pairs = next(iter(seeds.items()))
        negative_stage = self._stage("NegativeSampler")
        is_known = negative_stage is None or type(negative_stage).__name__ == "UniformNegativeSampler"
        if len(seeds) > 1 or pairs.shape[1] != 2 or not is_known:
            return None, None, None
        links = Links(pairs[:, 0], pairs[:, 1], edge_type=edge_type_of(name) if name else None)
        return links, None, None if negative_stage is None else Negatives(negative_stage.negative_ratio)

    def _features(self) -> Attributes:
        fetcher = self._stage("FeatureFetcher")
        keys = getattr(fetcher, "node_feature_keys", None) or []
        stored = getattr(getattr(fetcher, "feature_store", None), "_features", {})
        return {
            (node_type or NODE, name): getattr(stored.get(("node", node_type, name)), "_tensor", None)
            for node_type, names in (keys if isinstance(keys, dict) else {None: keys}).items()
            for name in names
        }

    def _gathered(self, result: Any) -> Attributes:
        features = result.node_features or {}
        return {key if isinstance(key, tuple) else (NODE, key): rows for key, rows in features.items()}

    def raw_graph(self) -> RawGraph:
        """GraphBolt stores one CSC index, in which the nodes of each type follow those of the type before."""
        graph, stored = self._graph, self._graph.edge_attributes or {}
        src, dst = graph.indices, rows_of_entries(graph.csc_indptr, len(graph.indices))
        node_spans = {NODE: slice(0, graph.total_num_nodes)}
        edge_selections: dict[Any, Any] = {EDGE: slice(None)}
        if self._is_heterogeneous:
            offsets = graph.node_type_offset.tolist()
            node_spans = {name: slice(*offsets[number : number + 2]) for name, number in graph.node_type_to_id.items()}
            edge_selections = {
                edge_type_of(name): graph.type_per_edge == number for name, number in graph.edge_type_to_id.items()
            }
        time_name = getattr(self._sampler, "edge_timestamp_attr_name", None)
        field_names = {"weight": self._sampler.prob_name, "time": time_name}
        edges = {}
        attributes: dict[str, dict[Any, Any]] = {"weight": {}, "time": {}, "node_time": {}}
        for edge_type, selection in edge_selections.items():
            order = stored[_ORIGINAL_EDGE_ID][selection].argsort() if _ORIGINAL_EDGE_ID in stored else slice(None)
            source_start, destination_start = (node_spans[node_type].start for node_type in edge_type[::2])
            edges[edge_type] = (src[selection][order] - source_start, dst[selection][order] - destination_start)
            for field, name in field_names.items():
                if name is not None:
                    values = stored[name][selection][order]
                    attributes[field][edge_type] = values.double() if field == "weight" else values
        if (name := getattr(self._sampler, "node_timestamp_attr_name", None)) is not None:
            attributes["node_time"] = {key: graph.node_attributes[name][span] for key, span in node_spans.items()}
        num_nodes = {node_type: span.stop - span.start for node_type, span in node_spans.items()}
        return RawGraph(self._is_heterogeneous, edges, num_nodes, attributes)

    def read(self, result: Any) -> Batch:
        negatives = self.settings.spec.negatives
        negatives_per_link = None if self.settings.seeds is None else negatives.amount if negatives else 0
        batch = read_minibatch(result, negatives_per_link)
        if self._exclusion:
            batch.removed_pairs = self._excluded_pairs(result.seeds)
        return batch

    def _excluded_pairs(self, seeds: Any) -> dict[Any, Any]:
        """These include the negatives, which GraphBolt excludes too."""
        import dgl.graphbolt as gb

        if self.settings.exclude == "reverse":
            seeds = gb.add_reverse_edges(seeds, self._exclusion_option("reverse_etypes_mapping"))
        by_type = {edge_type_of(name): ids for name, ids in seeds.items()} if isinstance(seeds, dict) else {EDGE: seeds}
        return {edge_type: (pairs[:, 0], pairs[:, 1]) for edge_type, pairs in by_type.items()}

    def worker_owner(self) -> Any:
        return getattr(self._stage("MultiprocessingWrapper"), "dataloader", None)

    def probe(self) -> Callable[[], Batch]:
        return partial(_run_pipeline_on_first_seeds, self.settings.seeds is not None)


def _stages_of(stage: Any) -> Iterator[Any]:
    """From the last to the first."""
    while stage is not None:
        yield stage
        stage = next((vars(stage)[name] for name in _SOURCE_ATTRIBUTES if name in vars(stage)), None)


def _unwrapped(function: Any) -> tuple[str, str]:
    """The name and the module of a stage's function."""
    function = getattr(function, "func", function)
    return getattr(function, "__name__", ""), getattr(function, "__module__", "")


def _run_pipeline_on_first_seeds(reads_links: bool) -> Batch:
    """The whole of the worker's pipeline runs, because the only place to seed a worker is a stage of it."""
    import dgl.graphbolt as gb
    import torch

    def first_seeds(items: Any) -> Iterator[Any]:
        return repeat(items._minibatcher(items._item_set[: min(PROBE_SEEDS, len(items._item_set))], items._names))

    def no_negatives(_stage: Any, seeds: Any, _edge_type: Any = None) -> tuple[Any, Any, Any]:
        return seeds, torch.ones(len(seeds)), torch.arange(len(seeds))

    gb.ItemSampler.__iter__ = first_seeds
    gb.UniformNegativeSampler._sample_with_etype = no_negatives
    worker: Any = torch.utils.data.get_worker_info()
    return read_minibatch(next(iter(worker.dataset)), 0 if reads_links else None)
