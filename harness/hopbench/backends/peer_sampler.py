"""A framework's sampler behind our API."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hopbench.backends.base import Setup, overwrite_features
from hopbench.backends.translation import Given, Translation
from hopbench.checks.form import MalformedError
from hopbench.graphs.graph import Graph
from hopbench.sampling.base import check_key
from hopbench.sampling.batch import Batch, each_movable
from hopbench.sampling.blocks import Block, blocks_of
from hopbench.sampling.seeds import read_seeds
from hopbench.sampling.spec import WHOLE, Spec

if TYPE_CHECKING:
    from hopbench.backends.peer import Peer


class PeerSampler(Translation):
    def __init__(self, peer: "Peer", graph: Graph, spec: Spec, setup: Setup) -> None:
        super().__init__(graph, spec, setup)
        self.peer = peer

    def seed(self, key: int) -> None:
        """Seed the framework's global generator."""
        import torch

        torch.manual_seed(key)

    def bare(self, batches: Sequence[Given]) -> Callable[[], Iterable[Any]]:
        """A function that runs the framework's bare sampler on each of `batches`, input edge ids included."""
        raise NotImplementedError

    def loader(self, seeds: Given) -> Iterable[Any]:
        """The framework's own loader, which also gathers attributes if the spec asks for them."""
        raise NotImplementedError

    def to_batch(self, result: Any) -> Batch:
        """What `bare` or `loader` gave, as a `Batch`. It repairs nothing."""
        raise NotImplementedError

    def to_blocks(self, result: Any) -> tuple[list[Block], dict[str, Any]]:
        """What `loader` gave, as a model takes it."""
        return blocks_of(self.to_delivered(result))

    def overwrite(self, result: Any, nodes: Any, update: Callable[[Any], Any]) -> None:
        """As `Feed.overwrite`."""
        overwrite_features(self.delivered_parts(result), nodes, update)

    def delivered_parts(self, result: Any) -> Any:
        """The tensors and graphs, of what `bare` or `loader` gave, that a GPU placement must put on the GPU."""
        return result

    def to_delivered(self, result: Any) -> Batch:
        """`to_batch`, which works on the host, with the batch then put back where the framework delivered it."""
        if not self.setup.place.uses_gpu:
            return self.to_batch(result)
        on_gpu: list[bool] = []
        each_movable(self.delivered_parts(result), lambda part: on_gpu.append(_is_on_gpu(part)))
        batch = self.to_batch(each_movable(result, lambda part: part.to("cpu")))
        return batch.to(self.setup.device) if on_gpu and all(on_gpu) else batch

    def to_sampling_device(self, seeds: Any) -> Any:
        """A framework samples where its seeds are."""
        return each_movable(seeds, lambda ids: ids.to(self.setup.device)) if self.setup.place.samples_on_gpu else seeds

    def to_checked(self, result: Any) -> Any:
        """`to_batch` for the oracle: what can be no batch becomes a violation."""
        try:
            return self.to_delivered(result)
        except MalformedError as error:
            return error.violation

    def sample(self, seeds: Any, key: int = 0, seed_time: Any = None) -> Batch:
        """As `NeighborSampler.sample`. Ids are checked first, and the key seeds the framework's global generator."""
        if seed_time is not None and not self.spec.temporal:
            return self.peer.sampler(self.graph, self.spec.timed(), self.setup.threads).sample(seeds, key, seed_time)
        checked = read_seeds(self.graph, self.spec, seeds, seed_time).as_given(self.graph.schema, self.spec)
        self.seed(key := check_key("key", key))
        (result,) = self.bare([self.given(*checked)])()
        batch = self.to_batch(result)
        if self.spec.subgraph != WHOLE:
            self.gather_into(batch)
        batch.key = key
        return batch

    def set_links(self, batch: Batch, index: Any, num_links: int, label: Any) -> None:
        """`label` may be that of the seed links alone, or None, where a framework tells negatives by their place."""
        import torch

        if label is None and self.spec.negatives:
            label = torch.ones(num_links)
        if label is not None and len(label) == num_links:
            label = torch.cat([label, label.new_zeros(index.shape[1] - num_links, *label.shape[1:])])
        batch.link_index, batch.num_links, batch.link_label = index.long(), num_links, label
        batch.link_type = self.link_type if self.graph.typed else None

    def count_seeds_only(self, batch: Batch, seeds: Mapping[str, int]) -> None:
        """The frameworks give no counts for induced and bidirectional batches, and only the seeds' is checked."""
        batch.num_sampled_edges, rest = None, [0] * (self.spec.num_hops - 1)
        batch.num_sampled_nodes = {
            name: [seeds.get(name, 0), len(ids) - seeds.get(name, 0), *rest] for name, ids in batch.node.items()
        }


def _is_on_gpu(part: Any) -> bool:
    return bool(part.is_cuda if hasattr(part, "is_cuda") else part.device.type == "cuda")


def follow_owners(batch: Batch) -> None:
    """Give a disjoint batch the `batch` vector that its edges imply, where a framework has none, or another."""
    import torch

    batch.batch, first = {}, 0
    for name in sorted(batch.node):
        seeds = batch.num_sampled_nodes[name][0]
        batch.batch[name] = torch.zeros_like(batch.node[name])
        batch.batch[name][:seeds] = torch.arange(first, first := first + seeds)
    for _ in next(iter(batch.num_sampled_nodes.values()))[1:]:
        for kind, row in batch.row.items():
            batch.batch[kind[0]][row] = batch.batch[kind[2]][batch.col[kind]]


def worker_options(setup: Setup, init: Callable[[int], None] | None) -> dict[str, Any]:
    """The arguments that every torch `DataLoader` takes for its workers."""
    if not setup.workers:
        return {}
    warnings.filterwarnings("ignore", "This DataLoader will create")  # the record marks oversubscribed cells
    return {
        "num_workers": setup.workers,
        "multiprocessing_context": setup.start_method,
        "persistent_workers": setup.tuned,
        "worker_init_fn": init,
        "timeout": setup.timeout or 0,
    }


@dataclass(frozen=True)
class _Then:
    first: Callable[[Any], Any]
    second: Callable[[Any], Any]

    def __call__(self, items: Any) -> Any:
        return self.second(self.first(items))


def with_worker_step(loader: Any, setup: Setup) -> Any:
    """A torch `DataLoader`, with the set-up's `worker_transform` at the end of its collate function."""
    if setup.worker_transform:
        loader.collate_fn = _Then(loader.collate_fn, setup.worker_transform)
    return loader
