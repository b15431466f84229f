"""What is to be tuned: one graph, its workload, and the backends that can be tried."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hopbench.backends.backend_info import BackendInfo, resolve_all
from hopbench.backends.base import requirements_of
from hopbench.backends.environments import left_out
from hopbench.backends.interpreters import default_python, is_importable
from hopbench.backends.registry import DROP_INS, FALLBACK_FOR, OURS
from hopbench.conformance.known_defects import require_known_excuses
from hopbench.schema.cell import Cell
from hopbench.supervisor.child_environment import packages_folder
from hopbench.timing.epoch_seeds import epoch_seeds
from hopbench.timing.graph_preparation import Preparation, has_features
from hopbench.timing.matrix import Matrix
from hopbench.timing.planning import lacks_attributes, plan_cells
from hopkernels.cache import cache_folder
from hopsampler.errors import InputError, one_of
from hopsampler.sampling.device import NO_DEVICE, has_driver
from hopsampler.sampling.placement import PLACEMENTS


def _backend_names(names: Sequence[str], are_chosen: bool, framework: str | None) -> list[str]:
    """The drop-in for the user's framework is tried too. That is the one named, or any that is installed here."""
    if framework is None:
        return [*names] if are_chosen else [*names, *filter(is_importable, DROP_INS)]
    by_framework = {environment.base.name: name for name, environment in DROP_INS.items()}
    drop_in = by_framework[one_of("--framework", framework, by_framework)]
    if not are_chosen:
        names = list(filter(default_python, DROP_INS[drop_in].base.backends))
    return list(dict.fromkeys([drop_in, *names]))


class Problem:
    """Building one validates the flags, which are those of a `Matrix`, and loads the graph."""

    def __init__(self, flags: dict[str, Any], framework: str | None = None) -> None:
        # Delivering batches to a GPU is more work than not doing so, so the two are not compared unless asked.
        placements = tuple(name for name, placement in PLACEMENTS.items() if placement.uses_gpu == has_driver())
        self.matrix = matrix = Matrix.from_flags(None, {}, {"placements": placements} | flags | {"levels": ("loader",)})
        for placement in matrix.placements:
            if PLACEMENTS[placement].uses_gpu and not has_driver():  # interpreted kernels have no time
                raise InputError(f"--placement {placement}: {NO_DEVICE}. Use cpu")
        names = _backend_names(matrix.backends, "backends" in flags, framework)
        self.backends = list(resolve_all(names, matrix.timeouts, matrix.placements).values())
        self.backends = sorted(self.backends, key=lambda backend: (backend.name not in OURS, self.is_spare(backend)))
        for backend in self.backends:
            require_known_excuses(backend)

        ((self.name, self.loaded),) = matrix.load_graphs().items()
        # The backends are compared with each other, so all must gather the same.
        skips_attributes = self.loaded.graph.has_named_attributes and any(map(lacks_attributes, self.backends))
        cell = next(plan_cells(matrix, self.name, self.loaded, self.backends[:1]))
        self.cell = replace(cell, skip_attributes=skips_attributes)
        preparation = Preparation.of(self.cell, self.loaded.graph)
        # Features that are in a file stay there, as they will in the user's program.
        self.graph = replace(preparation, feature_storage=None).apply(self.loaded.graph, cache_folder())
        self.has_generated_times = "time" in preparation.generated
        epoch_seeds(self.graph, self.cell)  # it refuses seeds that have nothing to sample
        self.graph.handle(packages_folder().parent)

        self.notes = [] if self.loaded.shape else [f"{self.name}: {'; '.join(self.loaded.notes)}"]
        if not has_features(self.graph):
            self.notes.append(
                "the graph has no features, and gathering them is much of a loader's work: see --feature-width"
            )
        if skips_attributes:
            self.notes.append("named attributes are not gathered, since a backend cannot gather them")
        if "backends" not in flags and not framework:
            self.notes += left_out(matrix.backends)

    def is_spare(self, backend: BackendInfo) -> bool:
        """Whether it gets only the time that the others leave, being a fallback for a kernel that is installed."""
        preferred = FALLBACK_FOR.get(backend.name)
        return bool(backend.absent) or any(other.name == preferred and not other.absent for other in self.backends)

    def share_of(self, backend: BackendInfo) -> int:
        """Its weight in the budget. Our loader has twice as many configurations, since its workers may be threads."""
        if self.is_spare(backend):
            return 0
        return 2 if backend.capabilities.our_loader or backend.name in OURS else 1

    def cell_of(self, backend: BackendInfo) -> Cell:
        """Under the backend's own frontier rule. Its configuration is still to be chosen."""
        return replace(self.cell, backend=backend.label, frontier=backend.capabilities.frontiers[0])

    def lacks(self, backend: BackendInfo, placement: str) -> str | None:
        cell = self.cell_of(backend)
        return backend.lacks(requirements_of(self.graph, cell.spec, cell.work.seeds == "links", placement))
