"""This project's suites under the real asv, whose way of taking samples is not documented."""

import json
import math
import os
import subprocess
import sys

import pytest

from hopbench.tracking.history import load_history
from support.paths import ROOT

pytestmark = pytest.mark.tracking


def test_real_asv_stores_samples_counts_and_skips_and_publishes_them(toy, tmp_path):
    def asv(*arguments):
        command = [sys.executable, "-m", "asv", *arguments]
        environment = os.environ | {"HOME": str(tmp_path)}
        done = subprocess.run(command, cwd=toy.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    settings = json.loads((ROOT / "asv.conf.json").read_text()) | {"benchmark_dir": str(ROOT / "benchmarks")}
    head = toy.commit("first", {"asv.conf.json": json.dumps(settings)})
    chosen = r"peers\.Placements\.track_violations\('dgl', 'cuda'\)|BadIds\.track_huge_id|Replace\.track_(sec|vio)"
    asv("run", "--python=same", f"--set-commit-hash={head}", "--bench", chosen)
    asv("publish")
    assert (toy.folder / "build/dashboard/asv/regressions.json").is_file()
    results = toy.folder / "results/asv"
    points = {series.benchmark: series.points[head] for series in load_history(results).series}
    assert points.pop("kernels.Replace.track_violations").value == 0
    assert points.pop("correctness.BadIds.track_huge_id").value == 0
    seconds = points.pop("kernels.Replace.track_seconds")
    assert 0 < seconds.interval[0] <= seconds.value <= seconds.interval[1]
    assert points == {}
    # The history leaves a skip out, as it would a benchmark that was never run. Only asv's own file tells them apart.
    (path,) = results.glob(f"*/{head[:8]}-*.json")
    stored = json.loads(path.read_text())
    skipped = stored["results"]["peers.Placements.track_violations"][stored["result_columns"].index("result")]
    assert set(map(math.isnan, skipped)) == {True}
    listed = json.loads((results / "benchmarks.json").read_text())
    assert not [name for name in listed if name.startswith("common.") or "._" in name]
