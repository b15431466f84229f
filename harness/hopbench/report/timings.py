"""A run's results as terminal tables: one for each workload and frontier rule."""

import math
from collections.abc import Sequence

from rich.console import Console

from hopbench.errors import counted
from hopbench.processes.limits import format_bytes
from hopbench.records.identity import SETUP, WORKLOAD, backends_of, grouped, key_of, setup_order
from hopbench.records.record import Result
from hopbench.records.statistics import EQUAL_WORK, ratio
from hopbench.report.diagnosis import show_diagnosis
from hopbench.report.terminal import say, show_table, verdict_text
from hopbench.report.words import (
    cell_phrase,
    figure,
    floor_text,
    milliseconds,
    ranks_text,
    ratio_text,
    setup_phrase,
    setup_text,
    training_text,
    workload_phrase,
)

_FIGURES = ("ms a\nbatch", "p99\nms", "edges a\nbatch", "M edges\na second", "first\nbatch, s", "peak\nmemory")


def show_timings(out: Console, cells: Sequence[Result]) -> None:
    backends = backends_of(cells)
    for table in grouped(cells, WORKLOAD).values():
        if any(cell["verdict"] != "skipped" for cell in table):
            _show_table(out, sorted(table, key=lambda cell: (*setup_order(cell), backends.index(cell["backend"]))))
    _show_footnotes(out, cells)
    # An absent peer has one reason for all its cells, which is given once.
    skipped = {cell["reason"]: cell for cell in cells if cell["verdict"] == "skipped"}
    for cell in cells:
        if cell["verdict"] not in ("ok", "skipped") or skipped.get(cell["reason"]) is cell:
            say(out)
            show_trouble(out, cell)


def _show_footnotes(out: Console, cells: Sequence[Result]) -> None:
    """A verdict covers what its workload reaches. `hopbench check` reaches further."""
    known = {cell["backend"]: cell.get("known_defects") for cell in cells if cell["verdict"] == "ok"}
    notes = [
        f"{name} has defects that these workloads did not show ({', '.join(checks)}): see `hopbench check`."
        for name, checks in known.items()
        if checks and not any(cell["backend"] == name and cell["verdict"] == "wrong" for cell in cells)
    ]
    if unchecked := [name for name, checks in known.items() if checks is None and name != "native"]:
        notes.append(f"ok covers only these workloads. `hopbench check` tries harder inputs on {', '.join(unchecked)}.")
    for note in [""] * bool(notes) + notes:
        say(out, note)


def _show_table(out: Console, cells: list[Result]) -> None:
    say(out)
    say(out, workload_phrase(cells[0]), "bold")
    timed = [cell for cell in cells if cell["seconds_per_batch"]]
    compared = len({cell["backend"] for cell in timed}) > 1
    base = next((cell["backend"] for cell in timed if cell["backend"] == "native"), timed and timed[0]["backend"])
    bases = {key_of(cell, SETUP): cell for cell in timed if cell["backend"] == base}
    trains = any("seconds_per_epoch" in cell for cell in timed)
    placed = any(cell["placement"] != "cpu" for cell in cells)
    ranked = any(map(ranks_text, cells))
    on_gpu = any(cell.get("peak_device_bytes") for cell in timed)
    rows = [
        [
            cell["level"],
            *[ranks_text(cell) or "1 rank"] * ranked,
            *[cell["placement"]] * placed,
            setup_text(cell) + "*" * bool(cell.get("oversubscribed")),
            cell["backend"],
            *training_text(cell) * trains,
            *_figures(cell),
            *_of_ranks(cell) * ranked,
            *[format_bytes(cell["peak_device_bytes"]) if cell.get("peak_device_bytes") else "-"] * on_gpu,
            *[_against(cell, bases.get(key_of(cell, SETUP)))] * compared,
            verdict_text(cell["verdict"]) + ", interpreted" * bool(cell.get("interpreted")),
        ]
        for cell in cells
    ]
    headers = [
        "level",
        *["ranks"] * ranked,
        *["placement"] * placed,
        "workers",
        "backend",
        *["s an\nepoch", "spent\nwaiting", "ms wait\na batch"] * trains,
        *_FIGURES,
        *["slowest\nrank", "exchanged\na batch"] * ranked,
        *["peak\nGPU"] * on_gpu,
        *[f"time against\n{base}"] * compared,
        "verdict",
    ]
    show_table(out, headers, rows, left={"level", "ranks", "placement", "workers", "backend", "verdict"})
    if cards := sorted({cell["gpu"] for cell in timed if cell.get("gpu")}):
        say(out, f"GPU: {', '.join(cards)}")
    if any(cell.get("interpreted") for cell in cells):
        say(out, "interpreted: TRITON_INTERPRET was set, so these cells were checked and not timed")
    if any(cell.get("oversubscribed") for cell in cells):
        say(out, "* more busy processes or threads than cores")
    if any("unequal work" in row for row in rows):
        say(out, f"unequal work: edges a batch differ by over {EQUAL_WORK:.0%}. If that is chance, raise --batches")
    for sentence in filter(None, [*floor_sentences(cells), fastest_sentence(cells)]):
        say(out, sentence)


