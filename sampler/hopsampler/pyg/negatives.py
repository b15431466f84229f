"""Draws uniform negatives with hopbench's kernels, for PyG's own code to lay out."""

import math
from typing import Any

import numpy as np
import torch
from torch_geometric.sampler import EdgeSamplerInput, NegativeSampling

from hopsampler.graph.derived_indexes import derive, nodes_by_time
from hopsampler.graph.graph import Graph
from hopsampler.graph.schema import EDGE
from hopsampler.sampling.links import DESTINATION_STREAM, SOURCE_STREAM, draw_negatives_below


def is_uniform(config: NegativeSampling) -> bool:
    """A subclass may draw in any way, and so does not count."""
    has_weights = any(value is not None for name, value in vars(config).items() if name.endswith("weight"))
    return not has_weights and type(config).sample is NegativeSampling.sample


class UniformNegatives(NegativeSampling):  # type: ignore[misc]
    """The negatives of one batch. They depend on its key alone.

    With node times, each is uniform among the nodes that exist at its link's time, where PyG retries five times and
    then takes the oldest node. If no node exists by then, both take the oldest.
    """

    def __init__(self, config: NegativeSampling, graph: Graph, links: EdgeSamplerInput, key: int) -> None:
        super().__init__(config.mode, config.amount)
        self._graph = graph
        self._links = links
        self._key = key
        self._endpoints = iter(("src", "dst") if config.is_binary() else ("dst",))

    def sample(self, num_samples: int, endpoint: Any, num_nodes: Any = None) -> torch.Tensor:
        if not isinstance(endpoint, str):  # PyG 2.5 does not name it
            endpoint, num_nodes = next(self._endpoints), endpoint
        source_type, _, destination_type = self._links.input_type or EDGE
        node_type, stream = (
            (source_type, SOURCE_STREAM) if endpoint == "src" else (destination_type, DESTINATION_STREAM)
        )
        if self._links.time is None or self._graph.node_times(node_type) is None:
            return torch.from_numpy(draw_negatives_below(np.full(num_samples, num_nodes), self._key, stream))
        by_time = derive(self._graph, nodes_by_time, node_type).contents.arrays
        # PyG lists every link's first negative, then every link's second, and so on.
        times = np.tile(self._links.time.numpy(), math.ceil(self.amount))[:num_samples]
        num_candidates = np.searchsorted(by_time["times"], times, side="right").clip(min=1)
        return torch.from_numpy(by_time["nodes"][draw_negatives_below(num_candidates, self._key, stream)])
