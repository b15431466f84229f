"""Holds the records in results/records to the targets, and prints the tables of docs/performance.md.

python -m tools.targets
"""

from collections.abc import Callable, Iterator, Sequence
from statistics import geometric_mean

import hopbench as hb
from hopbench.processes.limits import format_bytes
from hopbench.records.identity import WORKLOAD, grouped
from hopbench.records.record import Record, Result
from hopbench.records.statistics import Ratio, against_floor, ratio
from hopbench.report.words import figure, ratio_text
from hopbench.running.workloads import WORKLOADS
from tools.records import FOLDER

Contest = list[Result]  # the timed cells of one workload
_OF_LOADERS = ("loaders", "five-backends", "defaults")


def contests(*names: str, **fields: Sequence[object]) -> Iterator[Contest]:
    """Of these records, and of the cells whose fields have one of these values. Native counts alone only if named."""
    for name in names:
        cells = Record.load(FOLDER / f"{name}.json").cells
        chosen = [own for own in cells if own["seconds_per_batch"] and all(own[k] in fields[k] for k in fields)]
        if wrong := [own for own in cells if own["backend"] == "native" and own["verdict"] not in ("ok", "skipped")]:
            raise SystemExit(f"native is {wrong[0]['verdict']} in {name}: {wrong[0]['rerun']}")
        groups = grouped(chosen, WORKLOAD).values()
        yield from (own for own in groups if "backend" in fields or any(cell["backend"] != "native" for cell in own))


def best(cells: Contest, native: bool, by: Callable[[Result], float] = lambda own: own["seconds_per_batch"]) -> Result:
    """A peer counts whether or not it passed the checks."""
    return min((own for own in cells if (own["backend"] == "native") == native), key=by)


def lead(cells: Contest) -> Ratio:
    """How many times as long the fastest peer takes as native."""
    ours = best(cells, native=True)
    if not (found := ratio(best(cells, native=False), ours)):
        raise SystemExit(f"the fastest peer did other work than this: {ours['rerun']}")
    return found


def lead_text(cells: Contest) -> str:
    rival = best(cells, native=False)
    return f"{ratio_text(lead(cells))}, {rival['backend']}{'' if rival['verdict'] == 'ok' else '†'}"


def beyond_the_graph(cells: Contest) -> tuple[int, int]:
    """Our peak memory and the leanest peer's, without the bytes of the graph's index and features."""
    arrays = hb.load_graph(cells[0]["graph"]).contents.arrays
    graph = sum(array.nbytes for name, array in arrays.items() if name.startswith(("in_edges", "offsets", "features")))
    ours, theirs = (best(cells, native, lambda own: own["peak_memory_bytes"]) for native in (True, False))
    return ours["peak_memory_bytes"] - graph, theirs["peak_memory_bytes"] - graph


def leanness(cells: Contest) -> float:
    ours, theirs = beyond_the_graph(cells)
    return ours / theirs


def first_batch_lead(cells: Contest) -> float:
    ours, theirs = (best(cells, native, lambda own: own["first_batch_seconds"]) for native in (True, False))
    return float(theirs["first_batch_seconds"] / ours["first_batch_seconds"])


def processes_against_threads(cells: Contest) -> float:
    """The speed of the slowest start method, against that of the faster way to use two threads."""
    threads, processes = (
        [own["seconds_per_batch"] for own in cells if (own["start_method"] in (None, "thread")) == wanted]
        for wanted in (True, False)
    )
    return float(min(threads) / max(processes))


