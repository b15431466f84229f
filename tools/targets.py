"""Compares results/records with the performance targets, and prints the tables of docs/reference/performance.md.

python -m tools.targets
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean

import hopbench as hb
from hopbench.backends.registry import OURS
from hopbench.report.formatting import milliseconds, ratio_text
from hopbench.schema.identity import WORKLOAD_AXES, grouped
from hopbench.schema.metrics import figure
from hopbench.schema.record import Record
from hopbench.schema.results import METRICS, TimingResult
from hopbench.schema.workloads import WORKLOADS
from hopbench.timing.statistics import Ratio, against_floor, ratio, ratio_of_rounds
from hopsampler.system.limits import format_bytes
from tools import overheads
from tools.records import FOLDER

Group = list[TimingResult]  # the timed results of one workload
_SAMPLERS, _TWO_THREADS, _BATCHES_OF_32, _LOADERS, _DROP_INS, _DROP_INS_32 = (
    (name, f"{name}-genes")
    for name in ("samplers", "two-threads", "batches-of-32", "loaders", "drop-ins", "drop-ins-32")
)
_LOADER_RECORDS = (*_LOADERS, "five-backends", "defaults")
_WORKLOAD_RECORDS = ("workloads", "small-graphs")
_ALGORITHM_RECORDS = ("labor", "labor-genes", "walks", "disjoint")


@dataclass(frozen=True)
class Target:
    name: str
    required: float
    goal: float  # if it is below `required`, lower is better
    measured: float

    @property
    def is_met(self) -> bool:
        higher_is_better = self.goal > self.required
        return self.measured >= self.required if higher_is_better else self.measured <= self.required


def groups_in(*records: str, **axis_values: Sequence[object]) -> Iterator[Group]:
    """The timed results of these records whose axes have one of the given values, by workload.

    A workload that only native ran is left out, unless `backend` is given.
    """
    for name in records:
        results = Record.load(FOLDER / f"{name}.json").timings
        for result in results:
            if result.backend in OURS and result.is_bad:
                raise SystemExit(f"{result.backend} is {result.verdict} in {name}: {result.rerun}")
        chosen = [
            result
            for result in results
            if result.is_timed and all(getattr(result.cell, axis) in values for axis, values in axis_values.items())
        ]
        for group in grouped(chosen, WORKLOAD_AXES).values():
            if "backend" in axis_values or any(result.backend != "native" for result in group):
                yield group


def value_of(result: TimingResult, metric: str) -> float:
    value = METRICS[metric].value(result)
    assert value is not None, f"{result.rerun} has no {metric}"
    return value


def best_native_and_peer(group: Group, metric: str = "seconds_per_batch") -> tuple[TimingResult, TimingResult]:
    """Those with the lowest value. A drop-in counts as native, and a peer whether or not it passed the checks."""
    ranked = sorted(group, key=lambda result: value_of(result, metric))
    native = [result for result in ranked if result.backend in OURS]
    peers = [result for result in ranked if result.backend not in OURS]
    return native[0], peers[0]


def speed_up(group: Group) -> Ratio:
    """Of native over the fastest peer. A wrong peer that drew fewer edges counts too, which can only lower it."""
    native, peer = best_native_and_peer(group)
    if peer.verdict == "wrong" and value_of(peer, "edges_per_batch") < value_of(native, "edges_per_batch"):
        peer = replace(peer, edges_per_batch=native.edges_per_batch)
    time_ratio = ratio(peer, native)
    if time_ratio is None:
        raise SystemExit(f"the fastest peer did different work from this: {native.rerun}")
    return time_ratio


def speed_up_text(group: Group) -> str:
    """A dagger marks a peer whose verdict is not ok."""
    _, peer = best_native_and_peer(group)
    mark = "" if peer.verdict == "ok" else "†"
    return f"{ratio_text(speed_up(group))}, {peer.backend}{mark}"


def memory_overheads(group: Group) -> tuple[float, float]:
    """The peak memory of native and of the leanest peer, minus the bytes of the graph's index and features."""
    cell = group[0].cell
    if cell.graph_digest:  # a file, which need not be here. Its ids have 32 bits, and its features are generated
        (width,) = (int(flag.partition("=")[2]) for flag in cell.read_flags if flag.startswith("--feature-width"))
        graph_bytes = 8 * cell.num_edges + 4 * (1 + width) * cell.num_nodes
    else:
        arrays = hb.load_graph(cell.graph).contents.arrays
        prefixes = ("in_edges", "offsets", "features")
        graph_bytes = sum(array.nbytes for name, array in arrays.items() if name.startswith(prefixes))
    native, peer = best_native_and_peer(group, "peak_memory_bytes")
    return value_of(native, "peak_memory_bytes") - graph_bytes, value_of(peer, "peak_memory_bytes") - graph_bytes


