"""Measures the time and the peak memory of reading a generated CSV edge list, for three kinds of node id.

python -m tools.reading [MILLIONS_OF_EDGES ...]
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

from hopkernels.cache import cache_folder
from hopsampler.system.limits import format_bytes

_EDGES_PER_NODE = 20
_MILLION = 1_000_000
# Runs in a fresh process, so that its peak memory is that of the read alone. The readers are imported before timing.
_READ_SCRIPT = """
import json, sys, time
import hopbench as hb, hopsampler.readers.registry
from hopsampler.system.limits import read_counters
baseline_bytes = read_counters("/proc/self/status")["VmRSS"]
start = time.perf_counter()
graph = hb.load_graph(sys.argv[1], cache=False)
seconds = time.perf_counter() - start
peak_bytes = read_counters("/proc/self/status")["VmHWM"]
print(json.dumps([seconds, baseline_bytes, peak_bytes, graph.nbytes]))
"""
# Turn node indices into the ids that the file holds. The multiplication overflows, to spread ids over all of int64.
ID_KINDS = {
    "compact": pa.array,
    "64-bit": lambda nodes: pa.array(nodes * np.int64(-7_046_029_254_386_353_131)),
    "text": lambda nodes: pc.binary_join_element_wise("user", pa.array(nodes).cast(pa.string()), "_"),
}


def write_edges(path: Path, num_edges: int, id_kind: str) -> None:
    random = np.random.default_rng(0)
    num_nodes = num_edges // _EDGES_PER_NODE
    to_ids = ID_KINDS[id_kind]
    with path.open("wb") as file:
        for start in range(0, num_edges, _MILLION):
            columns = {name: to_ids(random.integers(num_nodes, size=_MILLION)) for name in ("src", "dst")}
            csv.write_csv(pa.table(columns), file, csv.WriteOptions(include_header=start == 0, quoting_style="none"))


def measure(path: Path, num_edges: int, id_kind: str) -> None:
    write_edges(path, num_edges, id_kind)
    output = subprocess.check_output([sys.executable, "-c", _READ_SCRIPT, path])
    seconds, baseline_bytes, peak_bytes, graph_bytes = json.loads(output)
    print(
        f"{num_edges:,} edges with {id_kind} ids, {format_bytes(path.stat().st_size)} of CSV: {seconds:.1f} s. "
        f"Peak memory is {format_bytes(peak_bytes)}: {peak_bytes / graph_bytes:.2f} times the graph's "
        f"{format_bytes(graph_bytes)}, or {(peak_bytes - baseline_bytes) / graph_bytes:.2f} without the interpreter",
        flush=True,
    )


def main() -> None:
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_folder()) as folder:
        for millions in map(int, sys.argv[1:] or ("10", "100")):
            for id_kind in ID_KINDS:
                measure(Path(folder, "edges.csv"), millions * _MILLION, id_kind)


if __name__ == "__main__":
    main()