def targets() -> Iterator[tuple[str, float, float, float]]:
    """Each measure, what it must reach, its goal, and its figure. A goal below the first number means less is more."""

    def leads(*names: str, **fields: Sequence[object]) -> list[float]:
        return [lead(cells).value for cells in contests(*names, **fields)]

    def of_loaders(measure: Callable[[Contest], float], **fields: Sequence[object]) -> list[float]:
        return list(map(measure, contests(*_OF_LOADERS, level=["loader"], **fields)))

    one_thread = leads("samplers", threads=[1])
    yield "Bare sampler, one thread: geometric mean", 10, 20, geometric_mean(one_thread)
    yield "The same on two threads", 7, 20, geometric_mean(leads("samplers"))
    every = one_thread + leads("samplers") + leads("batches-of-32", "real-graphs", "real-graphs-32")
    yield "The worst case of a bare sampler", 2, 4, min(every)
    yield "Loader with features: geometric mean", 6, 15, geometric_mean(leads("loaders"))
    yield (
        "Our processes against our threads: the worst",
        0.8,
        1,
        min(of_loaders(processes_against_threads, backend=["native"])),
    )
    named = ["links-excluded", "weighted", "temporal", "temporal-last", "temporal-tree", "graphs"]
    bare, loaded = (leads("workloads", "small-graphs", workload=named, level=[own]) for own in ("sampler", "loader"))
    yield "Links with exclusion, weighted, temporal, small graphs: the worst bare sampler", 4, 10, min(bare)
    yield "The same, with features: the worst loader", 4, 10, min(loaded)
    yield (
        "First batch with two spawned workers: the worst",
        2,
        5,
        min(of_loaders(first_batch_lead, start_method=["spawn"])),
    )
    yield (
        "Peak memory with two workers, over the leanest peer's: the worst",
        0.5,
        0.25,
        max(of_loaders(leanness, workers=[2])),
    )
    own = contests("samplers", graph=["products-like"], backend=["native"], threads=[1])
    floors = filter(None, (against_floor(cell) for (cell,) in own))
    yield "Bare sampler on `products-like`, over the memory floor", 4, 2, max(found.value for found in floors)


def show(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(*("| " + " | ".join(row) + " |" for row in (headers, ["---"] * len(headers), *rows)), sep="\n", end="\n\n")


def show_leads(columns: dict[str, Iterator[Contest]], names: Sequence[str] = ("graph", "frontier")) -> None:
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    for column, own in columns.items():
        for cells in own:
            rows.setdefault(tuple(f"`{cells[0][name]}`" for name in names), {})[column] = lead_text(cells)
    lines = [[*key, *(row.get(column, "") for column in columns)] for key, row in rows.items()]
    show([*map(str.capitalize, names), *columns], lines)


def show_memory() -> None:
    rows = [
        [
            *(f"`{text}`" for text in (name, cells[0]["graph"], cells[0]["frontier"])),
            *(format_bytes(own) for own in beyond_the_graph(cells)),
            f"{figure(leanness(cells), 2)}×",
        ]
        for name in _OF_LOADERS
        for cells in contests(name, workers=[2])
    ]
    show(["Record", "Graph", "Frontier", "Native", "The leanest peer", "Ratio"], rows)


def main() -> None:
    rows = [
        [
            name,
            f"{must:g}×",
            f"{goal:g}×",
            f"{figure(value, 3 if abs(value / must - 1) < 0.05 else 2)}×",
            "Yes" if (value >= must) == (goal > must) else "**No**",
        ]
        for name, must, goal, value in targets()
    ]
    show(["Measure", "Must reach", "Goal", "Measured", "Met"], rows)
    show_leads(
        {
            "One thread": contests("samplers", threads=[1]),
            "Two threads": contests("samplers"),
            "Batches of 32": contests("batches-of-32"),
        }
    )
    show_leads({"Batches of 1,024": contests("real-graphs"), "Batches of 32": contests("real-graphs-32")})
    show_leads({"Loader": contests("loaders")})
    levels = {"Bare sampler": "sampler", "Loader": "loader"}
    whole = {title: contests("five-backends", level=[level]) for title, level in levels.items()}
    show_leads(whole | {"Loader, peers' defaults": contests("defaults")})
    show_memory()
    untrained = [name for name, work in WORKLOADS.items() if not work.trains]
    others = {
        title: contests("workloads", "small-graphs", level=[level], workload=untrained)
        for title, level in levels.items()
    }
    show_leads(others, ("workload", "frontier"))


if __name__ == "__main__":
    main()