def memory_ratio(group: Group) -> float:
    native_bytes, peer_bytes = memory_overheads(group)
    return native_bytes / peer_bytes


def first_batch_speed_up(group: Group) -> float:
    native, peer = best_native_and_peer(group, "first_batch_seconds")
    return value_of(peer, "first_batch_seconds") / value_of(native, "first_batch_seconds")


def processes_against_threads(group: Group) -> float:
    """The speed of the slowest start method for processes, relative to the faster way to use two threads."""
    thread_seconds: list[float] = []
    process_seconds: list[float] = []
    for result in group:
        times = thread_seconds if result.cell.start_method in (None, "thread") else process_seconds
        times.append(value_of(result, "seconds_per_batch"))
    return min(thread_seconds) / max(process_seconds)


def speed_ups(*records: str, **axis_values: Sequence[object]) -> list[float]:
    return [speed_up(group).value for group in groups_in(*records, **axis_values)]


def over_loaders(measure: Callable[[Group], float], **axis_values: Sequence[object]) -> list[float]:
    return [measure(group) for group in groups_in(*_LOADER_RECORDS, level=["loader"], **axis_values)]


def fastest_over_floor(group: Group) -> Ratio:
    """The time of native's fastest configuration, relative to its memory floor."""
    floor_ratio = against_floor(best_native_and_peer(group)[0])
    assert floor_ratio, f"{group[0].rerun} has no floor"
    return floor_ratio


def floor_text(group: Group) -> str:
    floor_seconds = geometric_mean(best_native_and_peer(group)[0].floor_rounds or ())
    return f"{ratio_text(fastest_over_floor(group))} of {milliseconds(floor_seconds)}"


def overhead_ratios(variant: str, base: str = "bare") -> dict[tuple[str, int], Ratio]:
    """From `tools.overheads`: the time of one variant relative to another, by graph and batch size."""
    return {
        (case["graph"], case["batch_size"]): ratio_of_rounds(case["rounds"][variant], case["rounds"][base], paired=True)
        for case in json.loads(overheads.PATH.read_text())["batches"]
    }


def first_batch_ratio(number: int) -> float:
    """The time until this batch with an empty cache, relative to the first release's."""
    rounds = json.loads(overheads.PATH.read_text())["first_batches"]
    return geometric_mean(seconds["now"][number] / seconds["first release"][number] for seconds in rounds)


def overhead_targets() -> Iterator[Target]:
    loaders = overhead_ratios("loader")
    for batch_size, required in zip(overheads.BATCH_SIZES, (1.25, 1.1, 1.1), strict=True):
        worst = max(loaders[graph, batch_size].value for graph in overheads.LARGE_GRAPHS)
        yield Target(f"Loader's time over the bare sampler's, at batch size {batch_size:,}: worst", required, 1, worst)
    two_threads = max(time_ratio.value for time_ratio in overhead_ratios("two threads").values())
    yield Target("Time on two threads over that on one: worst", 1.05, 0.6, two_threads)
    yield Target("First batch after an install, over the first release's", 0.7, 0.2, first_batch_ratio(0))


