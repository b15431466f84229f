"""The cells that a matrix stands for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any

from hopbench.backends.backend_info import BackendInfo
from hopbench.backends.base import requirements_of
from hopbench.backends.registry import OURS
from hopbench.schema.capabilities import REPLICATED
from hopbench.schema.cell import AXES, DEFAULT_TRAIN_STEPS, Cell
from hopbench.schema.workloads import WORKLOADS, Workload
from hopbench.timing.chosen_seeds import ChosenSeeds, for_workload
from hopbench.timing.graph_preparation import why_it_cannot_run
from hopbench.timing.labels import NoLabelsError, find_labels
from hopbench.timing.matrix import Matrix
from hopsampler.errors import InputError, one_of
from hopsampler.graph.graph import Graph
from hopsampler.readers.load import LoadedGraph
from hopsampler.sampling.algorithms import ALGORITHMS, DEFAULT_WALK_LENGTH, spec_of
from hopsampler.sampling.placement import PLACEMENTS
from hopsampler.sampling.spec import FRONTIERS, NEIGHBOR
from hopsampler.system.limits import usable_cores

if TYPE_CHECKING:
    from hopsampler.readers.seed_sets import SeedSet

# Values of some of a cell's fields, by name.
_Fields = dict[str, Any]


def plan_cells(matrix: Matrix, name: str, loaded: LoadedGraph, backends: Sequence[BackendInfo]) -> Iterator[Cell]:
    """The cells of the graph `name`. Those that differ only in their backend come one after another."""
    seeds = _chosen_seeds(matrix, loaded)
    for workload_name in matrix.workloads:
        workload = WORKLOADS[workload_name]
        if why_it_cannot_run(workload, loaded.graph, bool(loaded.shape)):
            continue
        shared = {"graph": name, "workload": workload_name, **_workload_fields(matrix, loaded, workload_name, seeds)}
        algorithms = _algorithms(matrix, workload, backends)
        frontiers = {
            name: _frontiers(matrix, loaded, workload, name, shared["fanouts"], backends) for name in algorithms
        }
        levels = [level for level in matrix.levels if level == "loader" or not workload.trains]
        for frontier, level in product(dict.fromkeys((*matrix.frontiers, *FRONTIERS)), levels):
            contenders = _contenders(matrix, loaded.graph, workload, level, backends)
            with_frontier = [algorithm for algorithm in algorithms if frontier in frontiers[algorithm]]
            cells = [
                Cell(frontier=frontier, level=level, algorithm=algorithm, **contender, **shared, **others, **setup)
                for others, setup, algorithm, contender in product(
                    _unplanned_axes(matrix, level), _setups(matrix, level), with_frontier, contenders
                )
            ]
            yield from _with_equal_ids(matrix, cells, {backend.label: backend for backend in backends})


def _with_equal_ids(matrix: Matrix, cells: list[Cell], backends: Mapping[str, BackendInfo]) -> list[Cell]:
    """Native writes int32 ids if every peer in these cells does, under every configuration that it is compared with."""
    if not cells or not cells[0].work.may_skip_edge_ids:
        return cells
    rivals = [
        cell
        for cell in cells
        if backends[cell.backend].name != "native"
        and not backends[cell.backend].absent
        and cell.frontier in backends[cell.backend].capabilities.frontiers
    ]
    with_int64 = [cell.backend for cell in rivals if not _gets_int32(cell, backends[cell.backend])]
    if matrix.int32_ids and with_int64:
        raise InputError(f"--int32-ids would give native less work than {with_int64[0]}, which has int64: leave it out")
    if with_int64 or not (rivals or matrix.int32_ids) or max(cells[0].num_nodes, cells[0].num_edges) >= 2**31:
        return cells
    return [replace(cell, int32_ids=True) if backends[cell.backend].name == "native" else cell for cell in cells]


def _gets_int32(cell: Cell, backend: BackendInfo) -> bool:
    """Another release than the pinned one may not, so it is taken not to."""
    is_pinned = backend.flag == backend.name or not backend.is_built_in
    return is_pinned and not cell.defaults and cell.threads <= backend.capabilities.int32_threads


def _algorithms(matrix: Matrix, workload: Workload, backends: Sequence[BackendInfo]) -> list[str]:
    """Unless the matrix chooses, the workload's first, and the backends' own.

    Of LABOR's two rules, those that other backends than ours have. With none, that is the first too.
    """
    declared = [name for backend in backends for name in backend.capabilities.algorithms]
    for name in matrix.algorithms:
        one_of("--algorithm", name, dict.fromkeys([*ALGORITHMS, *declared]))
    if chosen := list(filter(workload.takes, matrix.algorithms)):
        return chosen
    if NEIGHBOR in workload.algorithms:
        return list(
            dict.fromkeys([NEIGHBOR, *(name for name in declared if name not in ALGORITHMS and workload.takes(name))])
        )
    others = [backend.capabilities for backend in backends if backend.name not in OURS and not backend.absent]
    offered = [name for name in workload.algorithms if any(name in other.algorithms for other in others)]
    return offered or [workload.algorithms[0]]


def _chosen_seeds(matrix: Matrix, loaded: LoadedGraph) -> "SeedSet | None":
    if matrix.seeds is None:
        return None
    from hopsampler.readers.seed_sets import load_seeds

    seed_type = _seed_type(matrix, loaded)
    return load_seeds(loaded, matrix.seeds, seed_type if matrix.seed_type else None, seed_type)


def _seed_type(matrix: Matrix, loaded: LoadedGraph) -> str:
    graph = loaded.graph
    if matrix.seed_type is not None and graph.typed:
        return graph.node_types[graph.schema.node_number(matrix.seed_type)]
    return loaded.usual_seed_type


def _contenders(
    matrix: Matrix, graph: Graph, workload: Workload, level: str, backends: Sequence[BackendInfo]
) -> list[_Fields]:
    """A backend that cannot give named attributes or edge ids runs without them. So does native, for equal work."""

    def left_out(backend: BackendInfo) -> tuple[str, ...]:
        gathers = level == "loader" and graph.has_named_attributes
        has_no_ids = "no-edge-ids" in backend.capabilities.fixed_abilities and workload.options.get("disjoint")
        skips = {
            "skip_attributes": gathers and (matrix.skip_attributes or lacks_attributes(backend)),
            "skip_edge_ids": workload.may_skip_edge_ids and (matrix.skip_edge_ids or has_no_ids),
        }
        return () if workload.walks else tuple(name for name, is_skipped in skips.items() if is_skipped)

    natives = [backend for backend in backends if backend.name == "native"]
    kinds = sorted({left_out(backend) for backend in backends if backend not in natives} or set(map(left_out, natives)))
    return [
        {"backend": backend.label, **dict.fromkeys(kind, True)}
        for kind in kinds
        for backend in backends
        if backend in natives or left_out(backend) == kind
    ]


def lacks_attributes(backend: BackendInfo) -> bool:
    return not backend.absent and "attributes" not in backend.capabilities.abilities


def _workload_fields(matrix: Matrix, loaded: LoadedGraph, workload_name: str, seeds: "SeedSet | None") -> _Fields:
    """The fields that all cells of one workload on one graph share."""
    graph, built_in_shape, workload = loaded.graph, loaded.shape, WORKLOADS[workload_name]
    seed_type = seeds.node_type if seeds else _seed_type(matrix, loaded)
    if workload.seeds == "every node":
        batches = -(-(len(seeds.ids) if seeds else graph.schema.num_nodes[seed_type]) // matrix.batch_size)
    else:
        # Enough that every worker gets several, and that the start of an epoch does not dominate it.
        batches = matrix.batches or max(16, 4 * max(matrix.workers) * max(matrix.ranks))
    fanouts = matrix.fanouts or loaded.usual_fanouts
    return {
        "read_flags": () if built_in_shape else tuple(matrix.reading.flags().values()),
        "typed": graph.typed,
        "num_nodes": graph.num_nodes,
        "num_edges": graph.num_edges,
        "graph_digest": None if built_in_shape else graph.digest(),
        "seed_type": seed_type,
        "seeds_digest": for_workload(graph, seeds, workload_name).save() if seeds else None,
        "fanouts": fanouts if workload.fanouts is None else workload.fanouts,
        "replace": matrix.replace and workload.fanouts is None,
        "batches": batches,
        "walk_length": matrix.walk_length or DEFAULT_WALK_LENGTH if workload.walks else None,
    } | (_training_fields(matrix, loaded, seed_type, seeds) if workload.trains else {})


def _training_fields(matrix: Matrix, loaded: LoadedGraph, seed_type: str, seeds: "SeedSet | None") -> _Fields:
    """A graph's labels and splits replace the made-up ones. Curves are recorded on one rank."""
    try:
        labels, _ = find_labels(loaded, seed_type, seeds)
    except NoLabelsError:
        return {}
    fields: _Fields = {"labels_digest": labels.save(), "seeds_digest": ChosenSeeds(labels.train).save()}
    if (matrix.ranks, matrix.partitions) == ((1,), (REPLICATED,)):
        fields |= {"train_steps": matrix.train_steps or DEFAULT_TRAIN_STEPS, "train_runs": matrix.train_runs or 1}
    return fields


