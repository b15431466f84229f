"""What is to be tuned: one graph, its work, and the backends that can be tried."""

from dataclasses import replace
from typing import Any

from hopbench.backends.base import needs_of
from hopbench.backends.environments import left_out
from hopbench.errors import InputError
from hopbench.running.cell import Cell
from hopbench.running.contenders import Contender, resolve_all
from hopbench.running.environment import packages_folder
from hopbench.running.matrix import Matrix
from hopbench.running.seeds import epoch_seeds
from hopbench.sampling.placement import PLACEMENTS
from hopbench.sampling.site import NO_DEVICE, has_driver


class Problem:
    """Building one checks the flags, which are a `Matrix`'s, and loads the graph."""

    def __init__(self, flags: dict[str, Any]) -> None:
        # Batches that reach a GPU are other work than those that do not, so the two are not compared unless asked.
        placements = tuple(name for name, own in PLACEMENTS.items() if own.uses_gpu == has_driver())
        self.matrix = matrix = Matrix.from_flags(None, {}, {"placements": placements} | flags | {"levels": ("loader",)})
        for placement in matrix.placements:
            if PLACEMENTS[placement].uses_gpu and not has_driver():  # interpreted kernels have no time
                raise InputError(f"--placement {placement}: {NO_DEVICE}. Use cpu")
        contenders = resolve_all(matrix.backends, matrix.patience, matrix.placements)
        self.contenders = list(contenders.values())  # `is_spare` reads it
        self.contenders = sorted(self.contenders, key=lambda own: (own.name != "native", self.is_spare(own)))
        ((self.name, self.loaded),) = matrix.load_graphs().items()
        self.graph = self.loaded.graph
        self.cell = next(matrix.cells(self.name, self.loaded, self.contenders[:1]))
        epoch_seeds(self.graph, self.cell)  # it refuses seeds that have nothing to sample
        self.graph.handle(packages_folder().parent)
        self.notes = [f"{self.name}: {'; '.join(self.loaded.notes)}"] * (not self.loaded.shape)
        if all(self.graph.features(name) is None for name in self.graph.node_types):
            self.notes.append(
                "the graph has no features, and gathering them is much of a loader's work: see --feature-width"
            )
        self.notes += [] if "backends" in flags else left_out(matrix.backends)

    def is_spare(self, contender: Contender) -> bool:
        """Whether it gets only the time that others leave. PyG itself uses torch-sparse only if it lacks pyg-lib."""
        has_pyg_lib = any(own.name == "pyg-lib" and not own.absent for own in self.contenders)
        return bool(contender.absent) or (contender.name == "torch-sparse" and has_pyg_lib)

    def share_of(self, contender: Contender) -> int:
        """Of the budget. Our loader has twice the set-ups of a framework's, since its workers may be threads too."""
        return 0 if self.is_spare(contender) else 1 + contender.our_loader

    def cell_of(self, contender: Contender) -> Cell:
        """Under the backend's own frontier rule. Its set-up is still to be chosen."""
        return replace(self.cell, backend=contender.label, frontier=contender.frontiers[0])

    def lacks(self, contender: Contender, placement: str) -> str | None:
        cell = self.cell_of(contender)
        return contender.lacks(typed=cell.typed, needs=needs_of(self.graph, cell.spec, False), placement=placement)
