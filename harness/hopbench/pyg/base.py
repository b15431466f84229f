"""What the two loaders share."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch_geometric.sampler.base import NumNeighbors

from hopbench.errors import InputError, flag, one_of, quote
from hopbench.graphs import convert
from hopbench.graphs.arrays import as_ids, check_range
from hopbench.graphs.graph import Graph
from hopbench.graphs.pyg_stores import plain
from hopbench.loading.loader import Loader
from hopbench.processes.limits import usable_cores
from hopbench.pyg.filling import Filler
from hopbench.pyg.options import Options
from hopbench.sampling.batch import Batch
from hopbench.sampling.native import NeighborSampler
from hopbench.sampling.packed import input_id
from hopbench.sampling.seeds import read_seeds

# One thread relabels, so more than this only wait for it.
_MOST_THREADS = 8


def graph_of(data: Any, weight_attr: str | None, time_attr: str | None) -> Graph:
    return Graph.from_parts(convert.pyg_for_sampling(data, weight_attr, time_attr))


def sampling_rules(
    replace: bool, subgraph_type: Any, directed: bool, disjoint: bool, temporal_strategy: str, time_attr: str | None
) -> dict[str, Any]:
    """PyG's arguments as `NeighborSampler` takes them."""
    shapes = ("directional", "bidirectional", "induced")
    subgraph = one_of("subgraph_type", getattr(subgraph_type, "value", subgraph_type), shapes)
    if one_of("temporal_strategy", temporal_strategy, ("uniform", "last")) == "last" and time_attr is None:
        raise InputError("temporal_strategy='last' needs times: set time_attr")
    return {
        "replace": replace,
        "subgraph": subgraph if flag("directed", directed) else "induced",
        "disjoint": disjoint,
        "temporal": None if time_attr is None else temporal_strategy,
    }


class PygLoader:
    """Each `for` loop is an epoch, whose draws follow from torch's global generator or from `generator`."""

    def __init__(
        self,
        data: Any,
        graph: Graph,
        num_neighbors: Any,
        rules: dict[str, Any],
        seeds: Any,
        seed_time: Any,
        about_seeds: Callable[[Any, Batch], None],
        transform: Callable[[Any], Any] | None,
        filter_per_worker: bool | None,
        options: Options,
    ) -> None:
        if transform is not None and not callable(transform):
            raise InputError(f"transform must be a function from a batch to a batch, not {quote(transform)}")
        has_threads = bool(options.num_workers) and options.start_method == "thread"
        if filter_per_worker and options.num_workers and not has_threads:
            raise InputError(
                "worker processes do not gather attributes: leave out filter_per_worker, or multiprocessing_context"
            )
        fanouts, num_hops = _fanouts(graph, num_neighbors)
        threads = max(1, min(torch.get_num_threads(), int(usable_cores()), _MOST_THREADS))
        self._sampler = NeighborSampler(graph, fanouts, threads=1 if options.num_workers else threads, **rules)
        self._seeds = read_seeds(graph, self._sampler.spec, seeds, seed_time)
        in_workers = has_threads and filter_per_worker is not False
        self._filler = Filler(data, num_hops, 1 if in_workers else threads, about_seeds)
        self._loader = Loader(
            self._sampler,
            seeds,
            seed_time=seed_time,
            transform=None if in_workers else self._filler,
            worker_transform=self._filler if in_workers else None,
            shard=False,  # PyG's users split the seeds among ranks themselves
            **options.for_loader(),
        )
        self._options, self.transform = options, transform
        self.batch_size, self.num_workers, self.drop_last = options.batch_size, options.num_workers, options.drop_last
        self.dataset = range(len(self._seeds))
        if options.input_id is not None and len(options.input_id) != len(self.dataset):
            raise InputError(
                f"input_id has {len(options.input_id):,} values for {len(self.dataset):,} seeds: give one each"
            )

    @property
    def data(self) -> Any:
        """Its attributes may change between epochs. Its edges were copied when the loader was made."""
        return self._filler.data

    @data.setter
    def data(self, data: Any) -> None:
        self._filler.data = data

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Any]:
        self._loader.set_epoch(self._options.random_number())
        # A generator would be finished by an error, and a caller who went on would lose the rest in silence.
        return chain(map(self._finished, self._loader), self._ending())

    def _ending(self) -> Iterator[Any]:
        if not self._options.persistent_workers:
            self.close()
        yield from ()

    def __call__(self, index: Any) -> Any:
        """The batch of the seeds at these places."""
        places, schema, spec = as_ids(plain(index), "index"), self._sampler.graph.schema, self._sampler.spec
        check_range(places, len(self.dataset), "index", "the loader", "seed")
        seeds, times = (chosen := self._seeds.take(places.astype(np.int64))).as_given(schema, spec)
        batch = self._sampler.sample(seeds, self._options.random_number(), times)
        batch.input_id = input_id(schema, spec, chosen)
        return self._finished(self._filler(batch))

    def _finished(self, out: Any) -> Any:
        try:
            out = out if self.transform is None else self.transform(out)
        except StopIteration as error:  # or the loop would take it for the epoch's end
            raise RuntimeError("a transform raised StopIteration") from error
        return out.pin_memory() if self._options.pins and hasattr(out, "pin_memory") else out

    def close(self) -> None:
        """Stop the workers. Another loop starts new ones."""
        self._loader.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def _fanouts(graph: Graph, given: Any) -> tuple[Any, int]:
    """The fanouts as we take them, and how many hops were asked for: PyG allows none."""
    if isinstance(given, dict | NumNeighbors):
        try:
            numbers = given if isinstance(given, NumNeighbors) else NumNeighbors(given)
            given = NumNeighbors(numbers.values, numbers.default).get_values(
                list(graph.edge_types) if graph.typed else None
            )
        except ValueError as error:
            raise InputError(f"num_neighbors does not fit the graph: {error}") from None
    hops: Any = next(iter(given.values()), []) if isinstance(given, dict) else given
    num_hops = len(hops) if hasattr(hops, "__len__") else 1
    return given if num_hops else [0], num_hops
