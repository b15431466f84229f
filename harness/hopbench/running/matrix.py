"""What `hopbench run` was asked to measure, and the cells that this stands for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import product
from typing import Any

from hopbench.backends.registry import BUILT_IN
from hopbench.errors import InputError, check_seconds, flag, one_of, whole_number
from hopbench.graphs.builtin import parse_name
from hopbench.graphs.load import Loaded, load
from hopbench.graphs.readers.options import ReadOptions
from hopbench.graphs.schema import Schema
from hopbench.loading.loader import MAX_WORKERS
from hopbench.loading.pipeline import START_METHODS
from hopbench.processes.limits import usable_cores
from hopbench.processes.supervisor import Patience
from hopbench.running.cell import LEVELS, Cell
from hopbench.running.contenders import Contender, default_python
from hopbench.sampling.native import MAX_THREADS
from hopbench.sampling.spec import FRONTIERS, Spec

PLACEMENTS = ("cpu",)
FILE_FANOUTS = (15, 10, 5)
PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "quick": {"levels": ("loader",), "start_methods": ("fork",), "rounds": 3, "seconds": 1.0},
}


@dataclass(frozen=True)
class Matrix:
    """One field a flag, as docs/measuring.md lists them. Empty or None leaves the choice to the run."""

    graphs: tuple[str, ...] = ("arxiv-like", "mag-like@0.1")
    scale: float | None = None
    layout: str | None = None
    header: bool | None = None
    text_ids: bool = False
    backends: tuple[str, ...] = tuple(BUILT_IN)
    levels: tuple[str, ...] = LEVELS
    workers: tuple[int, ...] = (0, 2)
    start_methods: tuple[str, ...] = START_METHODS
    threads: tuple[int, ...] = ()
    placements: tuple[str, ...] = PLACEMENTS
    fanouts: tuple[int, ...] = ()
    replace: bool = False
    frontiers: tuple[str, ...] = ()
    seed_type: str | None = None
    batch_size: int = 1024
    batches: int | None = None
    seed: int = 0
    rounds: int = 5
    seconds: float = 1.5
    deadline: float | None = None
    limit: float | None = None

    def __post_init__(self) -> None:
        for name, values, choices in (
            ("--level", self.levels, LEVELS),
            ("--start-method", self.start_methods, START_METHODS),
            ("--placement", self.placements, PLACEMENTS),
            ("--frontier", self.frontiers, FRONTIERS),
        ):
            for value in values:
                one_of(name, value, choices)
        for name, numbers, lowest, highest in (
            ("--workers", self.workers, 0, MAX_WORKERS),
            ("--threads", self.threads, 1, MAX_THREADS),
            ("--batch-size", [self.batch_size], 1, None),
            ("--batches", [] if self.batches is None else [self.batches], 1, None),
            ("--seed", [self.seed], 0, 2**32 - 1),
            ("--rounds", [self.rounds], 1, 1000),
        ):
            for number in numbers:
                whole_number(name, number, lowest, highest)
        check_seconds("--seconds", self.seconds)
        Patience.of(self.deadline, self.limit)
        Spec(self.fanouts or FILE_FANOUTS, flag("--replace", self.replace))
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
        if not all(isinstance(name, str) for name in names) or plain.get("workers") == ():
            raise InputError("the record's matrix is damaged: restore the record, or start a new run")
        return cls(**plain)

    @classmethod
    def from_flags(cls, preset: str | None, stored: dict[str, Any], flags: dict[str, Any]) -> "Matrix":
        """Flags override a preset, and both override what a resumed record has."""
        chosen = stored | PRESETS[one_of("--preset", preset or "default", PRESETS)] | flags
        if "graphs" in chosen:
            # A peer that is absent gets a row only if it was asked for.
            chosen.setdefault("backends", tuple(filter(default_python, BUILT_IN)))
        else:  # a workload so light that the slowest peer leaves the run at about ten minutes
            chosen = {"batch_size": 256, "batches": max(8, 4 * max(chosen.get("workers") or cls.workers))} | chosen
            if "scale" in flags:
                chosen["graphs"] = tuple(name.partition("@")[0] for name in cls.graphs)
        return cls.from_json(chosen)

    @property
    def patience(self) -> Patience:
        return Patience.of(self.deadline, self.limit)

    def _scaled(self, name: str) -> str:
        return f"{name}@{self.scale!r}" if self.scale is not None and "@" not in name and parse_name(name) else name

    def load_graphs(self) -> dict[str, Loaded]:
        options = ReadOptions(self.layout, self.header, self.text_ids)
        graphs = {name: load(name, options) for name in dict.fromkeys(map(self._scaled, self.graphs))}
        if self.seed_type is not None and not any(each.graph.typed for each in graphs.values()):
            raise InputError("--seed-type is for typed graphs, and none is named: leave it out")
        if (flags := self._read_flags()) and all(each.shape for each in graphs.values()):
            raise InputError(f"{flags[0].partition('=')[0]} is for graphs in files, and none is named: leave it out")
        return graphs

    def cells(self, name: str, loaded: Loaded, contenders: Sequence[Contender]) -> Iterator[Cell]:
        """One graph's cells. Those that differ only in their backend come one after another."""
        graph, shape = loaded.graph, loaded.shape
        if self.seed_type is not None and graph.typed:
            seed_type = graph.node_types[graph.schema.node_number(self.seed_type)]
        else:
            seed_type = shape.seed_type if shape else _busiest_type(graph.schema)
        workload: dict[str, Any] = {
            "graph": name,
            "read_flags": () if shape else self._read_flags(),
            "typed": graph.typed,
            "num_nodes": graph.num_nodes,
            "num_edges": graph.num_edges,
            "graph_digest": None if shape else graph.digest(),
            "seed_type": seed_type,
            "fanouts": self.fanouts or (shape.fanouts if shape else FILE_FANOUTS),
            "replace": self.replace,
            "batch_size": self.batch_size,
            # Enough that every worker gets several, and that the start of an epoch does not dominate it.
            "batches": self.batches or max(16, 4 * max(self.workers)),
            "seed": self.seed,
        }
        present = [each for each in contenders if not each.absent] or contenders
        frontiers = self.frontiers or tuple(sorted({each.frontiers[0] for each in present}, key=FRONTIERS.index))
        for frontier, level, placement in product(frontiers, self.levels, self.placements):
            for (workers, start_method, threads), contender in product(self._setups(level), contenders):
                yield Cell(
                    backend=contender.label,
                    frontier=frontier,
                    level=level,
                    workers=workers,
                    start_method=start_method,
                    threads=threads,
                    placement=placement,
                    **workload,
                )

    def _setups(self, level: str) -> Iterator[tuple[int, str | None, int]]:
        """(workers, start method, threads). A loader with no workers gets the cores that workers would use."""
        if level == "sampler":
            yield from ((0, None, threads) for threads in self.threads or (1,))
            return
        cores = max(1, min(int(usable_cores()), max(self.workers)))
        for workers in self.workers:
            methods = self.start_methods if workers else (None,)
            yield from product([workers], methods, self.threads or (1 if workers else cores,))

    def _read_flags(self) -> tuple[str, ...]:
        flags = {
            f"--layout={self.layout}": self.layout,
            "--header" if self.header else "--no-header": self.header is not None,
            "--text-ids": self.text_ids,
        }
        return tuple(text for text, given in flags.items() if given)


def _busiest_type(schema: Schema) -> str:
    """The node type with the most in-edges."""
    return max(schema.node_types, key=lambda name: sum(n for kind, n in schema.num_edges.items() if kind[2] == name))
