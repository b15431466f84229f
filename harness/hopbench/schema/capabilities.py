"""What a backend can do, what a piece of work needs, and the one function that matches the two."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from hopsampler.errors import listing, quote
from hopsampler.sampling.algorithms import LABOR, LABOR_EXACT, WALK, describe_algorithm
from hopsampler.sampling.placement import PLACEMENTS
from hopsampler.sampling.spec import ABILITIES, NEEDS_WHOLE_GRAPH, NEIGHBOR

REPLICATED = "replicated"  # the partitioning in which every rank has the whole graph
PARTITIONS = (REPLICATED, "range", "hash", "metis")


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """A backend's declarations, as plain values that a child process can send. `Backend` describes each."""

    frontiers: Sequence[str]
    start_methods: Sequence[str]
    heterogeneous: bool
    abilities: Sequence[str]
    placements: Sequence[str]
    gpu_abilities: Sequence[str]
    partitions: Sequence[str]
    private_network: bool
    our_loader: bool  # whether it runs under `hopbench.Loader`, having no loader of its own
    differences: Mapping[str, str]
    unpromised: Mapping[str, str]
    algorithms: Sequence[str] = (NEIGHBOR,)
    waives: Mapping[str, str] = field(default_factory=dict)
    int32_threads: int = 0
    fixed_abilities: Sequence[str] = ()  # those that its `fixed_options` use, and that it cannot do without


@dataclass(frozen=True, kw_only=True)
class Requirements:
    """What some work needs of a backend. An algorithm, a frontier rule or a start method of None stands for any."""

    algorithm: str | None = None
    abilities: Collection[str] = ()
    heterogeneous: bool = False
    frontier: str | None = None
    start_method: str | None = None
    placement: str = "cpu"
    partition: str = REPLICATED


def missing_capability(capabilities: Capabilities, needs: Requirements) -> str | None:
    """The first thing that a backend lacks for this work, or None. The text follows its name: "has no time windows"."""

    def absent_ability(present: Collection[str]) -> str | None:
        return next((text for name, text in ABILITIES.items() if name in needs.abilities and name not in present), None)

    samples_on_gpu = PLACEMENTS[needs.placement].samples_on_gpu
    if needs.algorithm and needs.algorithm not in capabilities.algorithms:
        others = " and ".join(map(describe_algorithm, capabilities.algorithms))
        lacked = describe_algorithm(needs.algorithm)
        return f"has only {others}, and not {lacked}"
    if needs.algorithm and (unwanted := [name for name in capabilities.fixed_abilities if name not in needs.abilities]):
        return f"has only {ABILITIES[unwanted[0]]}"
    if needs.partition not in capabilities.partitions:
        if list(capabilities.partitions) == [REPLICATED]:
            return "takes only whole graphs"
        return f"takes only --partition {capabilities.partitions[0]}"
    # A backend on a private network has partitions and workers of its own. The others use ours, with their limits.
    if needs.partition != REPLICATED and not capabilities.private_network:
        if needs.algorithm in (LABOR, LABOR_EXACT, WALK):
            return f"has no {describe_algorithm(needs.algorithm)} across partitions"
        if ability := absent_ability(ABILITIES.keys() - set(NEEDS_WHOLE_GRAPH)):
            return f"has no {ability} across partitions"
        if samples_on_gpu:
            return "samples partitioned graphs only on the CPU"
        if needs.start_method not in (None, "thread"):
            return "has only thread workers across partitions"
    if ability := absent_ability(capabilities.abilities):
        return f"has no {ability}"
    if needs.placement not in capabilities.placements:
        return f"has no placement {quote(needs.placement)}"
    if samples_on_gpu and (ability := absent_ability(capabilities.gpu_abilities)):
        return f"has no {ability} on a GPU"
    if needs.frontier and needs.frontier not in capabilities.frontiers:
        return f"has no frontier rule {quote(needs.frontier)}, only {listing(capabilities.frontiers)}"
    if needs.start_method and needs.start_method not in capabilities.start_methods:
        return f"has no start method {quote(needs.start_method)}"
    if needs.heterogeneous and not capabilities.heterogeneous:
        return "has no heterogeneous graphs"
    return None
