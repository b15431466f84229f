"""The interface that every sampler implements, and that `Loader` and the harness rely on."""

from typing import Any, Protocol

from hopsampler.graph.graph import Graph
from hopsampler.sampling.batch import Batch
from hopsampler.sampling.spec import Spec


class Sampler(Protocol):
    """Samples batches from a graph according to a spec. It may be hopbench's, another framework's or a user's."""

    @property
    def graph(self) -> Graph: ...

    @property
    def spec(self) -> Spec: ...

    def sample(self, seeds: Any, key: int = 0) -> Batch:
        """Sample one batch. A temporal sampler also takes `seed_time`."""
