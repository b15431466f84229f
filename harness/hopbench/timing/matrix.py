"""`Matrix`: what `hopbench run` was asked to measure. `planning` turns it into cells."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

from hopbench.backends.environments import is_peer
from hopbench.backends.interpreters import default_python
from hopbench.backends.registry import BASELINE, OPTIONAL, PARTITIONED_ONLY, USUAL
from hopbench.schema.capabilities import REPLICATED
from hopbench.schema.cell import AXES, ON_DISK
from hopbench.schema.options import Form
from hopbench.schema.settings import OPTIONS
from hopbench.schema.workloads import WORKLOADS
from hopbench.supervisor.child_process import Timeouts
from hopbench.timing.graph_preparation import has_features, why_it_cannot_run
from hopsampler.errors import InputError, listing, one_of
from hopsampler.graph.builtin import parse_name
from hopsampler.readers.load import DEFAULT_FANOUTS, LoadedGraph, load
from hopsampler.readers.options import ReadOptions
from hopsampler.sampling.algorithms import LABOR, LABOR_EXACT
from hopsampler.sampling.placement import PLACEMENTS
from hopsampler.sampling.spec import Spec

SMALL_GRAPHS = "molhiv-like"
PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "quick": {"levels": ("loader",), "start_methods": ("fork",), "rounds": 3, "seconds": 1.0},
}
_DEFAULTS: dict[str, Any] = {key: option.default for key, option in OPTIONS.items()} | {"backends": USUAL}
_READ_OPTIONS = [declared.name for declared in fields(ReadOptions)]


class Matrix:
    """It takes, and has as attributes, the keys of `schema.settings.OPTIONS` and the fields of `ReadOptions`.

    Those that code reads by name are declared here for their types. A new axis need not be.
    """

    graphs: tuple[str, ...]
    scale: float | None
    workloads: tuple[str, ...]
    algorithms: tuple[str, ...]
    backends: tuple[str, ...]
    levels: tuple[str, ...]
    workers: tuple[int, ...]
    start_methods: tuple[str, ...]
    threads: tuple[int, ...]
    placements: tuple[str, ...]
    ranks: tuple[int, ...]
    partitions: tuple[str, ...]
    fanouts: tuple[int, ...]
    replace: bool
    frontiers: tuple[str, ...]
    seed_type: str | None
    seeds: str | None
    skip_attributes: bool
    skip_edge_ids: bool
    int32_ids: bool
    walk_length: int | None
    train_steps: int | None
    train_runs: int | None
    batch_size: int
    batches: int | None
    step_ms: float
    feature_dtypes: tuple[str, ...]
    feature_storages: tuple[str, ...]
    floor: bool
    count: bool
    rounds: int
    seconds: float
    deadline: float | None
    limit: float | None

    def __init__(self, **chosen: Any) -> None:
        self.reading = ReadOptions(**{name: chosen.pop(name) for name in _READ_OPTIONS if name in chosen})
        if unknown := chosen.keys() - OPTIONS.keys():
            raise TypeError(f"a matrix has no {', '.join(sorted(unknown))}")
        for key, value in (_DEFAULTS | chosen).items():
            OPTIONS[key].validate(value)
            setattr(self, key, value)
        self._require_a_sensible_combination()

    def _require_a_sensible_combination(self) -> None:
        Spec(self.fanouts or DEFAULT_FANOUTS, self.replace)
        trains = any(WORKLOADS[name].trains for name in self.workloads)
        for algorithm in self.algorithms:
            if not any(WORKLOADS[name].takes(algorithm) for name in self.workloads):
                able = [name for name, workload in WORKLOADS.items() if workload.takes(algorithm)]
                raise InputError(f"--algorithm {algorithm} is for the workloads {listing(able)}: name one of those")
        if self.replace and {LABOR, LABOR_EXACT} & {*self.algorithms, *self.workloads}:
            raise InputError("LABOR never samples with replacement: leave --replace out")
        if self.skip_edge_ids and "bidirectional" in self.workloads:
            raise InputError("bidirectional batches need their edge ids: leave --skip-edge-ids out")
        if self.step_ms and trains:
            raise InputError("training has a model of its own: leave --step-ms out")
        if "loader" not in self.levels and trains:
            raise InputError("training is fed by a loader: add --level loader, or leave that workload out")
        if "loader" not in self.levels and (self.ranks, self.partitions) != ((1,), (REPLICATED,)):
            raise InputError("ranks and partitions need a loader: add --level loader")
        for axis in AXES.values():
            if "loader" not in self.levels and axis.loader_only and axis.option and getattr(self, axis.option.key):
                raise InputError(f"{axis.option.flag} has no effect on the bare sampler: add --level loader")
        if self.scale is not None and all(name == self._scaled(name) for name in self.graphs):
            raise InputError("--scale is for built-in graphs that have no @scale, and none is named: leave it out")

    def to_json(self) -> dict[str, Any]:
        return asdict(self.reading) | {key: getattr(self, key) for key in OPTIONS}

    def with_changes(self, **changes: Any) -> "Matrix":
        return Matrix(**self.to_json() | changes)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Matrix":
        """Keys that this release does not know are left out. The record that it came from may have been edited."""
        chosen = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in stored.items()
            if key in OPTIONS or key in _READ_OPTIONS
        }
        for key, option in OPTIONS.items():
            if option.form is not Form.ONE and not isinstance(chosen.get(key, ()), tuple):
                raise InputError(f"the record's {key} is not a list: restore the record, or start a new run")
        names = [*chosen.get("graphs", ()), *chosen.get("backends", ())]
        has_an_empty_list = any(chosen.get(key) == () for key in ("graphs", "workers", "ranks"))
        if has_an_empty_list or not all(isinstance(name, str) for name in names):
            raise InputError("the record's matrix is damaged: restore the record, or start a new run")
        return cls(**chosen)

    @classmethod
    def from_flags(cls, preset: str | None, stored: dict[str, Any], flags: dict[str, Any]) -> "Matrix":
        """Flags override a preset, and both override what a resumed record has stored."""
        chosen = stored | PRESETS[one_of("--preset", preset or "default", PRESETS)] | flags
        if "graphs" in chosen:
            # A peer that is not installed gets a row only if it was asked for.
            chosen.setdefault("backends", tuple(filter(default_python, USUAL)))
        else:
            chosen = _with_a_light_workload(chosen, is_scaled="scale" in flags)
        matrix = cls.from_json(chosen)
        if "backends" not in stored | flags:
            matrix = matrix.with_changes(backends=(*matrix.backends, *matrix._additional_backends()))
        matrix._refuse_flags_with_no_effect(flags)
        return matrix

    def _additional_backends(self) -> list[str]:
        """Those that join a run which names no backend, if it has work for them."""
        names = []
        if any(PLACEMENTS[name].samples_on_gpu for name in self.placements):
            names.append(BASELINE)
        if any(WORKLOADS[name].walks for name in self.workloads) or "disjoint" in self.workloads:
            names += [name for name, overlay in OPTIONAL.items() if is_peer(name) and overlay.executable]
        if "hash" in self.partitions:
            names += filter(default_python, PARTITIONED_ONLY)
        return names

    def _refuse_flags_with_no_effect(self, flags: Mapping[str, Any]) -> None:
        workloads = [WORKLOADS[name] for name in self.workloads]
        ignored = []
        if all(workload.any_frontier for workload in workloads):
            ignored += ["fanouts", "replace", "frontiers"]
        if all(workload.seeds == "every node" for workload in workloads):
            ignored.append("batches")
        if all(workload.walks for workload in workloads):
            ignored += ["skip_attributes", "feature_dtypes", "feature_storages"]
        if not any(workload.may_skip_edge_ids for workload in workloads):
            ignored += ["skip_edge_ids", "int32_ids"]
        if not any(workload.walks for workload in workloads):
            ignored.append("walk_length")
        if not any(workload.trains for workload in workloads):
            ignored += ["train_steps", "train_runs"]
        for key in ignored:
            if key in flags:
                raise InputError(f"{OPTIONS[key].flag} has no effect on {' and '.join(self.workloads)}: leave it out")

    @property
    def timeouts(self) -> Timeouts:
        return Timeouts.of(self.deadline, self.limit)

    @property
    def omits_worker_processes_on_gpu(self) -> bool:
        """Worker processes cannot sample on a GPU. They are left out there, or refused if nothing else was asked."""
        return 0 in self.workers or "thread" in self.start_methods

    def _scaled(self, name: str) -> str:
        return f"{name}@{self.scale!r}" if self.scale is not None and "@" not in name and parse_name(name) else name

    def load_graphs(self) -> dict[str, LoadedGraph]:
        """By name. Flags that none of the graphs can use are refused."""
        graphs = {name: load(name, self.reading) for name in dict.fromkeys(map(self._scaled, self.graphs))}
        if self.seed_type is not None and not any(loaded.graph.typed for loaded in graphs.values()):
            raise InputError("--seed-type is for heterogeneous graphs, and none is named: leave it out")
        read_flags = list(self.reading.flags().values())
        if read_flags and all(loaded.shape for loaded in graphs.values()):
            flag = read_flags[0].partition("=")[0]
            raise InputError(f"{flag} is for graphs in files, and none is named: leave it out")
        for name, loaded in graphs.items():
            if self.feature_dtypes and not has_features(loaded.graph):
                raise InputError(f"--feature-dtype needs node features, and {name} has none: add --feature-width")
            if ON_DISK in self.feature_storages and not has_features(loaded.graph):
                raise InputError(f"--feature-storage needs node features, and {name} has none: add --feature-width")
        for name in self.workloads:
            reasons = [
                why_it_cannot_run(WORKLOADS[name], loaded.graph, bool(loaded.shape)) for loaded in graphs.values()
            ]
            if all(reasons):
                raise InputError(f"workload {name} cannot run on {', '.join(graphs)}: {reasons[-1]}")
        return graphs


def _with_a_light_workload(chosen: dict[str, Any], is_scaled: bool) -> dict[str, Any]:
    """For a run that names no graph: so light that even the slowest peer leaves it at about ten minutes."""
    workers, ranks, workloads = (chosen.get(key) or _DEFAULTS[key] for key in ("workers", "ranks", "workloads"))
    graphs = []
    if set(workloads) != {"graphs"}:
        graphs += [name.partition("@")[0] if is_scaled else name for name in _DEFAULTS["graphs"]]
    if "graphs" in workloads:
        graphs.append(SMALL_GRAPHS)
    return {"batch_size": 256, "batches": max(8, 4 * max(workers)) * max(ranks)} | chosen | {"graphs": tuple(graphs)}
