"""The adapter for `hopbench.dgl`. It gives the drop-in loader the same input as DGL's own gets."""

from typing import Any, ClassVar

from hopbench.backends.common.torch_workers import worker_options
from hopbench.backends.dgl.adapter import Dgl, DglPeer, DglSampler
from hopbench.backends.native.adapter import native_proof
from hopsampler.options import START_METHODS


class DropInSampler(DglSampler):
    def gains_from_int32(self) -> bool:
        return False

    def _dataloading(self) -> Any:
        import hopbench.dgl

        return hopbench.dgl

    def _new_labor_sampler(self, prefetched: dict[str, Any]) -> Any:
        """It follows torch's generator."""
        return self._dataloading().LaborSampler(self._dgl_fanouts(), **prefetched)

    def _worker_options(self) -> dict[str, Any]:
        options = worker_options(self.setup, worker_init=None)
        options.pop("persistent_workers", None)  # they are by default
        return options

    def _note_kernel(self, input_block: Any) -> None:
        """`DropIn.proof` names it."""


class DropIn(DglPeer):
    name = "hopbench.dgl"
    modules = ("dgl", "numba")
    algorithms = ("neighbor", "labor")
    start_methods = START_METHODS
    abilities = ("weighted", "links", "triplet", "strict-binary", "exclude", "attributes")
    sampler_class = DropInSampler
    unpromised: ClassVar = {"strict-negatives": Dgl.unpromised["strict-negatives"]}  # DGL's code draws them

    def proof(self) -> dict[str, Any]:
        return native_proof(super().proof()["versions"])
