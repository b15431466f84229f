"""`DataLoader`, the drop-in replacement for DGL's loader."""

import copy
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, cast

import dgl
import numpy as np
import torch
from dgl import dataloading

from hopsampler.dgl.blocks import BlockBuilder, Prefetcher, named_features
from hopsampler.dgl.sampler import DropInSampler, native_sampler, warn_that_dgl_samples, why_dgl_must_sample
from hopsampler.dgl.structure import Structure, read_edge_ids, structure_of
from hopsampler.distributed.group import Group
from hopsampler.drop_in.epochs import DropInEpochs
from hopsampler.drop_in.requests import Request
from hopsampler.drop_in.torch_rng import torch_seeded
from hopsampler.drop_in.workers import DropInWorkers, as_input_errors, overrides, start_method_of, threads_for
from hopsampler.graph.arrays import Array
from hopsampler.loading.schedule import Schedule
from hopsampler.loading.state import sampler_settings
from hopsampler.sampling import neighbor
from hopsampler.sampling.batch import map_tensors
from hopsampler.sampling.seeds import Seeds

_DGL_SAMPLERS = (dataloading.NeighborSampler, dataloading.LaborSampler)


class _Sampling(NamedTuple):
    """The sampler for the graph and the options as they were when a loop started."""

    structure: Structure
    native: neighbor.NeighborSampler


class _SeedRecorder:
    """Stands in for the node sampler inside DGL's `EdgePredictionSampler`, which builds the pair graphs."""

    def sample(self, g: Any, seed_nodes: Any, exclude_eids: Any = None) -> tuple[Any, None, None]:
        return (seed_nodes, exclude_eids), None, None


