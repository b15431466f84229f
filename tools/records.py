"""Regenerates the records in results/records. The figures of docs/reference/performance.md come from them.

python -m tools.records [NAME ...]
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from itertools import accumulate
from pathlib import Path

import numpy as np

import hopbench as hb
from hopbench.backends.releases import releases_of
from hopsampler.graph.arrays import Array

FOLDER = Path(__file__).parents[1] / "results" / "records"
DATA_VARIABLE = "HOPBENCH_TEST_DATA"

_LARGE = "--graph arxiv-like --graph products-like --graph reddit-like --graph mag-like"
_SCALED = "--graph arxiv-like --graph products-like@0.25 --graph reddit-like@0.25 --graph mag-like@0.25"
_REAL = " ".join(
    f"--graph {name}"
    for name in (
        "cora/cora.cites",
        "wiki-vote/wiki-Vote.txt",
        "musae-facebook/facebook_edges.csv",
        "collegemsg/CollegeMsg.txt",
        "bitcoin-alpha/soc-sign-bitcoinalpha.csv",
        "netscience/netscience.mtx",
        "power-grid/power.graph",
        "codex-s",
        "MUTAG",
        "openflights.toml",
    )
)
# torch-sparse takes ten times as long as pyg-lib on large batches, as `five-backends` shows.
_FAST = "--backend native,pyg-lib,dgl,graphbolt"
_DROP_INS = (
    "--backend hopbench.pyg,pyg-lib,hopbench.dgl,dgl --level loader --workers 0,2 "
    "--start-method fork,thread --rounds 9 --seconds 3"
)
_BARE = f"{_FAST} --level sampler"
_LOADERS = f"{_FAST} --level loader --workers 0,2 --start-method fork,thread --batches 8"
_ON_DISK = (
    "--graph products-like --backend native,pyg-lib,graphbolt --level loader --feature-storage disk --workers 0,2 "
    "--start-method fork,thread --batches 2 --rounds 3 --seconds 1"
)
_RELEASE_FLAGS = [f"{backend}=={version}" for backend in ("dgl", "pyg-lib") for version in releases_of(backend)]
_RELEASES = f"--backend {','.join(_RELEASE_FLAGS)}"
_BRIEF = "--workers 0 --threads 2 --batches 4 --rounds 3 --seconds 1"
_WORKLOADS = (
    "links,links-binary,links-strict,links-excluded,weighted,temporal,temporal-last,temporal-tree,disjoint,induced,"
    "bidirectional,inference,training"
)
# node2vec needs nodes of one type, so `genes` is also run with its types merged.
_GENES = "--graph genes/genes.toml --seed-type gene --fanouts 25,10"
_GENES_WITH_FEATURES = f"{_GENES} --feature-width 128"
_MERGED_GENES = "genes-merged.npy"
_ONE_THREAD = "--level sampler --threads 1 --batches 4 --rounds 5 --seconds 1"
_FOR_ALGORITHMS = f"--graph arxiv-like --graph products-like --graph {_MERGED_GENES} {_ONE_THREAD}"
_TRAINING = (
    "run --graph communities --workload training --workers 0 --batches 4 --rounds 3 --seconds 0.5 --train-steps 200 "
    "--train-runs 5"
)
COMMANDS = {
    "samplers": f"run {_LARGE} {_BARE} --threads 1 --batches 8 --floor",
    "samplers-genes": f"run {_GENES} {_BARE} --threads 1 --batches 8 --floor",
    "two-threads": f"run {_LARGE} {_BARE} --threads 2 --batches 8",
    "two-threads-genes": f"run {_GENES} {_BARE} --threads 2 --batches 8",
    "batches-of-32": f"run {_LARGE} {_BARE} --batch-size 32 --batches 64 --seconds 0.5",
    "batches-of-32-genes": f"run {_GENES} {_BARE} --batch-size 32 --batches 64 --seconds 0.5",
    "real-graphs": f"run {_REAL} --level sampler --seconds 0.25",
    "real-graphs-32": f"run {_REAL} --level sampler --batch-size 32 --batches 64 --seconds 0.25",
    "five-backends": "run",
    # These configurations fit one wave. The graphs are scaled so that the peers' copies fit in memory together.
    "loaders": f"run {_SCALED} {_LOADERS} --floor",
    "loaders-genes": f"run {_GENES_WITH_FEATURES} {_LOADERS} --floor",
    "workers": f"run --graph arxiv-like {_FAST} --level loader --workers 0,1,2,4 --start-method fork,thread "
    "--threads 1 --batch-size 256 --rounds 3 --seconds 1",
    "drop-ins": f"run --graph arxiv-like {_DROP_INS} --batch-size 1024",
    "drop-ins-32": f"run --graph arxiv-like {_DROP_INS} --batch-size 32 --batches 64",
    "drop-ins-genes": f"run {_GENES_WITH_FEATURES} {_DROP_INS} --batch-size 1024",
    "drop-ins-32-genes": f"run {_GENES_WITH_FEATURES} {_DROP_INS} --batch-size 32 --batches 64",
    "disk": f"run {_ON_DISK} --batch-size 1024",
    "disk-32": f"run {_ON_DISK} --batch-size 32",
    "defaults": f"run {_FAST} --level loader --start-method fork,thread --defaults",
    "workloads": f"run --graph arxiv-like {_FAST} --workload {_WORKLOADS} {_BRIEF}",
    "small-graphs": f"run --graph molhiv-like {_FAST} --workload graphs --workers 0 --threads 2 --batches 4 --rounds 9",
    "parts": "run --graph arxiv-like --graph mag-like@0.1 --graph products-like@0.1 --backend native,distdgl "
    "--ranks 2 --partition hash --frontier all --level loader --rounds 7 --seconds 3",
    "labor": f"run --graph arxiv-like --graph products-like {_ONE_THREAD} --workload labor --frontier all "
    "--backend native,dgl,graphbolt",
    "labor-genes": f"run {_GENES} {_ONE_THREAD} --workload labor,walks --frontier all --backend native,dgl,graphbolt",
    "walks": f"run {_FOR_ALGORITHMS} --workload walks,node2vec --backend native,pyg-lib,dgl,torch-cluster",
    "disjoint": f"run {_FOR_ALGORITHMS} --workload disjoint --batch-size 256 --backend native,dgf",
    "time-to-accuracy": f"{_TRAINING} --backend native --frontier all --algorithm neighbor,labor,labor-exact",
    "cost-of-bias": f"{_TRAINING} --backend native,pyg-lib,torch-sparse --frontier new --fanouts 3,3",
    "conformance": f"check {_FAST},torch-sparse,torch-cluster,dgf",
    "conformance-drop-ins": "check --backend hopbench.pyg,hopbench.dgl",
    "hazards": "hazards",
    "hazards-drop-ins": "hazards --backend hopbench.pyg,hopbench.dgl",
    # A framework's releases differ only in their backend, so they share a wave.
    "releases": f"run --graph arxiv-like {_RELEASES} --level sampler,loader --workers 0 --threads 1 --batches 4 "
    "--rounds 9 --seconds 3",
    "releases-conformance": f"check {_RELEASES}",
}
# The description of a heterogeneous graph that is read from one table of routes.
_FLIGHTS = "".join(
    f'[[edges]]\nfile = "openflights/routes.dat"\nname = "{name}"\nsrc = {src}\ndst = {dst}\n'
    f'src_type = "{kind}"\ndst_type = "airport"\n'
    for kind, name, src, dst in (("airport", "route", 3, 5), ("airline", "leaves", 1, 3), ("airline", "reaches", 1, 5))
)


def _needs_public_graphs(name: str) -> bool:
    return any(graphs in COMMANDS[name] for graphs in (_REAL, _GENES, _MERGED_GENES))


def _merged_edges(graph: hb.Graph) -> Array:
    """The edges of all types, with the node types numbered one after another."""
    counts = graph.schema.num_nodes
    first_ids = dict(zip(counts, accumulate(counts.values(), initial=0), strict=False))
    return np.hstack(
        [np.add(graph.edges(name), [[first_ids[name[0]]], [first_ids[name[2]]]]) for name in graph.edge_types]
    )


def record(name: str) -> None:
    """The public graphs are linked into the working folder, so that the record names no folder of this machine."""
    with tempfile.TemporaryDirectory() as folder:
        if _needs_public_graphs(name):
            for graph in Path(os.environ[DATA_VARIABLE]).resolve().iterdir():
                Path(folder, graph.name).symlink_to(graph)
            Path(folder, "openflights.toml").write_text(_FLIGHTS)
        if _MERGED_GENES in COMMANDS[name]:
            np.save(Path(folder, _MERGED_GENES), _merged_edges(hb.load_graph(Path(folder, "genes", "genes.toml"))))
        print(f"hopbench {COMMANDS[name]}", flush=True)
        command = [sys.executable, "-m", "hopbench", *shlex.split(COMMANDS[name]), "--out", "record.json"]
        if status := subprocess.run(command, cwd=folder).returncode:
            sys.exit(status)
        shutil.move(Path(folder, "record.json"), FOLDER / f"{name}.json")


if __name__ == "__main__":
    names = sys.argv[1:] or list(COMMANDS)
    if unknown := [name for name in names if name not in COMMANDS]:
        sys.exit(f"there is no record {unknown[0]}: use {', '.join(COMMANDS)}")
    if any(map(_needs_public_graphs, names)) and not Path(os.environ.get(DATA_VARIABLE) or "-").is_dir():
        sys.exit(f"set {DATA_VARIABLE} to the folder of public graphs that docs/internals/development.md describes")
    if any(_RELEASES in COMMANDS[name] for name in names):  # a release that is missing would be recorded as skipped
        install = [sys.executable, "-m", "hopbench", "peers", "install", *_RELEASE_FLAGS]
        if status := subprocess.run(install).returncode:
            sys.exit(status)
    for name in names:
        record(name)
