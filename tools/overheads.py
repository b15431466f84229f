"""Measures the time around the kernels, as ratios of interleaved rounds, into results/overheads.json.

python -m tools.overheads

That is the loader, a second thread and the options that ask for less, each against the bare sampler; and the bare
sampler and the first batch after an install, against the first release.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hopbench.schema.machine import describe_machine
from hopkernels.cache import CACHE_VARIABLE
from tools.records import DATA_VARIABLE, FOLDER
from tools.two_trees import FIRST_RELEASE, ROOT, checked_out, environment_of, side_of

PATH = FOLDER.parent / "overheads.json"
ROUNDS, COLD_ROUNDS = 21, 5
BATCH_SIZES = (32, 256, 1024)
# With their seeds' type and their fanouts.
LARGE_GRAPHS = {
    "arxiv-like": ("node", [15, 10, 5]),
    "products-like": ("node", [15, 10, 5]),
    "mag-like": ("paper", [25, 10]),
    "genes/genes.toml": ("gene", [25, 10]),
}
SMALL_GRAPHS = {"cora/cora.cites": ("node", [15, 10, 5]), "codex-s": ("entity", [15, 10, 5])}
# Whether each runs on the first release, whether it is a loader, and the sampler's options.
VARIANTS: dict[str, tuple[bool, bool, dict[str, Any]]] = {
    "first release": (True, False, {}),
    "bare": (False, False, {}),
    "loader": (False, True, {}),
    "two threads": (False, False, {"threads": 2}),
    "less": (False, False, {"edge_ids": False, "id_dtype": "int32"}),
}
_FIRST_BATCHES = """
import time, numpy as np, torch, hopbench as hb
sampler = hb.NeighborSampler(hb.load_graph("tiny"), [10, 5])
start = time.perf_counter()
print([sampler.sample(np.arange(100), key) and time.perf_counter() - start for key in range(2)])
"""


def batch_times(base: Path, data: Path) -> Iterator[dict[str, Any]]:
    """The seconds per batch of every variant in every round. Rounds go forwards and backwards in turn."""
    program = str(ROOT / "tools" / "overheads_side.py")
    with side_of(ROOT, program) as current, side_of(base, program) as first_release:
        for graph, (seed_type, fanouts) in (LARGE_GRAPHS | SMALL_GRAPHS).items():
            source = str(data / graph) if (data / graph).exists() else graph
            for batch_size in BATCH_SIZES:
                settings = {"graph": source, "seed_type": seed_type, "fanouts": fanouts, "batch_size": batch_size}
                rounds: dict[str, list[float]] = {name: [] for name in VARIANTS}
                for number in range(ROUNDS):
                    for name in list(VARIANTS)[:: -1 if number % 2 else 1]:
                        is_old, is_loader, options = VARIANTS[name]
                        side = first_release if is_old else current
                        seconds = side.ask(settings | {"loader": is_loader, "options": options})
                        rounds[name].append(float(f"{seconds:.4g}"))
                print(f"{graph}, batches of {batch_size:,}", flush=True)
                yield {"graph": graph, "batch_size": batch_size, "rounds": rounds}


def first_batches(tree: Path) -> Any:
    """The seconds until the first batch with features, and until the second, with an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        variables = environment_of(tree) | {CACHE_VARIABLE: cache}
        command = [sys.executable, "-c", _FIRST_BATCHES]
        return json.loads(subprocess.run(command, env=variables, capture_output=True, check=True).stdout)


def main() -> None:
    data = Path(os.environ.get(DATA_VARIABLE) or "-")
    if not data.is_dir():
        sys.exit(f"set {DATA_VARIABLE} to the folder of public graphs that docs/internals/development.md describes")
    with checked_out(FIRST_RELEASE) as base:
        measured = {
            "machine": describe_machine(),
            "batches": list(batch_times(base, data)),
            "first_batches": [
                {"now": first_batches(ROOT), "first release": first_batches(base)} for _ in range(COLD_ROUNDS)
            ],
        }
    PATH.write_text(json.dumps(measured) + "\n")


if __name__ == "__main__":
    main()
