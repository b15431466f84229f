"""Makes the project's records again. The figures of docs/performance.md come from them.

python -m tools.records [NAME ...]
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "results" / "records"
DATA_VARIABLE = "HOPBENCH_TEST_DATA"

_LARGE = "--graph arxiv-like --graph products-like --graph reddit-like --graph mag-like"
_SCALED = "--graph arxiv-like --graph products-like@0.25 --graph reddit-like@0.25 --graph mag-like@0.25"
_REAL = " ".join(
    f"--graph {name}"
    for name in (
        *("cora/cora.cites", "wiki-vote/wiki-Vote.txt", "musae-facebook/facebook_edges.csv"),
        *("collegemsg/CollegeMsg.txt", "bitcoin-alpha/soc-sign-bitcoinalpha.csv", "netscience/netscience.mtx"),
        *("power-grid/power.graph", "codex-s", "MUTAG", "openflights.toml"),
    )
)
# torch-sparse takes ten times as long as pyg-lib on large batches, as `five-backends` shows.
_FAST = "--backend native,pyg-lib,dgl,graphbolt"
_BRIEF = "--workers 0 --threads 2 --batches 4 --rounds 3 --seconds 1"
_WORKLOADS = (
    "links,links-binary,links-strict,links-excluded,weighted,temporal,temporal-last,temporal-tree,disjoint,induced,"
    "bidirectional,inference,training"
)
COMMANDS = {
    "samplers": f"run {_LARGE} {_FAST} --level sampler --threads 1,2 --batches 8 --floor",
    "batches-of-32": f"run {_LARGE} {_FAST} --level sampler --batch-size 32 --batches 64 --seconds 0.5",
    "real-graphs": f"run {_REAL} --level sampler --seconds 0.25",
    "real-graphs-32": f"run {_REAL} --level sampler --batch-size 32 --batches 64 --seconds 0.25",
    "five-backends": "run",
    # These set-ups fit one wave. The graphs are scaled so that the peers' copies fit in memory together.
    "loaders": f"run {_SCALED} {_FAST} --level loader --workers 0,2 --start-method fork,thread --batches 8",
    "defaults": f"run {_FAST} --level loader --start-method fork,thread --defaults",
    "workloads": f"run --graph arxiv-like {_FAST} --workload {_WORKLOADS} {_BRIEF}",
    "small-graphs": f"run --graph molhiv-like {_FAST} --workload graphs --workers 0 --threads 2 --batches 4 --rounds 9",
    "parts": "run --graph arxiv-like --graph mag-like@0.1 --graph products-like@0.1 --backend native,distdgl "
    "--ranks 2 --partition hash --frontier all --level loader --rounds 7 --seconds 3",
    "conformance": "check",
    "hazards": "hazards",
}
_FLIGHTS = "".join(
    f'[[edges]]\nfile = "openflights/routes.dat"\nname = "{name}"\nsrc = {src}\ndst = {dst}\n'
    f'src_type = "{kind}"\ndst_type = "airport"\n'
    for kind, name, src, dst in (("airport", "route", 3, 5), ("airline", "leaves", 1, 3), ("airline", "reaches", 1, 5))
)


def record(name: str) -> None:
    """The public graphs are linked into the working folder, so that the record names no folder of this machine."""
    with tempfile.TemporaryDirectory() as folder:
        if _REAL in COMMANDS[name]:
            for graph in Path(os.environ[DATA_VARIABLE]).resolve().iterdir():
                Path(folder, graph.name).symlink_to(graph)
            Path(folder, "openflights.toml").write_text(_FLIGHTS)
        print(f"hopbench {COMMANDS[name]}", flush=True)
        command = [sys.executable, "-m", "hopbench", *shlex.split(COMMANDS[name]), "--out", "record.json"]
        if status := subprocess.run(command, cwd=folder).returncode:
            sys.exit(status)
        shutil.move(Path(folder, "record.json"), FOLDER / f"{name}.json")


if __name__ == "__main__":
    names = sys.argv[1:] or list(COMMANDS)
    if unknown := [name for name in names if name not in COMMANDS]:
        sys.exit(f"there is no record {unknown[0]}: use {', '.join(COMMANDS)}")
    if any(_REAL in COMMANDS[name] for name in names) and not Path(os.environ.get(DATA_VARIABLE) or "-").is_dir():
        sys.exit(f"set {DATA_VARIABLE} to the folder of public graphs that docs/development.md describes")
    for name in names:
        record(name)
