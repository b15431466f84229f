"""A hazards run: every case on every backend, several at a time, gathered into one cell a hazard and backend."""

import threading
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from shlex import join

from hopbench.backends.environments import OLD_TORCH
from hopbench.hazards.catalogue import Hazard, Scenario
from hopbench.processes.channel import Message
from hopbench.processes.limits import available_memory, usable_cores
from hopbench.processes.namespaces import no_namespace
from hopbench.processes.supervisor import Patience
from hopbench.records.identity import REPLICATED
from hopbench.records.record import BAD_VERDICTS, Result
from hopbench.running.contenders import Contender, resolve_all
from hopbench.running.interpreters import default_python
from hopbench.running.ordeal import Ordeal
from hopbench.running.verdicts import settled
from hopbench.sampling.site import NO_DEVICE, has_driver

# Every case's batches take a moment, so it is waited for less than a user's cell. Torch takes 5 s to stop a worker.
# The limit is what ends a hang in which something spins, as DistDGL's servers do once a client has died.
PATIENCE = Patience(deadline=15.0, limit=120.0)
# A hazard's verdict is the last of these that one of its cases has.
_ORDER = ("skipped", "ok", "wrong", "refused", "failed", "hung", "crashed")
# A rank and two spawned workers, each with a framework.
_CASE_BYTES = 2 << 30
_MOST_AT_ONCE = 8

Plan = Sequence[tuple[Contender, Hazard, Sequence[Scenario]]]


def plan(contenders: Sequence[Contender], chosen: Mapping[Hazard, Sequence[Scenario]]) -> Plan:
    return [(contender, hazard, cases) for contender in contenders for hazard, cases in chosen.items()]


def plan_on_distdgl(chosen: Mapping[Hazard, Sequence[Scenario]], patience: Patience) -> Plan:
    """The hazards that have a partitioned graph, if DGL is installed."""
    own = {hazard: cases for hazard, cases in chosen.items() if any(each.partition != REPLICATED for each in cases)}
    return plan(list(resolve_all(["distdgl"], patience).values()), own) if default_python("distdgl") else []


def plan_on_old_torch(chosen: Mapping[Hazard, Sequence[Scenario]], patience: Patience) -> Plan:
    """`nested-spawn` under the torch that has its original fault, if that is installed."""
    nested = {hazard: cases for hazard, cases in chosen.items() if hazard.name == "nested-spawn"}
    if not (nested and OLD_TORCH.python):
        return []
    flags = [f"{name}@{OLD_TORCH.name}={OLD_TORCH.name}" for name in ("native", *OLD_TORCH.backends)]
    return plan(list(resolve_all(flags, patience).values()), nested)


def endure(planned: Plan, patience: Patience, status: Callable[[str], None]) -> Generator[Result, None, None]:
    """The cells of a plan, in its order. Closing this ends the cases that are running."""
    cancelled = threading.Event()
    # One more than the cores, since a case that hangs uses none.
    at_once = max(1, min(int(usable_cores()) + 1, available_memory() // _CASE_BYTES, _MOST_AT_ONCE))

    def run(contender: Contender, hazard: Hazard, scenario: Scenario) -> Message:
        name, start = f"{hazard.name}/{scenario.name}", time.monotonic()
        outcome: Message = {"verdict": "skipped", "reason": _unable(contender, scenario)}
        if not outcome["reason"]:
            try:
                outcome = Ordeal(contender, patience, cancelled).run(name, scenario)
            except OSError as error:
                outcome = {"verdict": "failed", "reason": f"cannot start its process: {error}"}
        return settled({"case": scenario.name, **outcome, "seconds": round(time.monotonic() - start, 2)})

    no_namespace()
    pool = ThreadPoolExecutor(at_once)
    try:
        started = [
            [pool.submit(run, contender, hazard, each) for each in _applying(contender, cases)]
            for contender, hazard, cases in planned
        ]
        for (contender, hazard, cases), futures in zip(planned, started, strict=True):
            status(f"{contender.label}: {hazard.name}")
            yield _cell(contender, hazard, cases, [future.result() for future in futures], patience)
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def _applying(contender: Contender, cases: Sequence[Scenario]) -> Sequence[Scenario]:
    """No one expects threads, a `transform` or parts of a peer, so such cases are left out if there are others."""
    fitting = [each for each in cases if each.partition in contender.partitions]
    expected = [
        each for each in fitting if contender.our_loader or not (each.only_ours or each.start_method == "thread")
    ]
    return expected or cases


def _method(contender: Contender, scenario: Scenario) -> str | None:
    return scenario.method_among(contender.start_methods, contender.our_loader)


def _unable(contender: Contender, scenario: Scenario) -> str | None:
    if scenario.gpu and not has_driver():
        return NO_DEVICE
    if absent := contender.lacks(start_method=_method(contender, scenario), partition=scenario.partition):
        return absent
    if scenario.only_ours and not contender.our_loader:
        return "it is about hopbench's loader"
    return no_namespace() if scenario.shared_bytes else None


def _cell(
    contender: Contender, hazard: Hazard, chosen: Sequence[Scenario], cases: list[Message], patience: Patience
) -> Result:
    versions = [own for case in cases if (own := case.pop("versions", None))]
    worst = max(cases, key=lambda case: _ORDER.index(case["verdict"]))
    whole = len(chosen) == len(hazard.scenarios)

    def rerun(names: Sequence[str]) -> str:
        flags = [f"--backend={contender.flag}", f"--hazard={','.join(names)}", *patience.flags_beside(PATIENCE)]
        return join(["hopbench", "hazards", *flags])

    for case in cases:
        case["rerun"] = rerun([f"{hazard.name}/{case['case']}"])
    is_bad = worst["verdict"] in BAD_VERDICTS
    return {
        "backend": contender.label,
        "hazard": hazard.name,
        "verdict": worst["verdict"],
        "reason": f"{worst['case']}: {worst['reason']}" if is_bad else worst["reason"] * (worst["verdict"] != "ok"),
        "expected": hazard.expected,
        **({"diagnosis": worst["diagnosis"]} if is_bad else {}),
        "cases": cases,
        "proof": {"versions": versions[0] if versions else {}},
        "rerun": rerun([hazard.name] if whole else [f"{hazard.name}/{each.name}" for each in chosen]),
    }
