"""`Peer`: the base class of backends that wrap a third-party framework."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any, ClassVar

from hopbench.backends.base import FAR_AHEAD, Backend, Feed, Setup, capabilities_of, requirements_of
from hopbench.backends.common.peer_sampler import PeerSampler
from hopbench.backends.environments import install_command, installed_for
from hopbench.schema.capabilities import missing_capability
from hopsampler.errors import InputError, MissingPeerError, NoDeviceError, whole_number
from hopsampler.graph.graph import Graph, require_graph
from hopsampler.options import MAX_THREADS, PROCESS_START_METHODS
from hopsampler.sampling.algorithms import WALK
from hopsampler.sampling.device import NO_DEVICE, has_driver
from hopsampler.sampling.spec import WHOLE, Spec, require_spec


class Peer(Backend):
    """Creating one imports the framework, which must be installed in this interpreter.

    A subclass declares what the framework supports, and names the `PeerSampler` classes that do the work.
    """

    name: ClassVar[str]
    modules: ClassVar[tuple[str, ...]]  # imported on creation, and their versions are recorded
    start_methods: ClassVar[tuple[str, ...]] = PROCESS_START_METHODS
    sampler_class: ClassVar[type[PeerSampler]]
    batcher_class: ClassVar[type[PeerSampler]]  # for collections of small graphs
    walker_class: ClassVar[type[PeerSampler]]  # for random walks

    def __init__(self) -> None:
        self.kernels: set[str] = set()  # the kernels that ran, judging by the batches converted so far
        try:
            self._versions = {name: getattr(import_module(name), "__version__", None) for name in self.modules}
        except (ImportError, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise MissingPeerError(
                f"{self.name} cannot be imported by this interpreter ({cause}): {self._import_fix()}"
            ) from error

    def _import_fix(self) -> str:
        try:
            environment = installed_for(self.name)
        except ImportError:  # without platformdirs, the cache folder is unknown
            environment = None
        if environment:
            return f"run this under {environment.python}"
        return f"use another, or run `{install_command(self.name)}`"

    def require_gpu(self) -> None:
        """A framework's own CUDA kernels need a real GPU: Triton's interpreter cannot stand in for one."""
        import torch

        if torch.cuda.is_available():
            return
        if has_driver() and not torch.version.cuda:
            raise NoDeviceError(f"{NO_DEVICE} for this build of {self.name}: run `{install_command(self.name)} --cuda`")
        raise NoDeviceError(NO_DEVICE)

    def sampler(self, graph: Graph, spec: Spec, threads: int = 1) -> PeerSampler:
        """`threads` is set for the whole process, because the frameworks have no setting per sampler."""
        return self._make_sampler(graph, spec, Setup(threads=threads, tuned=False))

    def _make_sampler(self, graph: Graph, spec: Spec, setup: Setup) -> PeerSampler:
        import torch

        self._require_support(graph, spec, setup)
        torch.set_num_threads(whole_number("threads", setup.threads, 1, MAX_THREADS))
        if spec.algorithm == WALK:
            return self.walker_class(self, graph, spec, setup)
        sampler_class = self.batcher_class if spec.subgraph == WHOLE else self.sampler_class
        return sampler_class(self, graph, spec, setup)

    def _require_support(self, graph: Graph, spec: Spec, setup: Setup) -> None:
        require_spec(spec)
        needs = requirements_of(require_graph(graph), spec, placement=setup.placement)
        # The runner has already matched the partitioning, which a `Setup` does not name.
        needs = replace(needs, partition=self.partitions[0])
        if spec.num_hops:  # whole graphs and walks involve no frontier rule
            needs = replace(needs, frontier=spec.frontier)
        if missing := missing_capability(capabilities_of(type(self)), needs):
            alternative = "backend" if setup.placement == "cpu" else "backend or placement"
            raise InputError(f"{self.name} {missing}: use another {alternative}")

    def bare(
        self, graph: Graph, spec: Spec, batches: Sequence[Any], setup: Setup, seed_time: Sequence[Any] | None = None
    ) -> Feed:
        sampler = self._make_sampler(graph, spec.timed(seed_time is not None), setup)
        seed_times = seed_time or [None] * len(batches)
        epoch = sampler.bare(list(map(sampler.translate_seeds, batches, seed_times)))
        sampler.seed(setup.seed)
        return Feed(epoch, sampler.to_batch_or_violation, reseed=lambda: sampler.seed(_validation_seed(setup)))

    def loader(self, graph: Graph, spec: Spec, seeds: Any, setup: Setup, seed_time: Any = None) -> Feed:
        sampler = self._make_sampler(graph, spec.timed(seed_time is not None), setup)
        sampler.seed(setup.seed)
        # Torch stops a loader's workers when the loader is dropped, so this list holds the only reference to it.
        loaders = [sampler.loader(sampler.translate_seeds(seeds, seed_time))]
        return Feed(
            epoch=lambda: loaders[0],
            to_batch=sampler.to_batch_or_violation,
            reseed=lambda: sampler.seed(_validation_seed(setup)),
            close=loaders.clear,
            to_blocks=sampler.to_blocks,
            overwrite=sampler.overwrite,
        )

    def proof(self) -> dict[str, Any]:
        versions = {name: str(version) for name, version in self._versions.items() if version}
        return {"versions": versions, "kernel": ", ".join(sorted(self.kernels))}


def _validation_seed(setup: Setup) -> int:
    """A seed that the timed rounds did not use, for the batches that are validated."""
    return setup.seed + FAR_AHEAD - 1
