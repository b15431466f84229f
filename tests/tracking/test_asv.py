"""The suites under the real asv, whose way of taking samples is not documented."""

import json
import math
import os
import re
import subprocess
import sys

from hopbench.records.history import load_history
from support.paths import ROOT


def test_real_asv_stores_samples_counts_and_skips_and_publishes_them(tmp_path):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    environment = os.environ | {"HOME": str(tmp_path), "PYTHONPATH": str(ROOT)}
    settings = json.loads((ROOT / "asv.conf.json").read_text()) | {"benchmark_dir": str(ROOT / "benchmarks")}
    (tmp_path / "asv.conf.json").write_text(json.dumps(settings))
    run("git", "init")
    run("git", "-c", "user.name=t", "-c", "user.email=t@localhost", "commit", "--allow-empty", "-m", "first")
    run(sys.executable, "-m", "tools.asv_machine")
    chosen = r"kernels\.Replace|BadIds\.track_huge_id|peers\.Sampler\.track_violations\('dgl'\)"
    head = run("git", "rev-parse", "HEAD")
    run(sys.executable, "-m", "asv", "run", "--python=same", f"--set-commit-hash={head}", "--bench", chosen)
    run(sys.executable, "-m", "asv", "publish")
    assert (tmp_path / "build" / "dashboard" / "asv" / "regressions.json").is_file()
    points = {each.benchmark: each.points[head] for each in load_history(tmp_path / "results" / "asv").series}
    assert points.pop("kernels.Replace.track_violations").value == 0
    assert points.pop("correctness.BadIds.track_huge_id").value == 0
    assert sorted(points) == ["kernels.Replace.track_relative", "kernels.Replace.track_seconds"]
    for point in points.values():
        assert 0 < point.interval[0] <= point.value <= point.interval[1]
    # The history leaves a skip out, as it would a benchmark that was never run. Only asv's own file tells them apart.
    (path,) = (tmp_path / "results" / "asv").glob(f"*/{head[:8]}-*.json")
    stored = json.loads(path.read_text())
    skipped = stored["results"]["peers.Sampler.track_violations"][stored["result_columns"].index("result")]
    assert set(map(math.isnan, skipped)) == {True}
    listed = json.loads((tmp_path / "results" / "asv" / "benchmarks.json").read_text())
    assert not [name for name in listed if re.match(r"series\.|entry\.|fetch\.", name)]
