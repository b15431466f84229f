"""What a cell's fields must hold. A record that loads has passed this, so no reader need doubt it."""

from collections.abc import Callable
from typing import Any

VERDICTS = ("ok", "wrong", "refused", "failed", "crashed", "hung", "skipped")

Test = Callable[[Any], bool]


def _text(value: Any) -> bool:
    return isinstance(value, str)


def _flag(value: Any) -> bool:
    return isinstance(value, bool)


def _whole(value: Any) -> bool:
    return isinstance(value, int) and abs(value) < 2**64


def _count(value: Any) -> bool:
    return _whole(value) and value >= 0


def _amount(value: Any) -> bool:
    return isinstance(value, int | float) and (value == 0 or 1e-12 < value < 1e18)


def _time(value: Any) -> bool:
    return isinstance(value, int | float) and 1e-12 < value < 1e9


def _list_of(test: Test, fewest: int = 0) -> Test:
    return lambda value: isinstance(value, list) and len(value) >= fewest and all(map(test, value))


def _or_null(test: Test) -> Test:
    return lambda value: value is None or test(value)


def _proof(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("versions", {}), dict)


_EVIDENCE: dict[str, Test] = {
    **dict.fromkeys(("signal", "message", "place"), _text),
    **dict.fromkeys(("exit_status", "shared_bytes", "free_shared_bytes", "oom_kills"), _count),
    **dict.fromkeys(("descriptors", "descriptor_limit"), _whole),
    "waits": _list_of(_text),
}


def _diagnosis(value: Any) -> bool:
    if not (isinstance(value, dict) and all(_text(value.get(name)) for name in ("cause", "explanation", "fix"))):
        return False
    facts = value.get("evidence")
    return isinstance(facts, dict) and all(test(facts[name]) for name, test in _EVIDENCE.items() if name in facts)


def _case(value: Any) -> bool:
    """One case of a hazard is like a cell, with its name in place of the backend's."""
    return isinstance(value, dict) and "cases" not in value and not cell_problem(value | {"backend": value.get("case")})


_EVERY_CELL: dict[str, Test] = {"backend": _text, "reason": _text}
_RUN_CELL: dict[str, Test] = {
    **dict.fromkeys(("graph", "level", "frontier", "placement", "rerun"), _text),
    **dict.fromkeys(("workers", "threads", "batch_size", "batches", "num_nodes", "num_edges", "seed"), _count),
    "start_method": _or_null(_text),
    "seconds_per_batch": _or_null(_time),
    "fanouts": _list_of(_whole),
    "replace": _flag,
}
_TIMED_CELL: dict[str, Test] = {
    **dict.fromkeys(("edges_per_batch", "p99_seconds", "first_batch_seconds"), _amount),
    "rounds": _list_of(_time, 1),
    "samples": _list_of(_list_of(_amount, 1), 1),
    "peak_memory_bytes": _count,
}
# These may be absent or null.
_OPTIONAL: dict[str, Test] = {
    **dict.fromkeys(("rerun", "group", "finding", "input", "expected", "got", "output", "stacks", "wave"), _text),
    **dict.fromkeys(("violations", "known_defects"), _list_of(_text)),
    "yardsticks": _list_of(_time),
    "gpu": _text,
    **dict.fromkeys(("rank_seconds_per_batch", "floor_rounds", "rounds_beside_floor"), _list_of(_time, 1)),
    "slowest_rank": _count,
    **dict.fromkeys(("slowest_rank_share", "bytes_exchanged_per_batch"), _amount),
    "diagnosis": _diagnosis,
    "cases": _list_of(_case),
    "interpreted": _flag,
    "peak_device_bytes": _count,
}
# These may be absent.
_WHERE_GIVEN: dict[str, Test] = {
    **dict.fromkeys(("check", "hazard", "workload", "partition"), _text),
    "ranks": _count,
    "step_ms": _amount,
    "defaults": _flag,
    "proof": _proof,
    "num_violations": _count,
    "seconds_per_epoch": _time,
    "waiting_share": _amount,
}


def cell_problem(cell: object) -> str | None:
    """What is wrong with a cell, or None. Fields that this version does not know are no problem."""
    if not isinstance(cell, dict) or cell.get("verdict") not in VERDICTS:
        return "has no verdict"
    timed = cell.get("seconds_per_batch") is not None
    wanted = {
        **{name: test for name, test in _OPTIONAL.items() if cell.get(name) is not None},
        **{name: test for name, test in _WHERE_GIVEN.items() if name in cell},
        **_EVERY_CELL,
        **(_RUN_CELL if timed or "graph" in cell else {}),
        **(_TIMED_CELL if timed else {}),
    }
    for name, test in wanted.items():
        if name not in cell or not test(cell[name]):
            return f"has no sound {name}"
    if ("seconds_per_epoch" in cell) != ("waiting_share" in cell):
        return "has only one of seconds_per_epoch and waiting_share"
    if len(cell.get("floor_rounds") or ()) != len(cell.get("rounds_beside_floor") or ()):
        return "lacks a round beside each of the floor's"
    if timed and cell.get("interpreted"):
        return "is interpreted and has a time"
    if timed and cell.get("yardsticks") and len(cell["yardsticks"]) != len(cell["rounds"]):
        return "lacks a yardstick for each round"
    return None