class DataLoader(dataloading.DataLoader):  # type: ignore[misc]
    """Replaces `dgl.dataloading.DataLoader`. It takes DGL's neighbor samplers as well as those of `hopbench.dgl`."""

    shuffle: bool

    def __init__(
        self,
        graph: Any,
        indices: Any,
        graph_sampler: Any,
        device: Any = None,
        use_ddp: bool = False,
        ddp_seed: int = 0,
        batch_size: int | None = 1,
        drop_last: bool = False,
        shuffle: bool = False,
        use_prefetch_thread: bool | None = None,
        use_alternate_streams: bool | None = None,
        pin_prefetcher: bool | None = None,
        use_uva: bool = False,
        gpu_cache: Any = None,
        **kwargs: Any,
    ) -> None:
        self._workers = DropInWorkers({**kwargs, "batch_size": batch_size, "drop_last": drop_last, "shuffle": shuffle})
        self._epochs = DropInEpochs(kwargs.get("generator"))
        self._prefetcher: Prefetcher | None = None
        self._has_gpu_cache = gpu_cache is not None
        with as_input_errors():
            super().__init__(
                graph,
                indices,
                graph_sampler,
                device=device,
                use_ddp=use_ddp,
                ddp_seed=ddp_seed,
                use_prefetch_thread=use_prefetch_thread,
                use_alternate_streams=use_alternate_streams,
                pin_prefetcher=pin_prefetcher,
                use_uva=use_uva,
                **({"gpu_cache": gpu_cache} if self._has_gpu_cache else {}),  # older releases lack the argument
                **self._workers.torch_arguments,
            )
        self._dgl_hooks = self.collate_fn, self.worker_init_fn
        # This rank's seeds, in DGL's form: ids, or rows of a type's number and an id.
        self._items: Array | None = None
        if _is_fixed_list(self.dataset):
            self._unshuffled = self.dataset._indices.clone()
            self._items = self.dataset._id_tensor.cpu()[self._unshuffled].numpy()
        if reason := self._why_dgl_must_sample():
            warn_that_dgl_samples(reason)
        elif self._items is not None and not self._has_sampler_hooks():
            self._validate(self._seeds_at(np.arange(len(self._items))))

    def _validate(self, seeds: Any) -> None:
        sampling = self._sampling()
        if self._is_for_links:
            read_edge_ids(self.graph, seeds)
        elif len(seeds):
            sampling.structure.seeds(self.graph, sampling.native, seeds)
        self._current_prefetcher(sampling.structure)

    @property
    def _is_for_links(self) -> bool:
        return isinstance(self.graph_sampler, dataloading.EdgePredictionSampler)

    @property
    def _node_sampler(self) -> Any:
        return self.graph_sampler.sampler if self._is_for_links else self.graph_sampler

    @property
    def start_method(self) -> str | None:
        """How hopbench's workers are started, or None if torch's are used."""
        return None if self._needs_dgl_loop() else start_method_of(self)

    def _why_dgl_must_sample(self) -> str | None:
        sampler = self._node_sampler
        if not isinstance(sampler, _DGL_SAMPLERS):
            return f"{type(sampler).__name__} is not a NeighborSampler or a LaborSampler"
        if reason := why_dgl_must_sample(sampler, self.graph):
            return reason
        if isinstance(sampler, dataloading.LaborSampler) and not isinstance(sampler, DropInSampler):
            return "the LaborSampler is not from hopbench.dgl, and has a random seed of its own"
        if not isinstance(sampler, DropInSampler) and self._has_sampler_hooks():
            return f"{type(self.graph_sampler).__name__} has methods of its own"
        if not isinstance(sampler, DropInSampler) and (self._items is None or self._has_loader_hooks()):
            return "the loader has hooks or a dataset of its own, and the sampler is not from hopbench.dgl"
        return None

    def _has_sampler_hooks(self) -> bool:
        sampler = self._node_sampler
        base = next(cls for cls in (DropInSampler, *_DGL_SAMPLERS) if isinstance(sampler, cls))
        if overrides(sampler, base, "sample", "sample_blocks", "assign_lazy_features"):
            return True
        link_class = dataloading.EdgePredictionSampler
        return self._is_for_links and overrides(self.graph_sampler, link_class, "sample", "assign_lazy_features")

    def _has_loader_hooks(self) -> bool:
        collate_fn, worker_init_fn = self._dgl_hooks
        has_worker_init = self.worker_init_fn is not worker_init_fn or getattr(worker_init_fn, "func", None)
        return self._has_gpu_cache or self.collate_fn is not collate_fn or bool(self.num_workers and has_worker_init)

    def _needs_dgl_loop(self) -> bool:
        """Under DGL's own loop, a sampler from `hopbench.dgl` still samples with hopbench's kernels."""
        if self._items is None or self._why_dgl_must_sample():
            return True
        return self._has_sampler_hooks() or self._has_loader_hooks()

    def _sampling(self) -> _Sampling:
        sampler = self._node_sampler
        structure = structure_of(self.graph, sampler.prob)
        threads = threads_for(self.num_workers)
        return _Sampling(structure, native_sampler(sampler, self.graph, structure, threads))

    def _current_prefetcher(self, structure: Structure) -> Prefetcher:
        """The same object for as long as its settings last, so that the workers are kept."""
        g, sampler = self.graph, self._node_sampler
        features = [
            *named_features(g, "input", sampler.prefetch_node_feats),
            *named_features(g, "label", sampler.prefetch_labels),
            *named_features(g, "edge", sampler.prefetch_edge_feats),
        ]
        current = self._prefetcher
        if current is None or current.structure is not structure or current.features != features:
            current = self._prefetcher = Prefetcher(g, structure, features, threads_for(num_workers=0))
        return current

    def _schedule(self) -> Schedule:
        assert self._items is not None
        return Schedule(Seeds([self._items]), self.dataset.batch_size, self.shuffle, self.dataset.drop_last)

    def __iter__(self) -> Iterator[Any]:
        if self._needs_dgl_loop():
            self._workers.close()
            return self._epochs.framework_loop(self, self._start_dgl_epoch, lambda batch: batch)
        sampling = self._sampling()
        prefetcher = self._current_prefetcher(sampling.structure)
        no_seeds = Seeds([np.empty(0, np.int64)] * len(self.graph.ntypes))
        return self._epochs.loop(
            self,
            self._workers.runner(self, sampling.native, no_seeds, prefetcher.in_thread),
            order=self._schedule(),
            group=Group.current() if self.use_ddp else Group(),
            make_request=partial(self._request_links if self._is_for_links else self._request_nodes, sampling),
            make_batch=partial(self._make_batch, BlockBuilder(self.graph), prefetcher),
            keeps_workers=self._workers.keeps_workers,
        )

    def _start_dgl_epoch(self) -> Iterator[Any]:
        """DGL shuffles the previous epoch's order with NumPy's generator. To be resumable, it must follow torch's."""
        if not self.shuffle or self._items is None:
            return cast(Iterator[Any], super().__iter__())
        self.dataset._indices.copy_(self._unshuffled[torch.randperm(len(self._items), device="cpu")])
        self.shuffle = False
        try:
            return cast(Iterator[Any], super().__iter__())
        finally:
            self.shuffle = True

    def _seeds_at(self, positions: Array) -> Any:
        """A tensor, or a dict with the types that occur."""
        assert self._items is not None
        items, type_names = self._items[positions], self.dataset._mapping_keys
        if type_names is None:
            return torch.from_numpy(items)
        by_type = {name: items[items[:, 0] == number, 1] for number, name in enumerate(type_names)}
        return {name: torch.from_numpy(ids) for name, ids in by_type.items() if len(ids)}

    def _request_nodes(self, sampling: _Sampling, positions: Array, _key: int) -> Request:
        nodes = self._seeds_at(positions)
        return Request(sampling.structure.seeds(self.graph, sampling.native, nodes), [nodes])

    def _request_links(self, sampling: _Sampling, positions: Array, key: int) -> Request:
        """DGL's own code draws the negatives, builds the pair graphs and lists the edges to exclude."""
        g = self.graph
        link_sampler = copy.copy(self.graph_sampler)
        link_sampler.sampler, link_sampler.prefetch_labels = _SeedRecorder(), []
        seed_edges = map_tensors(self._seeds_at(positions), lambda ids: ids.to(g.idtype))
        with torch_seeded(key):
            (nodes, exclude_eids), *pair_graphs, _ = link_sampler.sample(g, seed_edges)
        for _, number, name in named_features(g, "edge", self.graph_sampler.prefetch_labels):
            frame = pair_graphs[0]._edge_frames[number]
            frame[name] = g._edge_frames[number][name][frame[dgl.EID].long()]
        nodes, exclude_eids = map_tensors([nodes, exclude_eids], lambda ids: ids.cpu())
        return Request(sampling.structure.seeds(g, sampling.native, nodes, exclude_eids), pair_graphs)

    def _make_batch(self, build_blocks: BlockBuilder, prefetcher: Prefetcher, result: Any, context: list[Any]) -> Any:
        layers, gathered = prefetcher.in_consumer(result)
        blocks = build_blocks(layers)
        if self.device.type != "cpu":  # a block would copy its features only when they are first used
            gathered = [rows.to(self.device, non_blocking=True) for rows in gathered]
            blocks, context = map_tensors([blocks, context], lambda value: value.to(self.device, non_blocking=True))
        prefetcher.store(blocks, layers, gathered)
        return [blocks[0].srcdata[dgl.NID], *context, blocks]

    def set_epoch(self, epoch: int) -> None:
        """From now on, an epoch's batches depend on its number and on torch's seed when the loader was built."""
        self._epochs.set_epoch(epoch)
        if hasattr(self.dataset, "set_epoch"):
            self.dataset.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Return the loader's position, as plain JSON values. Prefetched batches do not count as delivered."""
        return self._epochs.state_dict(self._batch_settings())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next loop resume from `state`. Settings that affect the batches must match."""
        self._epochs.load_state_dict(state, self._batch_settings(), self)

    def _batch_settings(self) -> dict[str, Any]:
        """The seeds are left out under a process group: every rank has its own, and may get rank 0's state."""
        settings = {} if self._why_dgl_must_sample() else sampler_settings(self._sampling().native)
        if self._items is not None and Group.current().size == 1:
            settings["seeds"] = self._schedule().digest
        return settings | {"batch_size": getattr(self.dataset, "batch_size", None), "shuffle": self.shuffle}

    def close(self) -> None:
        """Stop the workers, and free the memory that is kept between batches. Another loop starts new workers."""
        self._workers.close()
        self._workers.release_memory()
        if self._prefetcher:
            self._prefetcher.release_memory()
        self._iterator = None  # torch's persistent workers, if a hook needed them


def _is_fixed_list(dataset: Any) -> bool:
    """Whether a rank has the same seeds in every epoch. Under `use_ddp`, older releases of DGL deal them out anew."""
    if isinstance(dataset, dataloading.dataloader.DDPTensorizedDataset):
        return hasattr(dataset, "local_lower_bound")
    return type(dataset) is dataloading.dataloader.TensorizedDataset
