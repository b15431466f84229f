"""`PeerSampler`: a framework's sampler and loader for one graph and spec, behind hopbench's sampler API."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Protocol

from hopbench.backends.base import Setup, overwrite_features
from hopbench.backends.common.translation import PeerSeeds, Translation
from hopbench.oracle.batch_arrays import MalformedError
from hopsampler.graph.graph import Graph
from hopsampler.sampling.base import check_key
from hopsampler.sampling.batch import Batch, map_tensors
from hopsampler.sampling.blocks import Block, blocks_of
from hopsampler.sampling.seeds import read_seeds
from hopsampler.sampling.spec import Spec


class SamplerOwner(Protocol):
    """What a sampler needs from the backend that created it."""

    name: ClassVar[str]
    kernels: set[str]  # the sampler adds the name of each kernel that it sees evidence of

    def sampler(self, graph: Graph, spec: Spec, threads: int = 1) -> "PeerSampler": ...


class PeerSampler(Translation):
    """A subclass defines `bare`, `loader` and `to_batch`.

    In the methods below, `result` is one batch from `bare` or `loader`, in the framework's own format.
    """

    def __init__(self, peer: SamplerOwner, graph: Graph, spec: Spec, setup: Setup) -> None:
        super().__init__(graph, spec, setup)
        self.peer = peer

    def seed(self, key: int) -> None:
        """Seed the framework's global random generator."""
        import torch

        torch.manual_seed(key)

    def bare(self, batches: Sequence[PeerSeeds]) -> Callable[[], Iterable[Any]]:
        """A function that runs the framework's sampler alone on every batch. Results carry the input's edge ids."""
        raise NotImplementedError

    def loader(self, seeds: PeerSeeds) -> Iterable[Any]:
        """The framework's own loader, which also gathers features and attributes if the spec asks for them."""
        raise NotImplementedError

    def to_batch(self, result: Any) -> Batch:
        """Convert a result on the CPU to a `Batch`. This must not repair mistakes, which the oracle has to see."""
        raise NotImplementedError

    def to_blocks(self, result: Any) -> tuple[list[Block], dict[str, Any]]:
        """Convert a loader's result to the layers and features that a model takes."""
        return blocks_of(self.to_batch_on_device(result))

    def overwrite(self, result: Any, nodes: Any, update: Callable[[Any], Any]) -> None:
        """See `Feed.overwrite`."""
        overwrite_features(self.payload(result), nodes, update)

    def payload(self, result: Any) -> Any:
        """The tensors and graphs of a result that must be on the GPU under a GPU placement."""
        return result

    def to_batch_on_device(self, result: Any) -> Batch:
        """`to_batch` for a result on any device. The batch is on the GPU only if the whole payload was."""
        if not self.setup.place.uses_gpu:
            return self.to_batch(result)
        on_gpu: list[bool] = []
        map_tensors(self.payload(result), lambda value: on_gpu.append(_is_on_gpu(value)))
        batch = self.to_batch(map_tensors(result, lambda value: value.to("cpu")))
        return batch.to(self.setup.device) if on_gpu and all(on_gpu) else batch

    def to_batch_or_violation(self, result: Any) -> Any:
        """For the oracle: a result that is too malformed to convert becomes a violation."""
        try:
            return self.to_batch_on_device(result)
        except MalformedError as error:
            return error.violation

    def to_sampling_device(self, seeds: Any) -> Any:
        """Move seeds to the device that should sample. A framework samples where its seeds are."""
        if not self.setup.place.samples_on_gpu:
            return seeds
        return map_tensors(seeds, lambda ids: ids.to(self.setup.device))

    def sample(self, seeds: Any, key: int = 0, seed_time: Any = None) -> Batch:
        """Like `NeighborSampler.sample`. Ids are validated first, and `key` seeds the framework's global generator."""
        if seed_time is not None and not self.spec.temporal:
            temporal_sampler = self.peer.sampler(self.graph, self.spec.timed(), self.setup.threads)
            return temporal_sampler.sample(seeds, key, seed_time)
        seeds, seed_time = read_seeds(self.graph, self.spec, seeds, seed_time).as_sample_arguments(
            self.graph.schema, self.spec
        )
        key = check_key("key", key)
        self.seed(key)
        epoch = self.bare([self.translate_seeds(seeds, seed_time)])
        (result,) = epoch()
        batch = self.to_batch(result)
        if self.spec.num_hops:
            self.gather_into(batch)
        batch.key = key
        return batch


def _is_on_gpu(tensor_or_graph: Any) -> bool:
    if hasattr(tensor_or_graph, "is_cuda"):
        return bool(tensor_or_graph.is_cuda)
    return bool(tensor_or_graph.device.type == "cuda")
