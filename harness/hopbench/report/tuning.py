"""The advice of `hopbench tune`: a table, what it means, and the code."""

import math
import shlex
from collections.abc import Iterator

from rich.console import Console

from hopbench.report.formatting import milliseconds, ratio_text, setup_label, setup_phrase
from hopbench.report.terminal import say, show_table
from hopbench.schema.metrics import figure
from hopbench.schema.workloads import PLAIN_WORKLOAD
from hopbench.timing.statistics import Ratio
from hopbench.tuning.advice import Advice, Recommendation
from hopbench.tuning.attempt import Attempt
from hopsampler.errors import counted
from hopsampler.system.limits import format_bytes


def show_attempt(out: Console, attempt: Attempt) -> None:
    result = attempt.result
    if result and result.verdict != "ok":
        outcome = f"{result.verdict}: {result.reason}"
    else:
        outcome = attempt.fate or "ok, and its best so far"
    say(out, f"{setup_phrase(attempt.cell)}, frontier {attempt.cell.frontier}: {outcome}", "dim")


def show_advice(out: Console, advice: Advice) -> None:
    search, recommendations = advice.search, advice.recommendations
    cell = search.problem.cell
    title = f"{cell.graph}: {'' if cell.workload == PLAIN_WORKLOAD else f'{cell.workload}, '}"
    title += f"fanouts {','.join(map(str, cell.fanouts))}, batches of {cell.batch_size:,}"
    if cell.typed:
        title += f" of {cell.seed_type}"
    if cell.seeds:
        title += f" from {cell.seeds}"
    if cell.step_ms:
        title += f", beside a model of {cell.step_ms:g} ms per step"
    say(out)
    say(out, title, "bold")
    say(out, f"{counted(len(search.attempts), 'configuration')} tried in {search.seconds:.0f} s", "dim")
    if recommendations:
        _show_table(out, recommendations, has_model=bool(cell.step_ms))
    for label, reason in advice.without_a_setup.items():
        say(out, f"{label} has no configuration to recommend. {reason[0].upper()}{reason[1:]}")
    say(out)
    if not recommendations:
        say(out, "No correct configuration was found.", "bold red")
        return
    say(out, _headline(setup_phrase(recommendations[0].cell), advice), "bold")
    for sentence in dict.fromkeys(_sentences(recommendations)):
        say(out, sentence)
    _show_code(out, recommendations)


def _headline(best: str, advice: Advice) -> str:
    if not advice.not_tried:
        return f"The best correct configuration is {best}."
    cause = "the search was interrupted" if advice.search.was_interrupted else "time ran out (see --budget)"
    return f"Of those that were tried, {best} is best. Not tried, because {cause}: {', '.join(advice.not_tried)}."


def _show_table(out: Console, recommendations: list[Recommendation], has_model: bool) -> None:
    headers = [
        "backend",
        "frontier",
        "best correct configuration",
        "ms per\nstep" if has_model else "ms per\nbatch",
        "edges per\nbatch",
        "time relative\nto the fastest",
        "speed-up over\nits defaults",
        "peak\nmemory",
        "/dev/shm",
        "descriptors",
    ]
    show_table(out, headers, [_row(recommendation) for recommendation in recommendations], left=headers[:3])
    if len({recommendation.cell.frontier for recommendation in recommendations}) > 1:
        say(out, "The frontier rule `all` draws more edges than `new`, so times are compared within a rule.", "dim")


def _row(best: Recommendation) -> list[str]:
    no_gain = "1" if best.cell.defaults else "-"
    return [
        best.cell.backend,
        best.cell.frontier,
        setup_label(best.cell),
        figure(1e3 * best.seconds_per_batch),
        f"{best.result.edges_per_batch:,.0f}",
        ratio_text(best.against_the_fastest) if best.against_the_fastest else "1",
        ratio_text(best.gain_over_defaults) if best.gain_over_defaults else no_gain,
        format_bytes(best.result.peak_memory_bytes or 0),
        format_bytes(best.dev_shm_bytes) if best.dev_shm_bytes else "none",
        f"{best.descriptors:,}",
    ]


def _sentences(recommendations: list[Recommendation]) -> Iterator[str]:
    overall = recommendations[0]
    if overall.model_is_the_bottleneck:
        labels = dict.fromkeys(best.cell.backend for best in recommendations if best.model_is_the_bottleneck)
        yield f"The model is the bottleneck with {', '.join(labels)}, so more workers would not help."
    elif overall.waiting_seconds is not None:
        yield f"The loader is the bottleneck: the model still waits {milliseconds(overall.waiting_seconds)} per step."
    for best in recommendations:
        yield from _caveats(best)
    if untried := {best.cell.backend: best.untried for best in recommendations if best.untried}:
        remaining = counted(sum(untried.values()), "more configuration")
        yield f"There was no time for {remaining} of {', '.join(untried)}: see --budget."


def _caveats(best: Recommendation) -> Iterator[str]:
    label, against, gain = best.cell.backend, best.against_the_fastest, best.gain_over_defaults
    if against and not against.significant:
        yield f"The difference between {label} and {best.fastest_backend} is {_doubt(against)}."
    if gain and not gain.significant:
        yield f"{label}'s speed-up over its defaults is {_doubt(gain)}."
    if ties := [setup_label(tie.cell) for tie in best.within_the_noise if not (gain and tie.cell.defaults)]:
        yield f"For {label}, the difference from these is within the noise: {'; '.join(ties)}."
    if best.defaults_verdict not in (None, "ok"):
        yield f"With its defaults, {label} is {best.defaults_verdict}."
    if best.result.known_defects:
        yield f"{label} is right here, but `hopbench check` has found defects in it on other inputs."


def _doubt(ratio: Ratio) -> str:
    return "within the noise" if ratio.high < math.inf else "from one round, so it may be noise"


def _show_code(out: Console, recommendations: list[Recommendation]) -> None:
    """Once for each backend."""
    shown = set()
    for best in recommendations:
        if best.cell.backend not in shown:
            shown.add(best.cell.backend)
            command = shlex.join([*(f"{name}={value}" for name, value in best.variables.items()), best.python])
            say(out)
            say(out, f"# {setup_phrase(best.cell)}. It runs unchanged under {command}", "bold")
            for line in best.code.splitlines():
                say(out, line)
