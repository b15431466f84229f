"""The hazards, each with its expected outcome and its cases. A new one is a function and an entry here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from hopbench.conformance.subject import NotApplicableError, UnmetError
from hopbench.errors import InputError, listing, quote
from hopbench.hazards import leaks, lifetime, ranks, seeds, sharing, steps
from hopbench.hazards.stage import LeakError, MetByError, Stage
from hopbench.hazards.steps import TRANSFORM, WORKER_TRANSFORM
from hopbench.loading.pipeline import PROCESSES
from hopbench.records.identity import REPLICATED


@dataclass(frozen=True)
class Scenario:
    """One case of a hazard."""

    name: str
    run: Callable[[Stage], None]
    start_method: str | None = "fork"  # None if it starts no workers
    shared_bytes: int | None = None  # the size of /dev/shm that it needs
    gpu: bool = False
    only_ours: bool = False  # whether it is about something that only our loader has
    killed: bool = False  # whether the program then gets SIGKILL, in place of ending
    tidy: bool = False  # whether every loader must leave no file. Ours always must
    partition: str = REPLICATED

    def method_among(self, methods: Sequence[str], our_loader: bool) -> str | None:
        """The start method of a backend that has these. Across parts, each has just one that works."""
        return self.start_method if self.partition == REPLICATED else "thread" if our_loader else methods[0]


@dataclass(frozen=True)
class Hazard:
    name: str
    expected: str
    scenarios: tuple[Scenario, ...]
    version: int = 1  # raise it when a case changes: its asv series then starts anew


def _each_method(run: Callable[[Stage], None], prefix: str = "", **more: Any) -> Iterator[Scenario]:
    return (Scenario(prefix + method, run, method, **more) for method in PROCESSES)


def _each_layout(run: Callable[..., None], **more: Any) -> tuple[Scenario, ...]:
    layouts = {"replicated": REPLICATED, "partitioned": "hash"}
    return tuple(Scenario(name, partial(run, partition=own), partition=own, **more) for name, own in layouts.items())


HAZARDS = (
    Hazard(
        "nested-spawn",
        "right batches of links, from workers inside a spawned rank",
        (
            Scenario("homogeneous", partial(sharing.nested_spawn, typed=False), "spawn"),
            Scenario("typed", partial(sharing.nested_spawn, typed=True), "spawn"),
        ),
    ),
    Hazard(
        "small-shm",
        "right batches with 64 MB or 2 MB of /dev/shm",
        tuple(
            Scenario(f"{size}mb-{method}", sharing.small_shared_memory, method, shared_bytes=size << 20)
            for size in (64, 2)
            for method in (*PROCESSES, "thread")
        ),
    ),
    Hazard(
        "eval-after-train",
        "training, and then every node with all its neighbours in one right batch, twice",
        (
            Scenario("all-nodes", partial(seeds.eval_after_train, batch_size=None)),
            Scenario("huge-size", partial(seeds.eval_after_train, batch_size=10**13)),
        ),
    ),
    Hazard(
        "small-graphs",
        "right batches within 1,024 descriptors, whatever is done to them; a lambda works, or is refused at once",
        (
            *_each_method(partial(sharing.many_small_graphs, count=3000), "3000-"),
            Scenario("300-forkserver", partial(sharing.many_small_graphs, count=300), "forkserver"),
            Scenario("lambda-in-workers", partial(steps.lambda_step, hook=WORKER_TRANSFORM), "spawn"),
            Scenario("lambda-in-consumer", partial(steps.lambda_step, hook=TRANSFORM), "spawn", only_ours=True),
            Scenario("wider-in-model", steps.wider_in_the_model),
            Scenario("wider-in-workers", partial(steps.wider_in_a_step, hook=WORKER_TRANSFORM), only_ours=True),
            Scenario("wider-in-consumer", partial(steps.wider_in_a_step, hook=TRANSFORM), only_ours=True),
        ),
    ),
    Hazard(
        "cuda-in-worker",
        "an error that says that a forked worker cannot use CUDA; in the consumer, right batches",
        (
            Scenario("in-workers", partial(steps.cuda_step, hook=WORKER_TRANSFORM), gpu=True),
            Scenario("in-consumer", partial(steps.cuda_step, hook=TRANSFORM), gpu=True, only_ours=True),
        ),
    ),
    Hazard(
        "placement-mismatch",
        "right batches, or an error that names the seeds' device",
        (Scenario("seeds-on-gpu", seeds.seeds_on_the_gpu, None, gpu=True),),
    ),
    Hazard(
        "untyped-seeds",
        "right batches, or an error that asks for the type; with types, right batches",
        (
            Scenario("untyped", partial(seeds.seed_pairs, typed=False), None),
            Scenario("typed", partial(seeds.seed_pairs, typed=True), None),
        ),
    ),
    Hazard(
        "fork-after-threads",
        "right batches from processes that were forked after threaded work",
        (Scenario("workers", lifetime.workers_after_threads), Scenario("own-fork", lifetime.sampling_after_fork, None)),
    ),
    Hazard(
        "worker-killed",
        "the lost batches are made again or, by another loader than ours, an error names the worker; "
        "workers that keep dying are an error",
        (*_each_method(lifetime.worker_killed, "once-"), Scenario("always", lifetime.workers_keep_dying)),
    ),
    Hazard(
        "worker-stalled",
        f"an error, after the loader's timeout of {lifetime.TIMEOUT:g} s",
        (Scenario("blocked", lifetime.worker_blocked), Scenario("stopped", lifetime.worker_stopped)),
    ),
    Hazard(
        "parent-killed",
        "no process and no file is left after SIGKILL",
        tuple(_each_method(lifetime.left_running, killed=True, tidy=True)),
    ),
    Hazard(
        "early-exit",
        "after a break the next epoch is right, and the program can end in the middle of one, with nothing left",
        tuple(Scenario(method, lifetime.early_exit, method, tidy=True) for method in ("fork", "spawn")),
    ),
    Hazard(
        "leaks",
        f"flat memory and descriptors over {leaks.EPOCHS} epochs; {leaks.HELD} held batches are right, and given back",
        (Scenario("epochs", leaks.many_epochs), Scenario("held", leaks.held_batches)),
    ),
    Hazard(
        "uneven-ranks",
        "two ranks take the same steps and see each seed once, with three batches, one seed, or one huge batch",
        _each_layout(ranks.uneven),
    ),
    Hazard(
        "dist-eval-after-train",
        "two ranks with workers train, and then evaluate with a batch size of 10**13, twice",
        _each_layout(ranks.eval_after_train),
    ),
    Hazard(
        "dist-small-shm",
        "right batches on two ranks with workers and 64 MB of /dev/shm",
        _each_layout(ranks.small_shared_memory, shared_bytes=64 << 20),
    ),
    Hazard(
        "rank-killed",
        "an error on the other rank, which across our parts names the one that is lost",
        (
            *_each_layout(ranks.rank_lost),
            Scenario(
                "stalled", partial(ranks.rank_lost, partition="hash", stalls=True), partition="hash", only_ours=True
            ),
        ),
    ),
)


def select(names: tuple[str, ...]) -> dict[Hazard, list[Scenario]]:
    """The cases that `HAZARD` and `HAZARD/CASE` name. No names select all."""
    by_name = {hazard.name: hazard for hazard in HAZARDS}
    for name in names:
        hazard, slash, case = name.partition("/")
        if hazard not in by_name:
            raise InputError(f"unknown hazard {quote(hazard)}: use one of {listing(by_name, len(by_name))}")
        if slash and case not in (cases := [each.name for each in by_name[hazard].scenarios]):
            raise InputError(f"{hazard} has no case {quote(case)}: use one of {listing(cases, len(cases))}")
    chosen = {
        hazard: [
            each for each in hazard.scenarios if not names or {hazard.name, f"{hazard.name}/{each.name}"} & {*names}
        ]
        for hazard in HAZARDS
    }
    return {hazard: own for hazard, own in chosen.items() if own}


def endure(stage: Stage, scenario: Scenario) -> dict[str, Any]:
    """The verdict of one case, unless the backend raises an error that the case does not accept."""
    try:
        scenario.run(stage)
    except NotApplicableError as error:
        return {"verdict": "skipped", "reason": str(error)}
    except MetByError as error:
        return {"verdict": "ok", "reason": f"a clear error: {error}"}
    except UnmetError as error:
        return {"verdict": "wrong", "reason": str(error), "expected": error.expected, "leak": type(error) is LeakError}
    return {"verdict": "ok", "reason": ""}