def training_note(matrix: Matrix, loaded: LoadedGraph) -> str:
    """What the training workload learns on this graph."""
    seeds = _chosen_seeds(matrix, loaded)
    try:
        _, note = find_labels(loaded, seeds.node_type if seeds else _seed_type(matrix, loaded), seeds)
    except NoLabelsError as error:
        return f"training uses made-up labels and records no accuracy, since {error}"
    return (
        note if (matrix.ranks, matrix.partitions) == ((1,), (REPLICATED,)) else f"{note}, with no curves across ranks"
    )


def _frontiers(
    matrix: Matrix,
    loaded: LoadedGraph,
    workload: Workload,
    algorithm: str,
    fanouts: tuple[int, ...],
    backends: Sequence[BackendInfo],
) -> Sequence[str]:
    """Unless the matrix chooses, the own rule of each backend that has the workload."""
    if workload.any_frontier:
        return FRONTIERS[:1]
    if matrix.frontiers:
        return matrix.frontiers
    spec = spec_of(algorithm, fanouts, features=False, **workload.options)
    needs = requirements_of(loaded.graph, spec, links=workload.seeds == "links")
    able = [
        backend
        for backend in backends
        if not backend.absent
        and algorithm in backend.capabilities.algorithms
        and set(needs.abilities) <= set(backend.capabilities.abilities)
    ]
    return sorted({backend.capabilities.frontiers[0] for backend in able or backends}, key=FRONTIERS.index)