def _figures(cell: Result) -> list[str]:
    if not cell["seconds_per_batch"]:
        return ["-"] * len(_FIGURES)
    return [
        figure(1e3 * cell["seconds_per_batch"]),
        figure(1e3 * cell["p99_seconds"]),
        f"{cell['edges_per_batch']:,.0f}",
        figure(cell["edges_per_batch"] / cell["seconds_per_batch"] / 1e6),
        f"{cell['first_batch_seconds']:.2f}",
        format_bytes(cell["peak_memory_bytes"]),
    ]


def _of_ranks(cell: Result) -> list[str]:
    """The slowest rank's share of all ranks' time, and the bytes between ranks."""
    share, sent = cell.get("slowest_rank_share"), cell.get("bytes_exchanged_per_batch")
    return ["-" if share is None else f"{share:.0%}", "-" if sent is None else format_bytes(sent)]


def _against(cell: Result, base: Result | None) -> str:
    if base is None or not cell["seconds_per_batch"]:
        return "-"
    if cell is base:
        return "1"
    return ratio_text(found) if (found := ratio(cell, base)) else "unequal work"


def contest(cells: Sequence[Result]) -> tuple[str, list[Result], list[Result]]:
    """The level at which a workload is decided, the cells that ran at it, and the correct ones, fastest first.

    The level is that of loaders if any ran, else of bare samplers.
    """
    run = [cell for cell in cells if cell["verdict"] != "skipped" and not cell.get("interpreted")]
    level = "loader" if any(cell["level"] == "loader" for cell in run) else "sampler"
    own = [cell for cell in run if cell["level"] == level]
    correct = [cell for cell in own if cell["verdict"] == "ok" and cell["seconds_per_batch"]]
    return level, own, sorted(correct, key=lambda cell: cell["seconds_per_batch"])


def floor_sentences(cells: Sequence[Result]) -> list[str]:
    return [
        f"On {counted(cell['threads'], 'thread')}, bare {cell['backend']} takes {text}."
        for cell in cells
        if (text := floor_text(cell))
    ]


def fastest_sentence(cells: Sequence[Result]) -> str | None:
    """Which set-up is fastest among the correct ones."""
    level, own, correct = contest(cells)
    if len(own) < 2:
        return None
    if not correct:
        return f"No {level} set-up is correct here."
    best, *others = correct
    sentence = f"The fastest correct {level} is {setup_phrase(best)}"
    # The best of another backend says more than a second set-up of the same one.
    rival = next((cell for cell in others if cell["backend"] != best["backend"]), others[0] if others else None)
    if rival is None or (found := ratio(rival, best)) is None:
        return f"{sentence}."
    noise = "" if found.significant or found.high == math.inf else ", which is within the noise"
    builds = {str(cell.get("proof", {}).get("versions", {}).get("torch")) for cell in (best, rival)}
    caveat = " Their models ran on different builds of torch, so compare their waits too."
    caveat *= "seconds_per_epoch" in best and len(builds) > 1
    return f"{sentence}; {setup_phrase(rival)} takes {ratio_text(found)} as long{noise}.{caveat}"


def show_row(out: Console, cell: Result, number: int, total: int) -> None:
    """One line for a cell that has just finished."""
    time = f", {milliseconds(cell['seconds_per_batch'])} a batch" if cell["seconds_per_batch"] else ""
    mark = ", interpreted" * bool(cell.get("interpreted"))
    say(out, f"[{number}/{total}] {cell_phrase(cell)}: {cell['verdict']}{time}{mark}")


def show_trouble(out: Console, cell: Result) -> None:
    """Why a cell is not ok, and the command that runs it again."""
    say(out, f"{cell['verdict']}: {cell_phrase(cell)}", "bold")
    more = cell.get("num_violations", 0) - 1
    say(out, f"  {cell['reason']}" + (f" (and {counted(more, 'more violation')})" if more > 0 else ""))
    show_diagnosis(out, cell, 2)
    if kept := [name for name in ("output", "stacks") if cell.get(name)]:
        say(out, f"  the record has its {' and '.join(kept)}")
    say(out, f"  rerun:    {cell['rerun']}")
