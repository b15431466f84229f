from hopbench.records.record import Record
from hopbench.records.statistics import timing_fields
from hopbench.running.cell import Cell

MACHINE = {"cpu": "a CPU", "architecture": "x86_64", "cores": 2}
CELL = Cell(
    "native", "tiny", (), False, 10, 20, None, "node", (5, 5), False, "new", 4, 8, 0, "loader", 0, None, 1, "cpu"
)


def result(rounds=(1.0, 1.0, 1.0), verdict="ok", edges=100.0, **changes):
    """A cell's result, with made-up times for code that only reads results."""
    timed = timing_fields([[seconds] for seconds in rounds], edges) if rounds else {}
    more = {"first_batch_seconds": 1.0, "peak_memory_bytes": 10**8, "wave": "w", "rerun": "hopbench run"}
    return {**CELL.result(verdict, "" if verdict == "ok" else "a reason"), **timed, **more, **changes}


def check_result(check="hubs", verdict="ok", **changes):
    found = {"finding": "defect", "input": "a hub", "expected": "half", "got": "all"} if verdict != "ok" else {}
    common = {"backend": "native", "group": "distribution", "rerun": f"hopbench check --check={check}"}
    return {"check": check, "verdict": verdict, "reason": "a reason" * (verdict != "ok"), **common, **found, **changes}


def saved(path, *cells, machine=MACHINE):
    Record(machine, list(cells)).save(path)
    return path
