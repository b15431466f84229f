"""What the parent asks of its child processes, and what they reply. Each request names the type of its reply.

They travel as JSON, since a child may run under another version of Python.
"""

from dataclasses import dataclass, field, is_dataclass
from typing import Any, ClassVar, Generic, TypeVar

from hopbench.schema.capabilities import Capabilities
from hopbench.schema.cell import Cell
from hopbench.schema.outcome import Diagnosis, Observations, Outcome, Verdict

Reply = TypeVar("Reply", covariant=True)
GraphHandle = list[Any]  # the fields of `Graph.handle()`


class Request(Generic[Reply]):
    imports: ClassVar[bool] = False  # whether it imports a framework, which is faster with the collector paused


# Replies to any request


@dataclass
class Done:
    pass


@dataclass
class Raised:
    """The child raised an exception."""

    summary: str
    verdict: Verdict
    traceback: str


@dataclass
class BackendLoaded:
    versions: dict[str, str] = field(default_factory=dict)
    gpu: str | None = None
    interpreted: bool | None = None  # None unless the placement has a GPU


# To `backends.child`


@dataclass
class DescribeBackend(Request[Capabilities]):
    imports = True
    backend: str


@dataclass
class TryBackend(Request[Done]):
    """Import a backend and run it once, which imports the rest."""

    imports = True
    backend: str


@dataclass
class ModulesListed:
    files: list[str]


@dataclass
class ListModules(Request[ModulesListed]):
    """Load a backend, and list the file of every module that is then imported."""

    imports = True
    backend: str
    draws: bool  # whether to draw a batch first, which may import more


# To `doctor.inventory`


@dataclass
class InterpreterDescribed:
    python: str  # its version
    start_method: str
    versions: dict[str, str]  # of the modules that are present


@dataclass
class PackageImported:
    version: str
    # Of torch alone.
    cuda: str | None = None
    gpus: list[str] | None = None
    threads: int | None = None


@dataclass
class DescribeInterpreter(Request[InterpreterDescribed]):
    packages: dict[str, tuple[str, ...]]  # the modules to look for, each with the names that its distribution may have


@dataclass
class ImportPackage(Request[PackageImported]):
    module: str


# To `conformance.child`


@dataclass
class CheckJudged:
    outcome: Outcome
    comparisons: int | None = None


@dataclass
class PrepareChecks(Request[BackendLoaded]):
    imports = True
    backend: str
    placement: str
    # A user's graph to run the checks on, with its name and its fanouts.
    graph: GraphHandle | None = None
    graph_name: str = ""
    fanouts: list[int] | None = None


@dataclass
class RunCheck(Request[CheckJudged]):
    check: str


# To `hazards.child`


@dataclass
class ScenarioJudged:
    outcome: Outcome
    is_leak: bool = False


@dataclass
class PrepareScenario(Request[BackendLoaded]):
    imports = True
    backend: str
    case: str  # as in small-shm/64mb-fork


@dataclass
class RunScenario(Request[ScenarioJudged]):
    pass


# To `timing.child`, in the order in which they are sent


@dataclass
class StoreHosted:
    port: int | None  # rank 0 alone has one


@dataclass
class Elapsed:
    seconds: float


@dataclass
class RoundTimed:
    samples: list[float]  # the seconds that each batch took
    waited: float  # the part of them that was not the model's
    bytes_sent: int


@dataclass
class FloorTimed:
    floor_rounds: list[float]
    rounds_beside_floor: list[float]


@dataclass
class EpochCounted:
    instructions_per_batch: float


@dataclass
class ModelTrained:
    """The fields of a `results.LearningCurve`."""

    batches: list[int]
    accuracy: list[float]
    wait_seconds: list[float]
    model_seconds: list[float]


@dataclass
class EpochChecked:
    edges_per_batch: float
    edges_standard_error: float
    nodes_per_batch: float
    bytes_per_batch: float
    batches_checked: int
    num_violations: int
    violations: list[str]  # the first few
    stray_device: str | None  # where a batch was, if that was not the GPU that was asked for
    peak_device_bytes: int | None
    threads_started: int
    proof: dict[str, Any]


@dataclass
class CompileKernels(Request[Done]):
    imports = True
    cell: Cell
    graph: GraphHandle


@dataclass
class ImportBackend(Request[BackendLoaded]):
    imports = True
    backend: str
    cell: Cell
    rank: int = 0


@dataclass
class HostStore(Request[StoreHosted]):
    """Rank 0 starts the store through which ranks on several machines find each other."""

    host: str


@dataclass
class JoinGroup(Request[Done]):
    store: str | list[Any]  # a file's path, or a host and a port


@dataclass
class BuildFeed(Request[Elapsed]):
    """Build the sampler or the loader."""

    graph: GraphHandle
    partition_folder: str | None = None


@dataclass
class WarmUp(Request[Elapsed]):
    """Run the first epoch. The reply is the time to its first batch."""


@dataclass
class BeginEpoch(Request[Done]):
    """Stop at an epoch's first batch, where even workers that last only one epoch can be seen."""


@dataclass
class EndEpoch(Request[Done]):
    pass


@dataclass
class TimeRound(Request[RoundTimed]):
    seconds: float


@dataclass
class TimeFloor(Request[FloorTimed]):
    rounds: int


@dataclass
class TrainModel(Request[ModelTrained]):
    """Train a new model from a new loader."""

    run: int


@dataclass
class CountEpoch(Request[EpochCounted]):
    """Sent straight after `BuildFeed`, to a child that times nothing."""


@dataclass
class CheckEpoch(Request[EpochChecked]):
    pass


@dataclass
class CloseFeed(Request[Done]):
    pass


_TYPE_FIELD = "$type"
# The dataclasses above, and those that they contain.
_TYPES: dict[str, type] = {
    cls.__name__: cls
    for cls in (*globals().values(), Diagnosis, Observations)
    if isinstance(cls, type) and is_dataclass(cls)
}


def encode(value: Any) -> Any:
    """A message, or a list of them, as JSON values."""
    if _TYPES.get(type(value).__name__) is type(value):
        return {_TYPE_FIELD: type(value).__name__, **{name: encode(item) for name, item in vars(value).items()}}
    return [encode(item) for item in value] if isinstance(value, list) else value


def decode(value: Any) -> Any:
    if isinstance(value, dict) and _TYPE_FIELD in value:
        return _TYPES[value[_TYPE_FIELD]](**{name: decode(item) for name, item in value.items() if name != _TYPE_FIELD})
    return [decode(item) for item in value] if isinstance(value, list) else value
