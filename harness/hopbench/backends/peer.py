"""A framework as a backend."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, ClassVar

from hopbench.backends.base import FAR_AHEAD, Backend, Feed, Setup, lacking_at, needs_of
from hopbench.backends.environments import install_command, installed_for
from hopbench.backends.peer_sampler import PeerSampler
from hopbench.errors import InputError, MissingPeerError, NoDeviceError, listing, quote, whole_number
from hopbench.graphs.graph import Graph, require_graph
from hopbench.loading.pipeline import PROCESSES
from hopbench.sampling.base import MAX_THREADS
from hopbench.sampling.site import NO_DEVICE, has_driver
from hopbench.sampling.spec import WHOLE, Spec, require_spec


class Peer(Backend):
    """A framework that must be importable in this process. Creating one imports it."""

    name: ClassVar[str]
    modules: ClassVar[tuple[str, ...]]
    start_methods: ClassVar[tuple[str, ...]] = PROCESSES
    sampler_class: ClassVar[type[PeerSampler]]
    batcher_class: ClassVar[type[PeerSampler]]  # for small graphs

    def __init__(self) -> None:
        self.kernels: set[str] = set()  # those that the batches so far show signs of
        try:
            self._versions = {name: getattr(import_module(name), "__version__", None) for name in self.modules}
        except (ImportError, OSError) as error:
            try:
                environment = installed_for(self.name)
            except ImportError:  # without platformdirs, the cache folder is unknown
                environment = None
            fix = (
                f"run this under {environment.python}"
                if environment
                else f"use another, or run `{install_command(self.name)}`"
            )
            cause = str(error).partition("\n")[0]
            raise MissingPeerError(f"{self.name} cannot be imported by this interpreter ({cause}): {fix}") from error

    def require_gpu(self) -> None:
        """The interpreter is no stand-in for a framework's own kernels."""
        import torch

        if not torch.cuda.is_available():
            fix = f" for this build of {self.name}: run `{install_command(self.name)} --cuda`"
            raise NoDeviceError(NO_DEVICE + fix * (has_driver() and not torch.version.cuda))

    def sampler(self, graph: Graph, spec: Spec, threads: int = 1) -> PeerSampler:
        """`threads` is set for the whole process, which is the only way that the frameworks have."""
        return self._prepared(graph, spec, Setup(threads=threads, tuned=False))

    def _prepared(self, graph: Graph, spec: Spec, setup: Setup) -> PeerSampler:
        import torch

        require_spec(spec)
        if spec.frontier not in self.frontiers and spec.subgraph != WHOLE:
            raise InputError(f"{self.name} has no frontier rule {quote(spec.frontier)}: use {listing(self.frontiers)}")
        if absent := lacking_at(self, setup.placement, needs_of(require_graph(graph), spec, links=False)):
            fix = "use another backend" + " or placement" * (setup.placement != "cpu")
            raise InputError(f"{self.name} has no {absent}: {fix}")
        torch.set_num_threads(whole_number("threads", setup.threads, 1, MAX_THREADS))
        return (self.batcher_class if spec.subgraph == WHOLE else self.sampler_class)(self, graph, spec, setup)

    def bare(
        self, graph: Graph, spec: Spec, batches: Sequence[Any], setup: Setup, seed_time: Sequence[Any] | None = None
    ) -> Feed:
        sampler = self._prepared(graph, spec.timed(seed_time is not None), setup)
        epoch = sampler.bare(list(map(sampler.given, batches, seed_time or [None] * len(batches))))
        sampler.seed(setup.seed)
        return Feed(epoch, sampler.to_checked, reseed=lambda: sampler.seed(setup.seed + FAR_AHEAD - 1))

    def loader(self, graph: Graph, spec: Spec, seeds: Any, setup: Setup, seed_time: Any = None) -> Feed:
        sampler = self._prepared(graph, spec.timed(seed_time is not None), setup)
        sampler.seed(setup.seed)
        loaders = [sampler.loader(sampler.given(seeds, seed_time))]
        return Feed(
            lambda: loaders[0],
            sampler.to_checked,
            reseed=lambda: sampler.seed(setup.seed + FAR_AHEAD - 1),
            close=loaders.clear,  # torch stops a loader's workers when the loader is dropped
            to_blocks=sampler.to_blocks,
            overwrite=sampler.overwrite,
        )

    def proof(self) -> dict[str, Any]:
        versions = {name: str(version) for name, version in self._versions.items() if version}
        return {"versions": versions, "kernel": ", ".join(sorted(self.kernels))}
