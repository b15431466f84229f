"""The adapter for `hopbench.pyg`. It gives the drop-in loaders the same input as PyG's own get."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, ClassVar

from hopbench.backends.common.torch_workers import worker_options
from hopbench.backends.common.translation import PeerSeeds
from hopbench.backends.native.adapter import native_proof
from hopbench.backends.pyg.adapter import Pyg, PygSampler
from hopsampler.options import START_METHODS


class DropInSampler(PygSampler):
    @cached_property
    def _sampler(self) -> Any:
        from hopsampler.pyg.sampler import NeighborSampler

        gpu = self._gpu_options() if self.setup.place.samples_on_gpu else {}
        reverse_types = None
        if self.spec.exclude == "reverse" and self.graph.typed:
            aliases = self.edge_aliases
            reverse_types = {
                aliases[edge_type]: reverse and aliases[reverse]
                for edge_type, reverse in (self.spec.reverse_types or {}).items()
            }
        return self._build_sampler(
            NeighborSampler,
            algorithm=self.spec.algorithm,
            exclude=self.spec.exclude,
            reverse_types=reverse_types,
            **gpu,
        )

    def _gpu_options(self) -> dict[str, str]:
        return {"device": self.setup.device, "placement": self.setup.placement} if self.setup.place.uses_gpu else {}

    def _require_id_dtype(self) -> None:
        """It takes any."""

    def _select_kernel(self) -> None:
        """It uses neither of PyG's."""

    def _note_kernel(self, batch: Any) -> None:
        """`DropIn.proof` names it."""

    def loader(self, seeds: PeerSeeds) -> Iterable[Any]:
        from hopsampler.pyg.link_neighbor_loader import LinkNeighborLoader
        from hopsampler.pyg.neighbor_loader import NeighborLoader

        input_type, ids, times = self._unpack(seeds)
        inputs = (input_type, ids) if input_type else ids
        data = self._make_data(self.node_data(), self.edge_data())
        options: dict[str, Any] = {
            "neighbor_sampler": self._sampler,
            "time_attr": "edge_time" if self.spec.temporal else None,
            "batch_size": self.setup.batch_size,
            **worker_options(self.setup, worker_init=None),
            **self._gpu_options(),
        }
        options.pop("persistent_workers", None)  # they are by default
        if self.setup.worker_transform:
            options |= {"transform": self.setup.worker_transform, "filter_per_worker": True}
        fanouts = self._sampler.num_neighbors
        if seeds.link_type:
            return LinkNeighborLoader(
                data, fanouts, inputs, seeds.label, times, neg_sampling=self._negative_sampling, **options
            )
        return NeighborLoader(data, fanouts, inputs, times, **options)


class DropIn(Pyg):
    name = "hopbench.pyg"
    modules = ("torch_geometric", "numba")
    algorithms = ("neighbor", "labor", "labor-exact")
    start_methods = START_METHODS
    abilities: ClassVar[tuple[str, ...]] = (
        "weighted",
        "temporal",
        "most-recent",
        "disjoint",
        "induced",
        "bidirectional",
        "links",
        "triplet",
        "binary",
        "exclude",
        "attributes",
    )
    placements = ("cpu", "cpu-to-cuda", "cuda-graph")  # it gathers attributes where they are, which is the host here
    gpu_abilities = abilities
    sampler_class = DropInSampler
    unpromised: ClassVar = {"mixed-seeds": Pyg.unpromised["mixed-seeds"]}

    def proof(self) -> dict[str, Any]:
        return native_proof(super().proof()["versions"])
