"""Figures and set-ups, as tables and sentences write them."""

import math
from statistics import geometric_mean

from hopbench.errors import counted
from hopbench.records.identity import PLAIN_WORKLOAD, REPLICATED, value_of
from hopbench.records.record import Result
from hopbench.records.statistics import Ratio, against_floor


def figure(value: float, digits: int = 3) -> str:
    """`value` to about this many digits, never in exponent form."""
    places = digits - 1 - math.floor(math.log10(float(f"{value:.{digits}g}"))) if value > 0 else 0
    return f"{value:,.{max(0, places)}f}"


def milliseconds(seconds: float) -> str:
    return f"{figure(1e3 * seconds)} ms"


def ratio_text(ratio: Ratio) -> str:
    """`7.1× (6.5–7.8)`."""
    digits = 3 if ratio.value < 2 else 2
    interval = f"{figure(ratio.low, digits)}–{figure(ratio.high, digits)}" if ratio.high < math.inf else "one round"
    return f"{figure(ratio.value, digits)}× ({interval})"


def floor_text(cell: Result) -> str | None:
    """`4.1× (3.9–4.3) the memory floor of 5.2 ms`, if that was timed."""
    if not (found := against_floor(cell)):
        return None
    return f"{ratio_text(found)} the memory floor of {milliseconds(geometric_mean(cell['floor_rounds']))}"


def setup_text(cell: Result) -> str:
    """`2 spawn`, or `0, 2 threads`: what follows the word "workers" in a table."""
    threads = f", {cell['threads']} threads" if cell["threads"] > 1 else ""
    return f"{cell['workers']} {cell['start_method'] or ''}".strip() + threads


def _workers(cell: Result) -> str:
    return counted(cell["workers"], f"{cell['start_method']} worker") if cell["workers"] else "no workers"


def ranks_text(cell: Result) -> str:
    """`2 ranks`, `2 ranks, hash parts`, or nothing for one rank with the whole graph."""
    ranks, partition = value_of(cell, "ranks"), value_of(cell, "partition")
    if partition == REPLICATED:
        return counted(ranks, "rank") if ranks > 1 else ""
    return f"{counted(ranks, 'rank')}, {partition} parts"


def setup_label(cell: Result, placement: bool = True) -> str:
    """`2 spawn workers`, or `no workers, 2 threads, on cuda`: a set-up with no backend."""
    parts = [
        "bare sampler" if cell["level"] == "sampler" else _workers(cell),
        counted(cell["threads"], "thread") * (cell["threads"] > 1),
        f"on {cell['placement']}" * (placement and cell["placement"] != "cpu"),
        ranks_text(cell),
        "its defaults" * bool(cell.get("defaults")),
    ]
    return ", ".join(filter(None, parts))


def setup_phrase(cell: Result) -> str:
    """`native with 2 spawn workers`."""
    threads, name = counted(cell["threads"], "thread"), str(cell["backend"])
    if ranks_text(cell) or cell.get("defaults"):
        return f"{name} with {setup_label(cell)}"
    if cell["placement"] != "cpu":
        placed = f"{name} on {cell['placement']}"
        return placed if cell["level"] == "sampler" else f"{placed} with {setup_label(cell, placement=False)}"
    if cell["level"] == "sampler":
        return f"{name} on {threads}"
    if not cell["workers"]:
        return f"{name} with no workers on {threads}"
    return f"{name} with {_workers(cell)}" + (f" of {threads} each" if cell["threads"] > 1 else "")


def _named_workload(cell: Result) -> list[str]:
    return [] if (name := value_of(cell, "workload")) == PLAIN_WORKLOAD else [name]


def _frontier(cell: Result) -> list[str]:
    """The rule says nothing about the workloads that have no second hop."""
    return [] if _named_workload(cell) and len(cell["fanouts"]) < 2 else [f"frontier {cell['frontier']}"]


def workload_label(cell: Result) -> str:
    """`links, frontier all`."""
    return ", ".join([*_named_workload(cell), *_frontier(cell)])


def workload_details(cell: Result) -> str:
    """`links, fanouts 15,10,5, frontier new, batches of 256`."""
    fanouts = [f"fanouts {','.join(map(str, cell['fanouts']))}"] * bool(cell["fanouts"]) + ["with replacement"] * cell[
        "replace"
    ]
    model = [f"a pause of {cell['step_ms']:g} ms a step"] if cell.get("step_ms") else []
    return ", ".join([*_named_workload(cell), *fanouts, *_frontier(cell), f"batches of {cell['batch_size']:,}", *model])


def training_text(cell: Result) -> list[str]:
    """The seconds an epoch, the share of them spent waiting, and that wait in milliseconds a batch; or dashes."""
    if not cell.get("seconds_per_epoch") or not cell["seconds_per_batch"]:
        return ["-"] * 3
    share = cell["waiting_share"]
    return [
        figure(cell["seconds_per_epoch"]),
        f"{figure(100 * share, 2)}%",
        figure(1e3 * share * cell["seconds_per_batch"]),
    ]


def workload_phrase(cell: Result) -> str:
    return f"{cell['graph']}: {workload_details(cell)}"


def cell_phrase(cell: Result) -> str:
    if "graph" not in cell:
        return ", ".join([cell["backend"], *(f"{kind} {cell[kind]}" for kind in ("check", "hazard") if kind in cell)])
    return f"{cell['graph']}, {workload_label(cell)}, {cell['level']}: {setup_phrase(cell)}"
