"""A script that counts the instructions of an older hopbench: `python public_api_child.py JOBS.json COUNTS.json`.

It uses only what has been public since the first commit with an entry point. The seeds and the counted loop are
those of `hopbench run --count`, so both give one series.
"""

import gc
import json
import sys
from pathlib import Path
from runpy import run_path
from typing import Any, TypedDict


class Job(TypedDict):
    graph: str
    scale: float
    spec: dict[str, Any]
    level: str
    seed: int
    seed_type: str | None  # None on a homogeneous graph
    batches: list[list[int]]  # of seeds


def _feed_of(job: Job) -> Any:
    import numpy as np

    import hopbench as hb

    def seeds(ids: list[Any]) -> Any:
        array = np.array(ids, np.int64).ravel()
        return {job["seed_type"]: array} if job["seed_type"] else array

    backend = hb.get_backend("native")
    graph = hb.load_graph(job["graph"], scale=job["scale"])
    spec = hb.Spec(**job["spec"], features=job["level"] == "loader")
    setup = hb.Setup(batch_size=len(job["batches"][0]), seed=job["seed"])
    if job["level"] == "sampler":
        return backend.bare(graph, spec, [seeds(batch) for batch in job["batches"]], setup)
    return backend.loader(graph, spec, seeds(job["batches"]), setup)


def main(jobs_file: str, counts_file: str) -> None:
    gc.disable()  # imports are faster
    count_epoch = run_path(str(Path(__file__).with_name("callgrind.py")))["count_epoch"]
    counts = []
    for job in json.loads(Path(jobs_file).read_text()):
        feed = _feed_of(job)
        counts.append(count_epoch(feed.epoch))
        feed.close()
    Path(counts_file).write_text(json.dumps(counts))


if __name__ == "__main__":
    main(*sys.argv[1:])
