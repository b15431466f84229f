"""What `hopbench run` was asked to measure, and the cells that this stands for."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import product
from typing import Any

from hopbench.backends.base import lacking, needs_of
from hopbench.backends.registry import BASELINE, USUAL
from hopbench.errors import InputError, check_seconds, flag, one_of, quote, whole_number
from hopbench.graphs.builtin import parse_name
from hopbench.graphs.load import Loaded, load
from hopbench.graphs.readers.options import ReadOptions
from hopbench.graphs.schema import Schema
from hopbench.loading.loader import MAX_WORKERS
from hopbench.loading.pipeline import START_METHODS
from hopbench.partitioning.writing import MAX_PARTS
from hopbench.processes.limits import usable_cores
from hopbench.processes.supervisor import Patience
from hopbench.records.identity import PARTITIONS, PLAIN_WORKLOAD, REPLICATED
from hopbench.running.cell import LEVELS, Cell
from hopbench.running.contenders import Contender
from hopbench.running.interpreters import default_python
from hopbench.running.workloads import WORKLOADS, Workload
from hopbench.sampling.base import MAX_THREADS
from hopbench.sampling.placement import PLACEMENTS
from hopbench.sampling.spec import FRONTIERS, Spec

SMALL_GRAPHS = "molhiv-like"
FILE_FANOUTS = (15, 10, 5)
# A longer pause would be taken for a hang.
MAX_STEP_MS = 10_000
PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "quick": {"levels": ("loader",), "start_methods": ("fork",), "rounds": 3, "seconds": 1.0},
}


@dataclass(frozen=True)
class Matrix(ReadOptions):
    """One field a flag, as docs/measuring.md lists them. Empty or None leaves the choice to the run."""

    graphs: tuple[str, ...] = ("arxiv-like", "mag-like@0.1")
    scale: float | None = None
    workloads: tuple[str, ...] = (PLAIN_WORKLOAD,)
    backends: tuple[str, ...] = USUAL
    levels: tuple[str, ...] = LEVELS
    workers: tuple[int, ...] = (0, 2)
    start_methods: tuple[str, ...] = START_METHODS
    threads: tuple[int, ...] = ()
    placements: tuple[str, ...] = ("cpu",)
    ranks: tuple[int, ...] = (1,)
    partitions: tuple[str, ...] = (REPLICATED,)
    fanouts: tuple[int, ...] = ()
    replace: bool = False
    frontiers: tuple[str, ...] = ()
    seed_type: str | None = None
    batch_size: int = 1024
    batches: int | None = None
    seed: int = 0
    step_ms: float = 0.0
    defaults: bool = False
    floor: bool = False
    rounds: int = 5
    seconds: float = 1.5
    deadline: float | None = None
    limit: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, values, choices in (
            ("--workload", self.workloads, tuple(WORKLOADS)),
            ("--level", self.levels, LEVELS),
            ("--start-method", self.start_methods, START_METHODS),
            ("--placement", self.placements, tuple(PLACEMENTS)),
            ("--partition", self.partitions, PARTITIONS),
            ("--frontier", self.frontiers, FRONTIERS),
        ):
            for value in values:
                one_of(name, value, choices)
        for name, numbers, lowest, highest in (
            ("--workers", self.workers, 0, MAX_WORKERS),
            ("--ranks", self.ranks, 1, MAX_PARTS),
            ("--threads", self.threads, 1, MAX_THREADS),
            ("--batch-size", [self.batch_size], 1, None),
            ("--batches", [] if self.batches is None else [self.batches], 1, None),
            ("--seed", [self.seed], 0, 2**32 - 1),
            ("--rounds", [self.rounds], 1, 1000),
        ):
            for number in numbers:
                whole_number(name, number, lowest, highest)
        if not (isinstance(self.step_ms, int | float) and 0 <= self.step_ms <= MAX_STEP_MS):
            raise InputError(f"--step-ms must be from 0 to {MAX_STEP_MS:,}, not {quote(self.step_ms)}")
        if self.step_ms and any(WORKLOADS[name].trains for name in self.workloads):
            raise InputError("training has a model of its own: leave --step-ms out")
        flag("--defaults", self.defaults)
        flag("--floor", self.floor)
        check_seconds("--seconds", self.seconds)
        Patience.of(self.deadline, self.limit)
        Spec(self.fanouts or FILE_FANOUTS, flag("--replace", self.replace))
        if "loader" not in self.levels and any(WORKLOADS[name].trains for name in self.workloads):
            raise InputError("training is fed by a loader: add --level loader, or leave that workload out")
        if "loader" not in self.levels and self._layouts != [(1, REPLICATED)]:
            raise InputError("ranks and parts are a loader's work: add --level loader")
        if self.scale is not None and not any(name != self._scaled(name) for name in self.graphs):
            raise InputError("--scale is for built-in graphs that have no @scale, and none is named: leave it out")

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Matrix":
        known = {field.name: data[field.name] for field in fields(cls) if field.name in data}
        plain: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in known.items()
        }
        for field in fields(cls):  # a record's matrix may have been edited
            if isinstance(field.default, tuple) and not isinstance(plain.get(field.name, ()), tuple):
                raise InputError(f"the record's {field.name} is not a list: restore the record, or start a new run")
        names = [*plain.get("graphs", ()), *plain.get("backends", ())]
        if not all(isinstance(name, str) for name in names) or () in (plain.get("workers"), plain.get("ranks")):
            raise InputError("the record's matrix is damaged: restore the record, or start a new run")
        return cls(**plain)

    @classmethod
    def from_flags(cls, preset: str | None, stored: dict[str, Any], flags: dict[str, Any]) -> "Matrix":
        """Flags override a preset, and both override what a resumed record has."""
        chosen = stored | PRESETS[one_of("--preset", preset or "default", PRESETS)] | flags
        if "graphs" in chosen:
            # A peer that is absent gets a row only if it was asked for.
            chosen.setdefault("backends", tuple(filter(default_python, USUAL)))
        else:  # a workload so light that the slowest peer leaves the run at about ten minutes
            chosen = {
                "batch_size": 256,
                "batches": max(8, 4 * max(chosen.get("workers") or cls.workers))
                * max(chosen.get("ranks") or cls.ranks),
            } | chosen
            graphs = tuple(name.partition("@")[0] for name in cls.graphs) if "scale" in flags else cls.graphs
            workloads = chosen.get("workloads") or cls.workloads
            chosen["graphs"] = graphs * (set(workloads) != {"graphs"}) + (SMALL_GRAPHS,) * ("graphs" in workloads)
        matrix = cls.from_json(chosen)
        if "backends" not in stored | flags and any(PLACEMENTS[name].samples_on_gpu for name in matrix.placements):
            matrix = dataclasses.replace(matrix, backends=(*matrix.backends, BASELINE))
        if "backends" not in stored | flags and "hash" in matrix.partitions and default_python("distdgl"):
            matrix = dataclasses.replace(matrix, backends=(*matrix.backends, "distdgl"))
        works = [WORKLOADS[name] for name in matrix.workloads]
        unused = (
            {"fanouts": "--fanouts", "replace": "--replace", "frontiers": "--frontier"}
            if all(work.any_frontier for work in works)
            else {}
        )
        unused |= {"batches": "--batches"} if all(work.seeds == "every node" for work in works) else {}
        if given := [text for name, text in unused.items() if name in flags]:
            raise InputError(f"{given[0]} has no effect on {' and '.join(matrix.workloads)}: leave it out")
        return matrix

    @property
    def patience(self) -> Patience:
        return Patience.of(self.deadline, self.limit)

    def _scaled(self, name: str) -> str:
        return f"{name}@{self.scale!r}" if self.scale is not None and "@" not in name and parse_name(name) else name

    def load_graphs(self) -> dict[str, Loaded]:
        graphs = {name: load(name, self) for name in dict.fromkeys(map(self._scaled, self.graphs))}
        if self.seed_type is not None and not any(each.graph.typed for each in graphs.values()):
            raise InputError("--seed-type is for typed graphs, and none is named: leave it out")
        if (flags := [*self.flags().values()]) and all(each.shape for each in graphs.values()):
            raise InputError(f"{flags[0].partition('=')[0]} is for graphs in files, and none is named: leave it out")
        for workload in self.workloads:
            misfits = {name: WORKLOADS[workload].misfit(own.graph, bool(own.shape)) for name, own in graphs.items()}
            if all(misfits.values()):
                raise InputError(f"workload {workload} cannot run on {', '.join(graphs)}: {misfits.popitem()[1]}")
        return graphs

    def cells(self, name: str, loaded: Loaded, contenders: Sequence[Contender]) -> Iterator[Cell]:
        """One graph's cells. Those that differ only in their backend come one after another."""
        for workload in self.workloads:
            if (work := WORKLOADS[workload]).misfit(loaded.graph, bool(loaded.shape)):
                continue
            fixed = self._work_fields(name, loaded, work)
            needs = needs_of(
                loaded.graph, Spec(fixed["fanouts"], features=False, **work.options), work.seeds == "links"
            )
            able = [each for each in contenders if not each.absent and not lacking(each.abilities, needs)] or contenders
            frontiers = self.frontiers or tuple(sorted({each.frontiers[0] for each in able}, key=FRONTIERS.index))
            levels = [level for level in self.levels if level == "loader" or not work.trains]
            for frontier, level, (ranks, partition), placement in product(
                FRONTIERS[:1] if work.any_frontier else frontiers, levels, self._layouts, self.placements
            ):
                setups = (
                    self._setups(level, placement, ranks)
                    if level == "loader" or (ranks, partition) == (1, REPLICATED)
                    else ()
                )
                for (workers, start_method, threads), contender in product(setups, contenders):
                    yield Cell(
                        backend=contender.label,
                        workload=workload,
                        frontier=frontier,
                        level=level,
                        workers=workers,
                        start_method=start_method,
                        threads=threads,
                        placement=placement,
                        ranks=ranks,
                        partition=partition,
                        **fixed,
                    )

    def _work_fields(self, name: str, loaded: Loaded, work: Workload) -> dict[str, Any]:
        """The fields that all cells of one workload on one graph share."""
        graph, shape = loaded.graph, loaded.shape
        if self.seed_type is not None and graph.typed:
            seed_type = graph.node_types[graph.schema.node_number(self.seed_type)]
        else:
            seed_type = shape.seed_type if shape else _busiest_type(graph.schema)
        # Enough that every worker gets several, and that the start of an epoch does not dominate it.
        batches = self.batches or max(16, 4 * max(self.workers) * max(self.ranks))
        chosen = self.fanouts or (shape.fanouts if shape else FILE_FANOUTS)
        return {
            "graph": name,
            "read_flags": () if shape else tuple(self.flags().values()),
            "typed": graph.typed,
            "num_nodes": graph.num_nodes,
            "num_edges": graph.num_edges,
            "graph_digest": None if shape else graph.digest(),
            "seed_type": seed_type,
            "fanouts": chosen if work.fanouts is None else work.fanouts,
            "replace": self.replace and work.fanouts is None,
            "batch_size": self.batch_size,
            "batches": -(-graph.schema.num_nodes[seed_type] // self.batch_size)
            if work.seeds == "every node"
            else batches,
            "seed": self.seed,
            "step_ms": self.step_ms,
            "defaults": self.defaults,
        }

    @property
    def _layouts(self) -> list[tuple[int, str]]:
        return list(product(self.ranks, self.partitions))

    def _setups(self, level: str, placement: str, ranks: int) -> Iterator[tuple[int, str | None, int]]:
        """(workers, start method, threads). A loader with no workers gets the cores that workers would use."""
        on_gpu = PLACEMENTS[placement].samples_on_gpu
        threads = (1,) if on_gpu else self.threads
        if level == "sampler":
            yield from ((0, None, count) for count in threads or (1,))
            return
        cores = max(1, min(int(usable_cores()) // ranks, max(self.workers)))
        for workers in self.workers:
            methods = [
                own for own in self.start_methods if PLACEMENTS[placement].allows(own) or not self.spares_processes
            ]
            yield from product([workers], methods if workers else (None,), threads or (1 if workers else cores,))

    @property
    def spares_processes(self) -> bool:
        """Worker processes cannot sample on a GPU. They are left out there, or refused if nothing else was asked."""
        return 0 in self.workers or "thread" in self.start_methods


def _busiest_type(schema: Schema) -> str:
    """The node type with the most in-edges."""
    return max(schema.node_types, key=lambda name: sum(n for kind, n in schema.num_edges.items() if kind[2] == name))