def targets() -> list[Target]:
    one_thread, two_threads, loaders = (speed_ups(*records) for records in (_SAMPLERS, _TWO_THREADS, _LOADERS))
    workloads = ["links-excluded", "weighted", "temporal", "temporal-last", "temporal-tree", "graphs"]
    workload_samplers = speed_ups(*_WORKLOAD_RECORDS, workload=workloads, level=["sampler"])
    workload_loaders = speed_ups(*_WORKLOAD_RECORDS, workload=workloads, level=["loader"])
    processes = over_loaders(processes_against_threads, backend=["native"])
    first_batches = over_loaders(first_batch_speed_up, start_method=["spawn"])
    memory = over_loaders(memory_ratio, workers=[2])
    loader_floors = [fastest_over_floor(group).value for group in groups_in(*_LOADERS)]
    sampler_floors = [fastest_over_floor(group).value for group in groups_in("samplers", graph=["products-like"])]
    return [
        Target("Loader with features: geometric mean speed-up", 6, 15, geometric_mean(loaders)),
        Target("Its time over its memory floor: geometric mean", 1.5, 1.1, geometric_mean(loader_floors)),
        Target("Loader with features on disk: worst speed-up", 1, 3, min(speed_ups("disk", "disk-32"))),
        Target(
            "Bare sampler on the large graphs, one thread: geometric mean speed-up", 10, 20, geometric_mean(one_thread)
        ),
        Target("The same on two threads", 7, 20, geometric_mean(two_threads)),
        Target(
            "Bare sampler on small public graphs: worst speed-up", 3, 5, min(speed_ups("real-graphs", "real-graphs-32"))
        ),
        Target("Bare sampler's time on `products-like`, over its memory floor", 4, 2, max(sampler_floors)),
        Target(
            "Bare sampler on excluded links, weighted, temporal and small graphs: worst speed-up",
            4,
            10,
            min(workload_samplers),
        ),
        Target("The same for the loader with features", 4, 10, min(workload_loaders)),
        *overhead_targets(),
        Target("Speed of native's process workers relative to its thread workers: worst", 0.8, 1, min(processes)),
        Target("First batch with two spawned workers: worst speed-up", 2, 5, min(first_batches)),
        Target("Peak memory with two workers, relative to the leanest framework: worst", 0.75, 0.5, max(memory)),
    ]


