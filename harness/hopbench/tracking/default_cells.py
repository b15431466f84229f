"""What is measured in a project that lists no cells of its own. The sizes suit even a sampler in pure Python."""

from typing import Any

_EPOCH = {"fanouts": [10, 5], "batch_size": 256, "batches": 4}
DEFAULT_CELLS: dict[str, dict[str, Any]] = {
    "sampler": {"graph": "arxiv-like", "level": "sampler", **_EPOCH},
    "heterogeneous": {"graph": "mag-like", "scale": 0.1, "level": "sampler", **_EPOCH},
    "loader": {"graph": "arxiv-like", "level": "loader", **_EPOCH},
    "workers": {"graph": "arxiv-like", "level": "loader", "workers": 2, "start_method": "fork", **_EPOCH, "batches": 8},
}
