"""A cell is one backend on one workload under one configuration. Its fields are the table of axes.

To add an axis, add a field here, with a default that means what older records measured, and use it where the cell is
run. Its flag, the matrix, a cell's identity, the rerun command, the tables, the data frame, the dashboard and the
tracking protocol all follow from the field.
"""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hopbench.schema.axes import Role, axes_of, axis
from hopbench.schema.capabilities import PARTITIONS, REPLICATED
from hopbench.schema.json_object import Amount, Count, Flag, Integer
from hopbench.schema.options import Form, Option
from hopbench.schema.workloads import PLAIN_WORKLOAD, WORKLOADS, Workload
from hopsampler.options import MAX_PARTS, MAX_THREADS, MAX_WORKERS, START_METHODS
from hopsampler.sampling.algorithms import DEFAULT_WALK_LENGTH, spec_of
from hopsampler.sampling.placement import PLACEMENTS, Placement
from hopsampler.sampling.spec import FRONTIERS, NEIGHBOR, Spec

LEVELS = ("sampler", "loader")
IN_MEMORY, ON_DISK = "memory", "disk"
# A longer pause would be taken for a hang.
MAX_STEP_MS = 10_000
DEFAULT_TRAIN_STEPS = 100


def _alternatives(flag: str, key: str, kind: type, help: str, default: tuple[Any, ...] = (), **more: Any) -> Option:
    return Option(flag, key, kind, help, Form.ALTERNATIVES, default, **{"panel": "Configuration", **more})


def _of_workload(flag: str, kind: type, help: str, **more: Any) -> Option:
    return Option(flag, flag.removeprefix("--").replace("-", "_"), kind, help, panel="Workload", **more)


