"""The parent's side of `hopbench hazards`: every scenario on every backend, several at a time."""

import shlex
import threading
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from hopbench.backends.backend_info import BackendInfo, resolve_all
from hopbench.backends.interpreters import default_python
from hopbench.backends.plain_torch.manifest import OLD_TORCH
from hopbench.backends.registry import PARTITIONED_ONLY
from hopbench.hazards.case_runner import CaseRunner
from hopbench.hazards.catalogue import Hazard, Scenario
from hopbench.recorded_outcome import for_the_record
from hopbench.schema.capabilities import REPLICATED, Requirements
from hopbench.schema.outcome import Outcome
from hopbench.schema.results import HazardCase, HazardResult
from hopbench.supervisor.child_process import Timeouts
from hopbench.supervisor.namespaces import namespace_error
from hopsampler.sampling.device import NO_DEVICE, has_driver
from hopsampler.system.limits import available_memory, usable_cores

# A scenario's batches take only a moment, so these are shorter than a timed cell's. Torch takes 5 s to stop a worker.
# The limit ends a hang in which something spins, as some frameworks' servers do once a client has died.
HAZARD_TIMEOUTS = Timeouts(deadline=15.0, limit=120.0)
# A hazard's verdict is the last of these that one of its cases has.
_SEVERITY = ("skipped", "ok", "wrong", "refused", "failed", "hung", "crashed")
# The memory of a rank and two spawned workers, each with a framework.
_CASE_BYTES = 2 << 30
_MOST_AT_ONCE = 8

ChosenHazards = Mapping[Hazard, Sequence[Scenario]]


class HazardJob(NamedTuple):
    backend: BackendInfo
    hazard: Hazard
    scenarios: Sequence[Scenario]


def plan_hazards(backends: Sequence[BackendInfo], chosen: ChosenHazards) -> list[HazardJob]:
    return [HazardJob(backend, hazard, scenarios) for backend in backends for hazard, scenarios in chosen.items()]


def plan_on_partitioned_backends(chosen: ChosenHazards, timeouts: Timeouts) -> list[HazardJob]:
    """The hazards that have a partitioned graph, on the installed backends that take no other."""
    with_partitions = {
        hazard: scenarios
        for hazard, scenarios in chosen.items()
        if any(scenario.partition != REPLICATED for scenario in scenarios)
    }
    installed = [name for name in PARTITIONED_ONLY if default_python(name)]
    return plan_hazards(list(resolve_all(installed, timeouts).values()), with_partitions)


def plan_on_old_torch(chosen: ChosenHazards, timeouts: Timeouts) -> list[HazardJob]:
    """`nested-spawn` under the version of torch that has its original fault, if that is installed."""
    nested = {hazard: scenarios for hazard, scenarios in chosen.items() if hazard.name == "nested-spawn"}
    if not (nested and OLD_TORCH.python):
        return []
    flags = [f"{name}@{OLD_TORCH.name}={OLD_TORCH.name}" for name in ("native", *OLD_TORCH.backends)]
    return plan_hazards(list(resolve_all(flags, timeouts).values()), nested)


def run_hazards(
    jobs: Sequence[HazardJob], timeouts: Timeouts, status: Callable[[str], None]
) -> Generator[HazardResult, None, None]:
    """One result per job, in their order. Closing the generator ends the cases that are running."""
    cancelled = threading.Event()
    # One more than the cores, since a case that hangs uses none.
    at_once = max(1, min(int(usable_cores()) + 1, available_memory() // _CASE_BYTES, _MOST_AT_ONCE))
    namespace_error()  # its answer is cached, and is better found before the threads all ask
    pool = ThreadPoolExecutor(at_once)
    try:
        futures_by_job = [
            [pool.submit(_run_case, job, scenario, timeouts, cancelled) for scenario in _relevant_scenarios(job)]
            for job in jobs
        ]
        for job, futures in zip(jobs, futures_by_job, strict=True):
            status(f"{job.backend.label}: {job.hazard.name}")
            cases, versions = zip(*(future.result() for future in futures), strict=True)
            yield _hazard_result(job, list(cases), next(filter(None, versions), {}), timeouts)
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def _relevant_scenarios(job: HazardJob) -> Sequence[Scenario]:
    """No one expects a peer to have thread workers, a `transform` or partitions, so such scenarios may be left out."""
    capabilities = job.backend.capabilities
    relevant = [
        scenario
        for scenario in job.scenarios
        if scenario.partition in capabilities.partitions
        and (capabilities.our_loader or not scenario.hopbench_loader_only)
        and (scenario.start_method != "thread" or capabilities.our_loader or "thread" in capabilities.start_methods)
    ]
    return relevant or job.scenarios


def _reason_to_skip(backend: BackendInfo, scenario: Scenario) -> str | None:
    if scenario.gpu and not has_driver():
        return NO_DEVICE
    start_method = scenario.choose_start_method(backend.capabilities.start_methods, backend.capabilities.our_loader)
    if reason := backend.lacks(Requirements(start_method=start_method, partition=scenario.partition)):
        return reason
    if scenario.hopbench_loader_only and not backend.capabilities.our_loader:
        return "it is about hopbench's loader"
    return namespace_error() if scenario.shared_bytes else None


def _run_case(
    job: HazardJob, scenario: Scenario, timeouts: Timeouts, cancelled: threading.Event
) -> tuple[HazardCase, dict[str, str]]:
    """The case, and the backend's versions if it was started."""
    name, start = f"{job.hazard.name}/{scenario.name}", time.monotonic()
    runner = CaseRunner(job.backend, timeouts, cancelled)
    if reason := _reason_to_skip(job.backend, scenario):
        outcome = Outcome(verdict="skipped", reason=reason)
    else:
        outcome = runner.run(name, scenario)
    case = HazardCase(
        **for_the_record(outcome, is_built_in=job.backend.is_built_in).as_arguments(),
        case=scenario.name,
        seconds=round(time.monotonic() - start, 2),
        rerun=_rerun(job.backend, [name], timeouts),
    )
    return case, runner.versions


def _hazard_result(
    job: HazardJob, cases: list[HazardCase], versions: dict[str, str], timeouts: Timeouts
) -> HazardResult:
    worst = max(cases, key=lambda case: _SEVERITY.index(case.verdict))
    reason = f"{worst.case}: {worst.reason}" if worst.is_bad else worst.reason
    names = [f"{job.hazard.name}/{scenario.name}" for scenario in job.scenarios]
    return HazardResult(
        backend=job.backend.label,
        hazard=job.hazard.name,
        verdict=worst.verdict,
        reason="" if worst.verdict == "ok" else reason,
        expected=job.hazard.expected,
        diagnosis=worst.diagnosis,
        cases=cases,
        proof={"versions": versions},
        rerun=_rerun(job.backend, [job.hazard.name] if len(names) == len(job.hazard.scenarios) else names, timeouts),
    )


def _rerun(backend: BackendInfo, names: Sequence[str], timeouts: Timeouts) -> str:
    flags = [f"--backend={backend.flag}", f"--hazard={','.join(names)}", *timeouts.flags_beside(HAZARD_TIMEOUTS)]
    return shlex.join(["hopbench", "hazards", *flags])
