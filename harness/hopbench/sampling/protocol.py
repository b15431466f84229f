"""The one sampler API."""

from typing import Any, Protocol

from hopbench.graphs.graph import Graph
from hopbench.sampling.batch import Batch
from hopbench.sampling.spec import Spec


class Sampler(Protocol):
    """Anything that draws batches of a graph by a spec: ours, another framework's or a researcher's."""

    @property
    def graph(self) -> Graph: ...

    @property
    def spec(self) -> Spec: ...

    def sample(self, seeds: Any, key: int = 0) -> Batch:
        """One that samples by time also takes `seed_time`."""
