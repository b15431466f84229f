"""The table of hazards: configurations that are known to break loaders, each with its expected outcome and its cases.

To add one, write a function under `scenarios/` and list it here.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from hopbench.hazards.context import HazardContext
from hopbench.hazards.scenarios import distributed, interrupts, leaks, lifetime, seeds, shared_memory, transforms
from hopbench.hazards.scenarios.transforms import TRANSFORM, WORKER_TRANSFORM
from hopbench.schema.capabilities import REPLICATED
from hopsampler.errors import InputError, listing, quote
from hopsampler.options import PROCESS_START_METHODS


@dataclass(frozen=True)
class Scenario:
    """One case of a hazard."""

    name: str
    run: Callable[[HazardContext], None]
    start_method: str | None = "fork"  # None if it starts no workers
    shared_bytes: int | None = None  # the size of the private /dev/shm that it needs
    gpu: bool = False
    hopbench_loader_only: bool = False  # it tests a feature that only hopbench's loader has
    killed: bool = False  # afterwards the program gets SIGKILL, instead of exiting
    must_leave_no_files: bool = False  # no loader may leave files behind. hopbench's loader never may, in any case
    partition: str = REPLICATED

    def choose_start_method(self, methods: Sequence[str], our_loader: bool) -> str | None:
        """Choose the start method for a backend that has `methods`. On a partitioned graph, only one works."""
        if self.partition == REPLICATED:
            return self.start_method
        return "thread" if our_loader else methods[0]


@dataclass(frozen=True)
class Hazard:
    name: str
    expected: str
    scenarios: tuple[Scenario, ...]
    version: int = 1  # increase it when a case changes, to start a new asv series


def _per_start_method(run: Callable[[HazardContext], None], prefix: str = "", **fields: Any) -> Iterator[Scenario]:
    return (Scenario(prefix + method, run, method, **fields) for method in PROCESS_START_METHODS)


def _replicated_and_partitioned(run: Callable[..., None], **fields: Any) -> tuple[Scenario, ...]:
    return (
        Scenario("replicated", partial(run, partition=REPLICATED), partition=REPLICATED, **fields),
        Scenario("partitioned", partial(run, partition="hash"), partition="hash", **fields),
    )


HAZARDS = (
    Hazard(
        "nested-spawn",
        "correct link batches from workers inside a spawned rank",
        (
            Scenario("homogeneous", partial(shared_memory.nested_spawn, heterogeneous=False), "spawn"),
            Scenario("typed", partial(shared_memory.nested_spawn, heterogeneous=True), "spawn"),
        ),
    ),
    Hazard(
        "small-shm",
        "correct batches with 64 MB or 2 MB of /dev/shm",
        tuple(
            Scenario(f"{size}mb-{method}", shared_memory.small_shared_memory, method, shared_bytes=size << 20)
            for size in (64, 2)
            for method in (*PROCESS_START_METHODS, "thread")
        ),
    ),
    Hazard(
        "eval-after-train",
        "two rounds of training, each followed by one correct batch of all nodes with all their neighbors",
        (
            Scenario("all-nodes", partial(seeds.eval_after_train, batch_size=None)),
            Scenario("huge-size", partial(seeds.eval_after_train, batch_size=10**13)),
        ),
    ),
    Hazard(
        "small-graphs",
        "correct batches within 1,024 file descriptors, even if their features are overwritten; "
        "a lambda works, or is rejected immediately",
        (
            *_per_start_method(partial(shared_memory.many_small_graphs, count=3000), "3000-"),
            Scenario("300-forkserver", partial(shared_memory.many_small_graphs, count=300), "forkserver"),
            Scenario("lambda-in-workers", partial(transforms.lambda_transform, hook=WORKER_TRANSFORM), "spawn"),
            Scenario(
                "lambda-in-consumer",
                partial(transforms.lambda_transform, hook=TRANSFORM),
                "spawn",
                hopbench_loader_only=True,
            ),
            Scenario("wider-in-model", transforms.widen_in_model),
            Scenario(
                "wider-in-workers",
                partial(transforms.widen_in_transform, hook=WORKER_TRANSFORM),
                hopbench_loader_only=True,
            ),
            Scenario(
                "wider-in-consumer", partial(transforms.widen_in_transform, hook=TRANSFORM), hopbench_loader_only=True
            ),
        ),
    ),
    Hazard(
        "cuda-in-worker",
        "an error saying that a forked worker cannot use CUDA; correct batches if CUDA is used in the main process",
        (
            Scenario("in-workers", partial(transforms.cuda_transform, hook=WORKER_TRANSFORM), gpu=True),
            Scenario(
                "in-consumer", partial(transforms.cuda_transform, hook=TRANSFORM), gpu=True, hopbench_loader_only=True
            ),
        ),
    ),
    Hazard(
        "placement-mismatch",
        "correct batches, or an error that names the seeds' device",
        (Scenario("seeds-on-gpu", seeds.seeds_on_gpu, start_method=None, gpu=True),),
    ),
    Hazard(
        "untyped-seeds",
        "correct batches, or an error that asks for the seeds' type; correct batches if the type is given",
        (
            Scenario("untyped", partial(seeds.seed_links, with_edge_type=False), start_method=None),
            Scenario("typed", partial(seeds.seed_links, with_edge_type=True), start_method=None),
        ),
    ),
    Hazard(
        "fork-after-threads",
        "correct batches from processes that were forked after threaded work",
        (
            Scenario("workers", lifetime.workers_after_threads),
            Scenario("own-fork", lifetime.sampling_after_fork, start_method=None),
        ),
    ),
    Hazard(
        "worker-killed",
        "the lost batches are sampled again (a third-party loader may raise an error that names the worker); "
        "workers that keep dying raise an error",
        (*_per_start_method(lifetime.worker_killed, "once-"), Scenario("always", lifetime.workers_keep_dying)),
    ),
    Hazard(
        "worker-stalled",
        f"an error after the loader's timeout of {lifetime.TIMEOUT:g} s",
        (Scenario("blocked", lifetime.worker_blocked), Scenario("stopped", lifetime.worker_stopped)),
    ),
    Hazard(
        "parent-killed",
        "no process and no file is left after SIGKILL",
        tuple(_per_start_method(lifetime.left_running, killed=True, must_leave_no_files=True)),
    ),
    Hazard(
        "early-exit",
        "the epoch after a `break` is correct, and exiting in the middle of an epoch leaves nothing behind",
        tuple(Scenario(method, lifetime.early_exit, method, must_leave_no_files=True) for method in ("fork", "spawn")),
    ),
    Hazard(
        "interrupted",
        f"after each of {interrupts.NUM_INTERRUPTS} Ctrl-Cs at random moments the loader goes on; a later epoch is "
        "correct, and no thread or process is left over",
        (
            Scenario("no-workers", interrupts.interrupted, start_method=None),
            *(Scenario(method, interrupts.interrupted, method) for method in ("fork", "thread")),
        ),
    ),
    Hazard(
        "exit-while-working",
        "the program exits with status 0 while its workers are inside torch",
        tuple(Scenario(method, interrupts.exit_while_working, method) for method in ("fork", "spawn", "thread")),
    ),
    Hazard(
        "leaks",
        f"no growth in memory or file descriptors over {leaks.NUM_EPOCHS} epochs; "
        f"{leaks.NUM_HELD_BATCHES} batches stay correct while they are held, and are then released",
        (Scenario("epochs", leaks.many_epochs), Scenario("held", leaks.held_batches)),
    ),
    Hazard(
        "uneven-ranks",
        "two ranks take equally many steps and see each seed once, with three batches, one seed, or one huge batch",
        _replicated_and_partitioned(distributed.uneven),
    ),
    Hazard(
        "dist-eval-after-train",
        "two ranks with workers train, and then evaluate with a batch size of 10**13, twice",
        _replicated_and_partitioned(distributed.eval_after_train),
    ),
    Hazard(
        "dist-small-shm",
        "correct batches on two ranks with workers and 64 MB of /dev/shm",
        _replicated_and_partitioned(distributed.small_shared_memory, shared_bytes=64 << 20),
    ),
    Hazard(
        "rank-killed",
        "an error on the surviving rank; on a graph partitioned by hopbench, the error names the lost rank",
        (
            *_replicated_and_partitioned(distributed.rank_lost),
            Scenario(
                "stalled",
                partial(distributed.rank_lost, partition="hash", stalls=True),
                partition="hash",
                hopbench_loader_only=True,
            ),
        ),
    ),
)


def select(names: tuple[str, ...]) -> dict[Hazard, list[Scenario]]:
    """Return the cases named as `HAZARD` or `HAZARD/CASE`, or all cases if `names` is empty."""
    for name in names:
        _require_known(name)
    selected = {}
    for hazard in HAZARDS:
        scenarios = list(hazard.scenarios)
        if names and hazard.name not in names:
            scenarios = [scenario for scenario in scenarios if f"{hazard.name}/{scenario.name}" in names]
        if scenarios:
            selected[hazard] = scenarios
    return selected


def _require_known(name: str) -> None:
    hazards = {hazard.name: hazard for hazard in HAZARDS}
    hazard_name, slash, case_name = name.partition("/")
    if hazard_name not in hazards:
        raise InputError(f"unknown hazard {quote(hazard_name)}: use one of {listing(hazards, len(hazards))}")
    cases = [scenario.name for scenario in hazards[hazard_name].scenarios]
    if slash and case_name not in cases:
        raise InputError(f"{hazard_name} has no case {quote(case_name)}: use one of {listing(cases, len(cases))}")