def _unplanned_axes(matrix: Matrix, level: str) -> Iterator[_Fields]:
    """Every combination of the values of the axes that need no code here."""
    choices = {}
    for name, axis in AXES.items():
        if axis.option and not axis.planned and (level == "loader" or not axis.loader_only):
            given = getattr(matrix, axis.option.key)
            choices[name] = (given or [axis.default]) if axis.option.has_alternatives else [given]
    for values in product(*choices.values()):
        yield dict(zip(choices, values, strict=True))


def _setups(matrix: Matrix, level: str) -> Iterator[_Fields]:
    for ranks, partition, placement in product(matrix.ranks, matrix.partitions, matrix.placements):
        if level == "loader" or (ranks, partition) == (1, REPLICATED):
            for workers, start_method, threads in _workers_and_threads(matrix, level, placement, ranks):
                yield {
                    "ranks": ranks,
                    "partition": partition,
                    "placement": placement,
                    "workers": workers,
                    "start_method": start_method,
                    "threads": threads,
                }


def _workers_and_threads(
    matrix: Matrix, level: str, placement: str, ranks: int
) -> Iterator[tuple[int, str | None, int]]:
    """(workers, start method, threads). A loader with no workers gets the cores that workers would use."""
    place = PLACEMENTS[placement]
    thread_counts = (1,) if place.samples_on_gpu else matrix.threads
    if level == "sampler":
        yield from product([0], [None], thread_counts or [1])
        return
    cores = max(1, min(int(usable_cores()) // ranks, max(matrix.workers)))
    start_methods = matrix.start_methods
    if matrix.omits_worker_processes_on_gpu:
        start_methods = tuple(filter(place.allows, start_methods))
    for workers in matrix.workers:
        if workers:
            yield from product([workers], start_methods, thread_counts or [1])
        else:
            yield from product([0], [None], thread_counts or [cores])
