"""The base classes of a project's asv suites. See docs/reference/asv.md."""

from hopbench.tracking.default_cells import DEFAULT_CELLS
from hopbench.tracking.suites.series import Cells, Checks, Counts, Figure, FirstBatch, Speed, Training, unit

__all__ = ["DEFAULT_CELLS", "Cells", "Checks", "Counts", "Figure", "FirstBatch", "Speed", "Training", "unit"]
