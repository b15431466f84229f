"""What `hopbench profile` prints."""

import os
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from hopbench.live.base import LoaderSettings
from hopbench.profiling.analysis import LoaderProfile
from hopbench.profiling.script_runner import ScriptRun
from hopbench.report.formatting import milliseconds
from hopbench.report.terminal import printable, say
from hopbench.schema.metrics import figure
from hopsampler.errors import counted
from hopsampler.sampling.seeds import Links

_VERDICT_STYLES = {"ok": "green", "wrong": "bold red", "not judged": "yellow"}
_LABEL_WIDTH = 12


def show_profile(out: Console, run: ScriptRun, profiles: Sequence[LoaderProfile]) -> None:
    say(out)
    say(out, f"hopbench profile: the command {run.ending} after {_seconds(run.seconds)}", "bold")
    if not profiles:
        say(out, "It looped over no loader of PyG, DGL, GraphBolt, hopbench or torch.")
        say(out, "Loaders are not seen under `python -I`, `-E` or `-S`, or in a process that resets PYTHONPATH.")
    for profile in profiles:
        say(out)
        say(out, _title(profile), "bold")
        if profile.settings:
            _show(out, "settings", _settings_lines(profile, profile.settings))
        _show(out, "waiting", _waiting_lines(profile, run.seconds))
        _show_verdict(out, profile)
        _show(out, "hopbench", _replacement_lines(profile))
        _show(out, "note", profile.notes)


def _seconds(seconds: float) -> str:
    return f"{figure(seconds, 3)} s"


def _place(file: str, line: int) -> str:
    relative = os.path.relpath(file)
    return f"{file if relative.startswith('..') else relative}:{line}"


def _show(out: Console, label: str, lines: Sequence[str | Text]) -> None:
    for number, line in enumerate(lines):
        text = line if isinstance(line, Text) else Text(printable(line))
        out.print(Text.assemble(f"  {label if number == 0 else ''}".ljust(_LABEL_WIDTH), text), soft_wrap=True)


def _title(profile: LoaderProfile) -> str:
    settings = profile.settings
    origin = ", ".join(filter(None, [settings.framework, settings.kernel])) if settings else profile.module
    title = f"{profile.class_name} ({origin})"
    if profile.places:
        title += f" at {_place(*profile.places[0])}"
    return title if profile.rank is None else f"{title}, rank {profile.rank}"


def _settings_lines(profile: LoaderProfile, settings: LoaderSettings) -> list[str]:
    spec = settings.spec
    per_type = set(spec.fanouts.values()) if isinstance(spec.fanouts, dict) else {spec.fanouts}
    fanouts = " or ".join(",".join(map(str, per_hop)) for per_hop in sorted(per_type))
    options = [f"fanouts {fanouts} from the seeds outward"]
    if settings.batch_size:
        options.append(f"batches of {settings.batch_size:,}")
    options.append(counted(settings.workers, f"{settings.start_method} worker") if settings.workers else "no workers")
    optional = {
        "shuffled": settings.shuffle,
        "with replacement": spec.replace,
        "weighted": spec.weighted,
        "temporal": spec.temporal,
        "disjoint": spec.disjoint,
        spec.subgraph: spec.subgraph != "directional",
        "with negatives": spec.negatives,
        "seed links excluded": settings.exclude or spec.exclude,
    }
    options += [words for words, applies in optional.items() if applies]
    nouns = {"nodes": "node", "edges": "edge", "seeds": "seed link" if isinstance(settings.seeds, Links) else "seed"}
    sizes = ", ".join(counted(count, nouns[name]) for name, count in profile.sizes.items())
    return list(filter(None, [", ".join(options), sizes]))


def _waiting_lines(profile: LoaderProfile, wall_seconds: float) -> list[str]:
    waits = profile.waits
    if waits.first_batch is None:
        return [f"{_seconds(waits.waiting)}, and no batch arrived"]
    share_of_loops = waits.waiting / (waits.waiting + waits.stepping)
    stalls = "no stalls"
    if waits.stalls:
        stalls = f"{counted(waits.stalls, 'stall')}, the longest {milliseconds(waits.longest_stall)}"
    return [
        f"{_seconds(waits.waiting)}: {waits.waiting / wall_seconds:.0%} of the wall time, and {share_of_loops:.0%} of "
        f"its loops ({counted(waits.batches, 'batch', 'es')} in {counted(waits.epochs, 'epoch')})",
        f"{milliseconds(waits.wait_per_batch)} per batch, beside {milliseconds(waits.step_per_batch)} per step; "
        f"first batch {milliseconds(waits.first_batch)}; {stalls}",
    ]


def _show_verdict(out: Console, profile: LoaderProfile) -> None:
    sample = f"a sample of {counted(profile.batches_judged, 'batch', 'es')}"
    detail = f", since {profile.reason}" if profile.verdict == "not judged" else f", in {sample}"
    lines: list[str | Text] = [Text.assemble((profile.verdict, _VERDICT_STYLES[profile.verdict]), printable(detail))]
    _show(out, "verdict", [*lines, *map(str, profile.violations)])
    _show(out, "fix", [f"{fix}." for fix in dict.fromkeys(violation.fix for violation in profile.violations)])


def _replacement_lines(profile: LoaderProfile) -> list[str]:
    replacement, waits = profile.replacement, profile.waits
    if replacement is None:
        return []
    now = f"{'' if waits.has_whole_epoch else 'about '}{_seconds(waits.epoch_seconds)}"
    lines = [
        f"{milliseconds(replacement.seconds_per_batch)} per batch on the same graph, seeds and settings",
        f"an epoch takes {now} now, and would take about {_seconds(replacement.epoch_seconds)}",
    ]
    if replacement.would_help:
        lines[-1] += f": {figure(waits.epoch_seconds / replacement.epoch_seconds, 2)}× as fast"
    elif replacement.is_model_bound:
        lines.append("The model is the bottleneck, so switching will not help the speed.")
    else:
        lines.append("hopbench's loader is not much faster here, so switching will not help the speed.")
    if (change := profile.change) and (replacement.would_help or profile.verdict == "wrong"):
        install = "" if profile.has_numba else "install hopbench beside the script's torch, and "
        lines.append(f"To switch, {install}change {_place(change.file, change.line)}:")
        lines += [f"- {change.old}", f"+ {change.new}"]
    return lines
