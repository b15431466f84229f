import json
import math

UNITS = {f"track_{unit}": unit for unit in ("seconds", "ratio", "instructions", "violations", "descriptors")}
UNITS["track_relative"] = "yardsticks"


def write_history(folder, series, margin=0.01, versions=None, hashes=None, parameter="1"):
    """A results folder in asv's format. `series` gives each benchmark a made-up value for each commit."""
    (folder / "box").mkdir(parents=True)
    (folder / "box" / "machine.json").write_text('{"machine": "box", "version": 1}')
    listed = {name: {"unit": UNITS[name.rpartition(".")[2]], "version": "1", "param_names": ["n"]} for name in series}
    (folder / "benchmarks.json").write_text(json.dumps(listed | {"version": 2}))
    for number, values in enumerate(zip(*series.values(), strict=True)):
        rows = {}
        for name, value in zip(series, values, strict=True):
            sampled = value and math.isfinite(value) and "violations" not in name
            interval = [[value * (1 - margin)], [value * (1 + margin)]] if sampled else []
            version = versions[number] if versions else "1"
            rows[name] = [None if value is None else [value], [[parameter]], version, *interval]
        data = {
            "version": 2,
            "commit_hash": hashes[number] if hashes else f"{number:x}".ljust(40, "e"),
            "date": 1_700_000_000_000 + 1000 * number,
            "env_name": "env",
            "result_columns": ["result", "params", "version", "stats_ci_99_a", "stats_ci_99_b"],
            "results": rows,
        }
        (folder / "box" / f"{number:08}-env.json").write_text(json.dumps(data))
    return folder
