"""Measures the time and the peak memory of reading a CSV. docs/performance.md explains the figures.

python -m tools.reading [MILLIONS ...]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from hopbench.processes.limits import format_bytes
from hopkernels.cache import cache_folder

_EDGES_A_NODE, _BLOCK = 20, 1_000_000
_READ = """
import json, sys, time
import hopbench as hb, hopbench.graphs.readers.formats
from hopbench.processes.limits import read_counters
before, start = read_counters("/proc/self/status")["VmRSS"], time.perf_counter()
graph = hb.load_graph(sys.argv[1], cache=False)
print(json.dumps([time.perf_counter() - start, before, read_counters("/proc/self/status")["VmHWM"], graph.nbytes]))
"""
IDS = {
    "compact": pa.array,
    "64-bit": lambda ids: pa.array(ids * np.int64(-7_046_029_254_386_353_131)),
    "text": lambda ids: pc.binary_join_element_wise("user", pa.array(ids).cast(pa.string()), "_"),
}


def measure(path: Path, edges: int, kind: str) -> None:
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, edges, _BLOCK):
            ends = {name: IDS[kind](random.integers(edges // _EDGES_A_NODE, size=_BLOCK)) for name in ("src", "dst")}
            csv.write_csv(pa.table(ends), file, csv.WriteOptions(include_header=not start, quoting_style="none"))
    seconds, before, peak, size = json.loads(subprocess.check_output([sys.executable, "-c", _READ, path]))
    print(
        f"{edges:,} edges with {kind} ids, {format_bytes(path.stat().st_size)} of CSV: {seconds:.1f} s. The peak is "
        f"{format_bytes(peak)}, {peak / size:.2f} times the graph's {format_bytes(size)}, and "
        f"{(peak - before) / size:.2f} without the interpreter",
        flush=True,
    )


if __name__ == "__main__":
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_folder()) as folder:
        for millions in map(int, sys.argv[1:] or ("10", "100")):
            for kind in IDS:
                measure(Path(folder, "edges.csv"), millions * _BLOCK, kind)
