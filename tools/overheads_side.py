"""One side of `tools.overheads`. It uses only what the first release has, unless a request names a later option."""

import json
import sys
import time
from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

import hopbench as hb

ROUND_SECONDS = 0.02


def prepare(
    graph: hb.Graph, seed_type: str, fanouts: list[int], batch_size: int, loader: bool, options: dict[str, Any]
) -> Callable[[], float]:
    """Returns a function that times one round, in seconds per batch."""
    sampler = hb.NeighborSampler(graph, fanouts, features=False, **options)
    num_batches = max(4, 2048 // batch_size)
    ids = np.random.RandomState(0).randint(graph.schema.num_nodes[seed_type], size=(num_batches, batch_size))
    all_seeds, *batch_seeds = ({seed_type: part} if graph.typed else part for part in (ids.ravel(), *ids))
    batches, keys = hb.Loader(sampler, all_seeds, batch_size), count()

    def epoch() -> None:
        """Each batch is held until the next one is there, as in a training loop."""
        if loader:
            for _batch in batches:
                pass
        else:
            for seeds in batch_seeds:
                _batch = sampler.sample(seeds, next(keys))

    def time_round() -> float:
        epoch()  # refills the caches
        start, num_epochs = time.perf_counter(), 0
        while (seconds := time.perf_counter() - start) < ROUND_SECONDS:
            epoch()
            num_epochs += 1
        return seconds / (num_epochs * num_batches)

    return time_round


if __name__ == "__main__":
    graphs: dict[str, hb.Graph] = {}
    prepared: dict[str, Callable[[], float]] = {}
    for line in sys.stdin:
        if line not in prepared:
            settings = json.loads(line)
            name = settings.pop("graph")
            if name not in graphs:
                graphs, prepared = {name: hb.load_graph(name)}, {}
            graphs[name].page_in()
            prepared[line] = prepare(graphs[name], **settings)
            prepared[line]()
        print(prepared[line](), flush=True)
