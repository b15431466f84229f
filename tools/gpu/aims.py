"""The three aims for an H100. Each is met, missed, or not judged with the reason."""

from collections.abc import Sequence

from hopbench.backends.registry import BASELINE
from hopbench.report.formatting import milliseconds
from hopbench.schema.metrics import figure
from hopbench.schema.results import TimingResult
from hopbench.timing.statistics import did_equal_work

MOST_SECONDS = 1e-3
# The speed-up over each rival that is aimed at.
SPEED_UPS = {BASELINE: 5, "graphbolt": 2}


class NotJudgedError(Exception):
    pass


def judge_aims(results: Sequence[TimingResult]) -> list[str]:
    """One line per aim, from the loaders with no workers on placement `cuda`."""
    loaders = [
        result
        for result in results
        if (result.cell.level, result.cell.placement, result.cell.workers) == ("loader", "cuda", 0)
    ]
    lines = []
    for rival in (None, *SPEED_UPS):
        aim = f"{SPEED_UPS[rival]}× the speed of {rival}" if rival else f"{MOST_SECONDS * 1e3:g} ms per batch"
        try:
            verdict = _judge_speed_up(loaders, rival) if rival else _judge_time(loaders)
        except NotJudgedError as reason:
            verdict = f"not judged, as {reason}"
        lines.append(f"Aim of {aim}: {verdict}")
    return lines


def _judge_time(loaders: Sequence[TimingResult]) -> str:
    native, seconds = _timed(loaders, "native", "new")
    return _verdict(seconds <= MOST_SECONDS, milliseconds(seconds), native)


def _judge_speed_up(loaders: Sequence[TimingResult], name: str) -> str:
    frontier = next((result.cell.frontier for result in loaders if result.backend == name), "new")
    native, native_seconds = _timed(loaders, "native", frontier)
    rival, rival_seconds = _timed(loaders, name, frontier)
    if not did_equal_work(rival, native):
        raise NotJudgedError("the two sampled different numbers of edges")
    speed_up = rival_seconds / native_seconds
    return _verdict(speed_up >= SPEED_UPS[name], f"{figure(speed_up)}×", native)


def _timed(loaders: Sequence[TimingResult], name: str, frontier: str) -> tuple[TimingResult, float]:
    """The result, and its seconds per batch. A rival that is wrong still counts. Our own sampler must be right."""
    result = next((result for result in loaders if (result.backend, result.cell.frontier) == (name, frontier)), None)
    if result is None:
        hint = "" if name in ("native", BASELINE) else ": it needs a CUDA build"
        raise NotJudgedError(f"{name} was not run{hint}")
    if result.interpreted:
        raise NotJudgedError("the kernels were interpreted")
    if not result.seconds_per_batch or (name == "native" and result.verdict != "ok"):
        raise NotJudgedError(f"the verdict of {name} is {result.verdict} ({result.reason})")
    return result, result.seconds_per_batch


def _verdict(is_met: bool, measured: str, native: TimingResult) -> str:
    caveat = "" if "H100" in (native.gpu or "") else ", though the aim is set for an H100"
    return f"{'met' if is_met else 'MISSED'}, with {measured} on {native.gpu}{caveat}"
