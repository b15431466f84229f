"""The native loader by where the graph and the work are. A placement that a commit lacks is skipped."""

from . import series
from .series import ARXIV, LOADER


class Loader(series.Speed):
    fixed = ARXIV | LOADER | {"batch_size": 1024, "batches": 8}
    axes = {"placement": ["cpu", "cpu-to-cuda", "pinned", "cuda-graph", "cuda"]}
