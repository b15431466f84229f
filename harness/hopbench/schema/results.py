"""The results of timings, checks and hazards. A record calls each of them a cell, and stores it as one flat object.

To add a metric, declare a field of `TimingResult` with `metric(...)`, and set it in `timing.cell_runner`. The tables,
the data frame and the dashboard follow from the field.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

from hopbench.schema import metrics as units
from hopbench.schema.cell import Cell
from hopbench.schema.json_object import Amount, Count, Flag, JsonObject, Limits, Seconds, split_known_fields
from hopbench.schema.metrics import metric, metrics_of
from hopbench.schema.outcome import Outcome

# These have defaults for code's convenience. Every release writes them, so a record without one is damaged.
_AXES_OF_EVERY_RECORD = ("placement", "seed", "replace")


@dataclass(kw_only=True)
class _OfBackend(Outcome):
    rerun: str | None = None  # the command that runs just this again
    # What was observed to run: `versions`, and whatever else the backend's `proof` method says.
    proof: dict[str, Any] = field(default_factory=dict)
    gpu: str | None = None
    interpreted: Flag | None = None  # whether CUDA kernels ran under Triton's interpreter, which rules out any time

    @property
    def versions(self) -> dict[str, Any]:
        versions: dict[str, Any] = self.proof.get("versions", {})
        return versions

    def inconsistency(self) -> str | None:
        """What is wrong between its fields, which their types cannot say, or None."""
        return None if isinstance(self.versions, dict) else "field proof is missing or invalid"


@dataclass(kw_only=True)
class LearningCurve(JsonObject):
    """Validation accuracy during one training run. The lists have one value per evaluation, and times are totals."""

    batches: Annotated[list[Count], Limits(min_length=1)]
    accuracy: list[Amount]
    wait_seconds: list[Amount]  # for the loader
    model_seconds: list[Amount]  # on the backend's own build of torch


@dataclass(kw_only=True)
class TimingResult(_OfBackend):
    always_written: ClassVar[tuple[str, ...]] = ("seconds_per_batch", "edges_per_batch", "violations", "known_defects")

    cell: Cell
    backend_flag: str | None = None  # how `--backend` named the backend
    wave: str | None = None  # the cells of one wave took their rounds in turn

    seconds_per_epoch: Seconds | None = metric("per epoch", units.SECONDS, "With the model's steps.", in_table=True)
    waiting_share: Amount | None = metric(
        "spent waiting", units.SHARE, "The share of an epoch that the model waits for the loader.", in_table=True
    )
    seconds_per_batch: Seconds | None = metric(
        "per batch", units.MILLISECONDS, "The mean within a round, then the geometric mean over rounds.", in_table=True
    )
    median_seconds: Amount | None = metric("median", units.MILLISECONDS, "The median wait for a batch.")
    p99_seconds: Amount | None = metric("p99", units.MILLISECONDS, "The 99th percentile of the waits.", in_table=True)
    edges_per_batch: Amount | None = metric("edges per batch", units.MEAN_COUNT, "Sampled edges.", in_table=True)
    nodes_per_batch: Amount | None = metric("nodes per batch", units.MEAN_COUNT, "For walks, visits.")
    bytes_per_batch: Amount | None = metric(
        "bytes per batch", units.MEAN_BYTES, "Of a batch's features, attributes and ids, with 64 bits per id."
    )
    final_accuracy: Amount | None = metric(
        "final accuracy", units.FINE_SHARE, "On validation nodes, at the end of the curves.", higher_is_better=True
    )
    edges_per_second: Amount | None = metric(
        "edges per second", units.MILLIONS, "Sampled edges.", in_table=True, higher_is_better=True
    )
    instructions_per_batch: Amount | None = metric(
        "instructions per batch", units.MILLIONS, "Counted under Valgrind, in one epoch.", in_table=True
    )
    setup_seconds: Amount | None = metric("set-up", units.MILLISECONDS, "Building the sampler or the loader.")
    first_batch_seconds: Amount | None = metric(
        "first batch",
        units.MILLISECONDS,
        "From the start of the first epoch, including the workers' start-up.",
        in_table=True,
    )
    peak_memory_bytes: Count | None = metric("peak memory", units.BYTES, "Of the whole process tree.", in_table=True)
    peak_private_bytes: Count | None = metric("peak private memory", units.BYTES, "The part that is not shared.")
    peak_shared_bytes: Count | None = metric("peak shared memory", units.BYTES, "The part that is shared.")
    peak_descriptors: Count | None = metric("peak descriptors", units.COUNT, "Open file descriptors.")
    slowest_rank_share: Amount | None = metric(
        "slowest rank", units.SHARE, "The slowest rank's share of the time of all ranks.", in_table=True
    )
    bytes_exchanged_per_batch: Amount | None = metric(
        "exchanged per batch", units.MEAN_BYTES, "Sent between ranks.", in_table=True
    )
    peak_device_bytes: Count | None = metric("peak GPU memory", units.BYTES, "In torch's allocator.", in_table=True)

    # The raw times, in seconds per batch.
    samples: list[Annotated[list[Amount], Limits(min_length=1)]] = field(default_factory=list)  # every wait, by round
    rounds: list[Seconds] = field(default_factory=list)  # their means
    yardsticks: list[Seconds] = field(default_factory=list)  # see `tracking.yardstick`
    # If several fresh processes took the rounds, as in the gate: how many each took.
    rounds_per_process: list[Count] = field(default_factory=list)
    floor_rounds: list[Seconds] = field(default_factory=list)  # of the memory floor, in turn with the next
    rounds_beside_floor: list[Seconds] = field(default_factory=list)
    rank_seconds_per_batch: list[Seconds] = field(default_factory=list)
    rank_rounds: list[list[Amount]] = field(default_factory=list)
    edges_standard_error: Amount | None = None  # of `edges_per_batch`, where LABOR's shared draws make it large
    curves: list[LearningCurve] = field(default_factory=list)  # one per training run, on a graph with labels
    count_error: str | None = None  # why its instructions could not be counted
    slowest_rank: Count | None = None
    oversubscribed: Flag | None = None  # whether it had more busy processes and threads than cores

    # What the oracle found.
    batches_checked: Count | None = None
    num_violations: Count | None = None
    violations: list[str] = field(default_factory=list)  # the first few
    waived: dict[str, str] = field(default_factory=dict)  # the rules that were not applied, with the backend's reasons
    known_defects: list[str] | None = None  # the checks that this backend last failed here. None if they have not run

    @property
    def backend(self) -> str:
        return self.cell.backend

    @property
    def is_timed(self) -> bool:
        return self.seconds_per_batch is not None

    def to_json(self) -> dict[str, Any]:
        written = super().to_json()
        cell = written.pop("cell") if "cell" not in self.unknown_fields else self.cell.to_json()
        return {"backend": self.backend, "verdict": self.verdict, "reason": self.reason, **cell, **written}

    @classmethod
    def _arguments_from_json(cls, data: dict[str, Any]) -> dict[str, Any]:
        cell, rest = split_known_fields(Cell, data)
        for name in _AXES_OF_EVERY_RECORD:
            cell.setdefault(name, None)  # which fails validation
        arguments, unknown = split_known_fields(cls, rest, never=("cell", "unknown_fields"))
        return arguments | {"cell": cell, "unknown_fields": unknown}

    def inconsistency(self) -> str | None:
        required = ["rerun"]
        if self.is_timed:
            required += [
                "edges_per_batch",
                "p99_seconds",
                "first_batch_seconds",
                "peak_memory_bytes",
                "rounds",
                "samples",
            ]
        if missing := [name for name in required if getattr(self, name) in (None, [])]:
            return f"field {missing[0]} is missing or invalid"
        if (self.seconds_per_epoch is None) != (self.waiting_share is None):
            return "it has only one of seconds_per_epoch and waiting_share"
        if len(self.floor_rounds) != len(self.rounds_beside_floor):
            return "floor_rounds and rounds_beside_floor differ in length"
        for curve in self.curves:
            if {len(curve.batches)} != set(map(len, (curve.accuracy, curve.wait_seconds, curve.model_seconds))):
                return "the lists of one of its curves differ in length"
        if self.is_timed and self.interpreted:
            return "it is interpreted and has a time"
        if self.rounds_per_process and (
            0 in self.rounds_per_process or sum(self.rounds_per_process) != len(self.rounds)
        ):
            return "rounds_per_process does not add up to its rounds"
        if self.is_timed and self.yardsticks and len(self.yardsticks) != len(self.rounds):
            return "it lacks a yardstick for each round"
        return super().inconsistency()


@dataclass(kw_only=True)
class CheckResult(_OfBackend):
    """One conformance check on one backend."""

    always_written: ClassVar[tuple[str, ...]] = ("finding",)

    backend: str
    check: str
    group: str | None = None
    placement: str | None = None  # if it is not `cpu`
    graph: str | None = None  # if it ran on a user's graph
    finding: str | None = None  # if it was not passed: "defect", "difference" or "unpromised"
    comparisons: Count | None = None  # the statistical ones, each of which could have raised a false alarm
    seconds: Amount | None = None


@dataclass(kw_only=True)
class HazardCase(Outcome):
    """One scenario of a hazard."""

    case: str
    seconds: Amount | None = None
    rerun: str | None = None


@dataclass(kw_only=True)
class HazardResult(_OfBackend):
    """One hazard on one backend. Its verdict is the worst of its cases'."""

    backend: str
    hazard: str
    cases: list[HazardCase] = field(default_factory=list)


@dataclass(kw_only=True)
class UnknownResult(_OfBackend):
    """A kind of result that a later release has added."""

    backend: str


Result = TimingResult | CheckResult | HazardResult | UnknownResult

METRICS = metrics_of(TimingResult)