@dataclass(frozen=True, kw_only=True)
class Cell:
    graph: str = axis(
        Role.WORKLOAD,
        Option(
            "--graph",
            "graphs",
            str,
            "A file, a folder, a built-in graph or a public dataset. May be repeated.",
            Form.REPEATED,
            default=("arxiv-like", "mag-like@0.1"),
            panel="Graph",
        ),
        planned=True,
    )
    graph_digest: str | None = axis(Role.WORKLOAD, default=None)  # of a file's edges
    num_nodes: Count = axis(Role.WORKLOAD, label="nodes")
    num_edges: Count = axis(Role.WORKLOAD, label="edges")
    typed: Flag = axis(
        Role.DETAIL, default=False, label="kind of graph", words={False: "homogeneous", True: "heterogeneous"}
    )
    read_flags: tuple[str, ...] = axis(Role.DETAIL, default=())  # how its file was read
    backend: str = axis(
        Role.BACKEND,
        _alternatives(
            "--backend",
            "backends",
            str,
            "NAME, NAME==VERSION, NAME[@LABEL]=PYTHON or file.py:Class. Default: native and the peer frameworks.",
            panel=None,
        ),
        planned=True,
    )
    workload: str = axis(
        Role.WORKLOAD,
        _alternatives(
            "--workload", "workloads", str, "What to sample.", (PLAIN_WORKLOAD,), choices=WORKLOADS, panel="Workload"
        ),
        default=PLAIN_WORKLOAD,
        planned=True,
    )
    algorithm: str = axis(
        Role.WORKLOAD,
        _alternatives(
            "--algorithm",
            "algorithms",
            str,
            "neighbor, labor, labor-exact, or a backend's own. By default, the workload's.",
            panel="Workload",
        ),
        default=NEIGHBOR,
        planned=True,
        applies=lambda cell: not cell.work.walks,
    )
    level: str = axis(
        Role.SETUP,
        _alternatives(
            "--level", "levels", str, "Time the bare sampler, or the loader with features.", LEVELS, choices=LEVELS
        ),
        planned=True,
    )
    workers: Count = axis(
        Role.SETUP,
        _alternatives(
            "--workers", "workers", int, "The loader's worker counts.", (0, 2), lowest=0, highest=MAX_WORKERS
        ),
        planned=True,
    )
    start_method: str | None = axis(
        Role.SETUP,
        _alternatives(
            "--start-method", "start_methods", str, "How workers are started.", START_METHODS, choices=START_METHODS
        ),
        words={None: "no workers"},
        planned=True,
    )
    threads: Count = axis(
        Role.SETUP,
        _alternatives("--threads", "threads", int, "Threads per sampler.", lowest=1, highest=MAX_THREADS),
        planned=True,
    )
    placement: str = axis(
        Role.SETUP,
        _alternatives(
            "--placement", "placements", str, "Where the graph and the sampling are.", ("cpu",), choices=PLACEMENTS
        ),
        default="cpu",
        planned=True,
    )
    ranks: Count = axis(
        Role.SETUP,
        _alternatives(
            "--ranks", "ranks", int, "Rank counts. Under torchrun, all of its ranks.", (1,), lowest=1, highest=MAX_PARTS
        ),
        default=1,
        planned=True,
    )
    partition: str = axis(
        Role.SETUP,
        _alternatives(
            "--partition", "partitions", str, "How the graph is split among ranks.", (REPLICATED,), choices=PARTITIONS
        ),
        default=REPLICATED,
        planned=True,
    )
    fanouts: tuple[Integer, ...] = axis(
        Role.WORKLOAD,
        _of_workload("--fanouts", int, "Neighbors per node at each hop; -1 takes all.", form=Form.SEQUENCE, default=()),
        planned=True,
        applies=lambda cell: cell.work.fanouts is None,
    )
    frontier: str = axis(
        Role.WORKLOAD,
        _alternatives(
            "--frontier",
            "frontiers",
            str,
            "Whether a hop expands only new nodes or all. By default, each backend's own rule.",
            choices=FRONTIERS,
            panel="Workload",
        ),
        planned=True,
        applies=lambda cell: not cell.work.any_frontier,
    )
    walk_length: Count | None = axis(
        Role.WORKLOAD,
        _of_workload("--walk-length", int, f"Steps per walk. Default: {DEFAULT_WALK_LENGTH}.", lowest=1, highest=2**31),
        default=None,
        phrase="{:,} steps",
        planned=True,
    )
    batch_size: Count = axis(
        Role.WORKLOAD,
        _of_workload("--batch-size", int, "Seeds per batch; 256 if no --graph is given.", default=1024, lowest=1),
    )
    batches: Count = axis(
        Role.WORKLOAD,
        _of_workload(
            "--batches", int, "Batches per epoch. Default: 16, or 8 with no --graph; at least 4 per worker.", lowest=1
        ),
        incidental=True,
        planned=True,
        applies=lambda cell: cell.work.seeds != "every node",
    )
    seed_type: str = axis(
        Role.WORKLOAD,
        _of_workload("--seed-type", str, "The node type of the seeds, on a heterogeneous graph."),
        planned=True,
        applies=lambda cell: cell.typed,
    )
    seeds: str | None = axis(
        Role.WORKLOAD,
        _of_workload("--seeds", str, "Take the seeds from this mask attribute, split or file. Default: all nodes."),
        default=None,
        phrase="seeds from {}",
    )
    seeds_digest: str | None = axis(Role.WORKLOAD, default=None)
    seed: Count = axis(
        Role.WORKLOAD,
        _of_workload("--seed", int, "The random seed of the run.", default=0, lowest=0, highest=2**32 - 1),
        default=0,
        incidental=True,
    )
    labels_digest: str | None = axis(Role.WORKLOAD, default=None)  # of the labels and splits that `training` uses
    train_steps: Count | None = axis(
        Role.WORKLOAD,
        _of_workload(
            "--train-steps",
            int,
            f"On a graph with labels: the batches of each accuracy curve. Default: {DEFAULT_TRAIN_STEPS}.",
            lowest=1,
            highest=10**6,
        ),
        default=None,
        incidental=True,
        planned=True,
    )
    train_runs: Count | None = axis(
        Role.WORKLOAD,
        _of_workload(
            "--train-runs", int, "Accuracy curves per cell, each with its own seed. Default: 1.", lowest=1, highest=100
        ),
        default=None,
        incidental=True,
        planned=True,
    )
    step_ms: Amount = axis(
        Role.WORKLOAD,
        _of_workload(
            "--step-ms",
            float,
            "Milliseconds to wait after each batch, as a model on a GPU would.",
            default=0.0,
            lowest=0,
            highest=MAX_STEP_MS,
        ),
        default=0.0,
        label="pause per step (ms)",
        phrase="a pause of {:g} ms per step",
    )
    replace: Flag = axis(
        Role.WORKLOAD,
        _of_workload("--replace", bool, "Sample with replacement.", default=False),
        default=False,
        phrase="with replacement",
        planned=True,
    )
    feature_dtype: str | None = axis(
        Role.WORKLOAD,
        _alternatives(
            "--feature-dtype",
            "feature_dtypes",
            str,
            "Convert the node features to each of these. By default they keep the graph's own dtype.",
            choices=("float32", "float16", "bfloat16"),
            panel="Workload",
        ),
        default=None,
        phrase="{} features",
        loader_only=True,
    )
    feature_storage: str = axis(
        Role.WORKLOAD,
        _alternatives(
            "--feature-storage",
            "feature_storages",
            str,
            "Keep the node features in memory, or in a file that each epoch finds on disk. Default: memory.",
            choices=(IN_MEMORY, ON_DISK),
            panel="Workload",
        ),
        default=IN_MEMORY,
        phrase="features on {}",
        loader_only=True,
    )
    skip_attributes: Flag = axis(
        Role.WORKLOAD,
        _of_workload("--skip-attributes", bool, "Gather the features, and no named attributes.", default=False),
        default=False,
        label="named attributes",
        phrase="without named attributes",
        words={False: "gathered"},
        planned=True,
        loader_only=True,
    )
    skip_edge_ids: Flag = axis(
        Role.WORKLOAD,
        _of_workload("--skip-edge-ids", bool, "Ask for batches without edge ids.", default=False),
        default=False,
        label="edge ids",
        phrase="without edge ids",
        words={False: "returned"},
        planned=True,
    )
    int32_ids: Flag = axis(
        Role.DETAIL,
        _of_workload(
            "--int32-ids",
            bool,
            "Have native write int32 ids. By default it does where all its peers do.",
            default=False,
        ),
        default=False,
        label="native's ids",
        words={False: "int64", True: "int32"},
        planned=True,
    )
    defaults: Flag = axis(
        Role.SETUP,
        Option(
            "--defaults",
            "defaults",
            bool,
            "Run each framework with its default settings.",
            default=False,
            panel="Configuration",
        ),
        default=False,
        label="settings",
        phrase="default settings",
        words={False: "tuned"},
    )

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, list):  # as JSON gives it
                object.__setattr__(self, name, tuple(value))

    def to_json(self) -> dict[str, Any]:
        return {name: list(value) if isinstance(value, tuple) else value for name, value in vars(self).items()}

    @property
    def work(self) -> Workload:
        return WORKLOADS[self.workload]

    @property
    def place(self) -> Placement:
        return PLACEMENTS[self.placement]

    @property
    def spec(self) -> Spec:
        """The loader gathers features. The bare sampler does not."""
        options = {"replace": self.replace, "frontier": self.frontier, **self.work.options}
        if self.work.walks:
            return spec_of(self.algorithm, (), length=self.walk_length, features=False, **options)
        if self.int32_ids:
            options["id_dtype"] = "int32"
        return spec_of(
            self.algorithm, self.fanouts, features=self.level == "loader", edge_ids=not self.skip_edge_ids, **options
        )

    @property
    def is_distributed(self) -> bool:
        return self.ranks > 1 or self.partition != REPLICATED

    def phrases(self, role: Role) -> list[str]:
        """How tables word the axes of this role that have a phrase and are not at their default."""
        return [
            described.phrase.format(getattr(self, name))
            for name, described in AXES.items()
            if described.role is role and described.phrase and getattr(self, name) != described.default
        ]

    def rerun(self, backend_flag: str, more_flags: Sequence[str] = ()) -> str:
        """The command that runs this cell and no other. `backend_flag` is how `--backend` named its backend."""
        values = vars(self) | {"backend": backend_flag}
        flags = [
            described.option.spelled(values[name])
            for name, described in AXES.items()
            if described.option and described.applies(self) and values[name] not in (None, described.default)
        ]
        return shlex.join(["hopbench", "run", *flags, *self.read_flags, *more_flags])


AXES = axes_of(Cell)
