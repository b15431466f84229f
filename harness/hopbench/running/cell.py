"""A cell: one backend on one workload under one set-up."""

import shlex
from dataclasses import asdict, dataclass, fields
from typing import Any

from hopbench.backends.base import Setup
from hopbench.records.identity import PLAIN_WORKLOAD, REPLICATED, value_of
from hopbench.records.record import Result
from hopbench.running.workloads import WORKLOADS, Workload
from hopbench.sampling.spec import Spec

LEVELS = ("sampler", "loader")


@dataclass(frozen=True)
class Cell:
    """Plain values only: these are the first fields of the cell's result, and are sent to its child."""

    backend: str
    graph: str
    read_flags: tuple[str, ...]  # how the graph's file was read
    typed: bool
    num_nodes: int
    num_edges: int
    graph_digest: str | None  # of a file's edges
    seed_type: str
    fanouts: tuple[int, ...]
    replace: bool
    frontier: str
    batch_size: int
    batches: int  # an epoch
    seed: int
    level: str
    workers: int
    start_method: str | None
    threads: int
    placement: str
    workload: str = PLAIN_WORKLOAD
    ranks: int = 1
    partition: str = REPLICATED
    step_ms: float = 0.0  # the pause after each batch
    defaults: bool = False  # whether a peer goes without its known remedies

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Cell":
        values = {field.name: value_of(data, field.name) for field in fields(cls)}
        plain: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in values.items()
        }
        return cls(**plain)

    @property
    def work(self) -> Workload:
        return WORKLOADS[self.workload]

    @property
    def spec(self) -> Spec:
        """The loader gathers features. The bare sampler does not."""
        return Spec(self.fanouts, self.replace, self.frontier, features=self.level == "loader", **self.work.options)

    @property
    def setup(self) -> Setup:
        run_as = (self.batch_size, self.workers, self.start_method, self.threads, self.seed)
        return Setup(*run_as, not self.defaults, self.placement, hurries=not self.step_ms)

    @property
    def is_plain_sampler(self) -> bool:
        return (self.level, self.workload, self.placement, self.step_ms) == ("sampler", PLAIN_WORKLOAD, "cpu", 0)

    def rerun(self, backend_flag: str, more_flags: tuple[str, ...]) -> str:
        """The command that runs this cell and no other."""
        flags = {
            "graph": self.graph,
            "backend": backend_flag,
            "workload": None if self.workload == PLAIN_WORKLOAD else self.workload,
            "level": self.level,
            "workers": self.workers,
            "start-method": self.start_method,
            "threads": self.threads,
            "placement": None if self.placement == "cpu" else self.placement,
            "ranks": None if self.ranks == 1 else self.ranks,
            "partition": None if self.partition == REPLICATED else self.partition,
            "fanouts": None if self.work.fanouts is not None else ",".join(map(str, self.fanouts)),
            "frontier": None if self.work.any_frontier else self.frontier,
            "batch-size": self.batch_size,
            "batches": None if self.work.seeds == "every node" else self.batches,
            "seed-type": self.seed_type if self.typed else None,
            "seed": self.seed or None,
            "step-ms": f"{self.step_ms:g}" if self.step_ms else None,
        }
        words = [f"--{name}={value}" for name, value in flags.items() if value is not None]
        words += ["--replace"] * self.replace + ["--defaults"] * self.defaults
        return shlex.join(["hopbench", "run", *words, *self.read_flags, *more_flags])

    def naming(self, backend_flag: str, more_flags: tuple[str, ...]) -> dict[str, str]:
        """The fields of a result that say how to run it again."""
        return {"backend_flag": backend_flag, "rerun": self.rerun(backend_flag, more_flags)}

    def result(self, verdict: str, reason: str, **more: Any) -> Result:
        untimed = {"seconds_per_batch": None, "edges_per_batch": None}
        return {"backend": self.backend, "verdict": verdict, "reason": reason, **asdict(self), **untimed, **more}