def print_table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in (headers, ["---"] * len(headers), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def print_targets() -> None:
    rows = []
    for target in targets():
        is_close = abs(target.measured / target.required - 1) < 0.05
        measured = figure(target.measured, 3 if is_close else 2)
        met = "Yes" if target.is_met else "**No**"
        rows.append([target.name, f"{target.required:g}×", f"{target.goal:g}×", f"{measured}×", met])
    print_table(["Measurement", "Required", "Goal", "Measured", "Met"], rows)


def print_speed_ups(
    columns: dict[str, Iterator[Group]], row_axes: Sequence[str] = ("graph", "frontier"), floors: Sequence[str] = ()
) -> None:
    """The columns that `floors` names show native's time over its memory floor instead."""
    entries: dict[tuple[str, ...], dict[str, str]] = {}
    for column, groups in columns.items():
        for group in groups:
            row_labels = tuple(f"`{getattr(group[0].cell, axis)}`" for axis in row_axes)
            entries.setdefault(row_labels, {})[column] = floor_text(group) if column in floors else speed_up_text(group)
    rows = [[*labels, *(row.get(column, "") for column in columns)] for labels, row in entries.items()]
    print_table([*map(str.capitalize, row_axes), *columns], rows)


def print_memory() -> None:
    rows = []
    for record in _LOADER_RECORDS:
        for group in groups_in(record, workers=[2]):
            cell = group[0].cell
            labels = [f"`{text}`" for text in (record, cell.graph, cell.frontier)]
            sizes = [format_bytes(size) for size in memory_overheads(group)]
            rows.append([*labels, *sizes, f"{figure(memory_ratio(group), 2)}×"])
    print_table(["Record", "Graph", "Frontier", "Native", "Leanest framework", "Ratio"], rows)


def print_overheads() -> None:
    columns = {
        "Bare, over the first release": overhead_ratios("bare", base="first release"),
        "Loader": overhead_ratios("loader"),
        "Two threads": overhead_ratios("two threads"),
        "int32, no edge ids": overhead_ratios("less"),
    }
    rows = [
        [f"`{graph}`", f"{batch_size:,}", *(f"{column[graph, batch_size].value:.2f}" for column in columns.values())]
        for graph, batch_size in columns["Loader"]
    ]
    print_table(["Graph", "Batch size", *columns], rows)


def print_workers() -> None:
    """Milliseconds per batch, by the number of workers."""
    rows: dict[tuple[str, ...], dict[int, str]] = {}
    for group in groups_in("workers"):
        for result in group:
            cell = result.cell
            labels = (f"`{cell.frontier}`", f"{cell.backend}{', threads' if cell.start_method == 'thread' else ''}")
            rows.setdefault(labels, {})[cell.workers] = figure(1e3 * value_of(result, "seconds_per_batch"))
    counts = sorted({count for row in rows.values() for count in row})
    table = [[*labels, *(row.get(count, "") for count in counts)] for labels, row in rows.items()]
    print_table(["Frontier", "Backend", *map(str, counts)], table)


def main() -> None:
    print_targets()
    print_speed_ups({"Batches of 1,024": groups_in(*_DROP_INS), "Batches of 32": groups_in(*_DROP_INS_32)})
    print_speed_ups(
        {"Speed-up": groups_in(*_LOADERS), "Time over the floor": groups_in(*_LOADERS)}, floors=["Time over the floor"]
    )
    print_workers()
    print_speed_ups({"Batches of 1,024": groups_in("disk"), "Batches of 32": groups_in("disk-32")})
    print_speed_ups(
        {
            "One thread": groups_in(*_SAMPLERS),
            "Two threads": groups_in(*_TWO_THREADS),
            "Batches of 32": groups_in(*_BATCHES_OF_32),
            "One thread, over the floor": groups_in(*_SAMPLERS),
        },
        floors=["One thread, over the floor"],
    )
    print_speed_ups({"Batches of 1,024": groups_in("real-graphs"), "Batches of 32": groups_in("real-graphs-32")})
    print_overheads()
    print_speed_ups(
        {
            "Bare sampler": groups_in("five-backends", level=["sampler"]),
            "Loader": groups_in("five-backends", level=["loader"]),
            "Loader, peers' defaults": groups_in("defaults"),
        }
    )
    print_memory()
    without_training = [name for name, workload in WORKLOADS.items() if not workload.trains]
    print_speed_ups(
        {
            "Bare sampler": groups_in(*_WORKLOAD_RECORDS, level=["sampler"], workload=without_training),
            "Loader": groups_in(*_WORKLOAD_RECORDS, level=["loader"], workload=without_training),
        },
        row_axes=("workload", "frontier"),
    )
    print_speed_ups(
        {
            "LABOR": groups_in(*_ALGORITHM_RECORDS, algorithm=["labor"]),
            "LABOR, exact": groups_in(*_ALGORITHM_RECORDS, algorithm=["labor-exact"]),
            "Walks": groups_in(*_ALGORITHM_RECORDS, workload=["walks"]),
            "node2vec": groups_in(*_ALGORITHM_RECORDS, workload=["node2vec"]),
            "Disjoint": groups_in(*_ALGORITHM_RECORDS, workload=["disjoint"]),
        },
        row_axes=("graph",),
    )


if __name__ == "__main__":
    main()
