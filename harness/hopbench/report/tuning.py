"""The advice of `hopbench tune`: a table, what it means, and the code."""

import math
import shlex
from typing import Any

from rich.console import Console

from hopbench.errors import counted
from hopbench.processes.limits import format_bytes
from hopbench.records.statistics import Ratio
from hopbench.report.terminal import say, show_table
from hopbench.report.words import figure, milliseconds, ratio_text, setup_label, setup_phrase

Advice = dict[str, Any]


def show_attempt(out: Console, attempt: Advice) -> None:
    verdict = attempt.get("verdict", "ok")
    outcome = f"{verdict}: {attempt['reason']}" if verdict != "ok" else attempt["fate"] or "ok, and its best so far"
    say(out, f"{setup_phrase(attempt)}, frontier {attempt['frontier']}: {outcome}", "dim")


def show_advice(out: Console, advice: Advice) -> None:
    backends, seeds = advice["backends"], f" of {advice['seed_type']}" * advice["typed"]
    work = f"fanouts {','.join(map(str, advice['fanouts']))}, batches of {advice['batch_size']:,}{seeds}"
    model = f", beside a model of {advice['step_ms']:g} ms a step" * bool(advice["step_ms"])
    say(out)
    say(out, f"{advice['graph']}: {work}{model}", "bold")
    say(out, f"{counted(len(advice['attempts']), 'set-up')} tried in {advice['seconds']:.0f} s", "dim")
    if backends:
        _show_rows(out, backends, bool(advice["step_ms"]))
    for name, reason in advice["without_a_setup"].items():
        say(out, f"{name} has no set-up to recommend. {reason[0].upper()}{reason[1:]}")
    say(out)
    if not backends:
        say(out, "No correct set-up was found.", "bold red")
        return
    say(out, f"The best correct set-up is {setup_phrase(backends[0])}.", "bold")
    for sentence in _sentences(backends, advice["step_ms"]):
        say(out, sentence)
    shown = set()
    for own in backends:
        if own["backend"] not in shown:
            shown.add(own["backend"])
            say(out)
            command = shlex.join([*map("=".join, own["variables"].items()), own["python"]])
            say(out, f"# {setup_phrase(own)}. It runs as it stands under {command}", "bold")
            for line in own["code"].splitlines():
                say(out, line)


def _ratio(plain: Advice) -> Ratio:
    return Ratio(plain["value"], plain["low"], plain["high"] or math.inf)


def _show_rows(out: Console, backends: list[Advice], has_model: bool) -> None:
    rows = [
        [
            own["backend"],
            own["frontier"],
            setup_label(own),
            figure(1e3 * own["seconds_per_batch"]),
            f"{own['edges_per_batch']:,.0f}",
            ratio_text(_ratio(own["against_the_fastest"])) if own["against_the_fastest"] else "1",
            ratio_text(_ratio(own["gain_over_defaults"]))
            if own["gain_over_defaults"]
            else "1"
            if own["defaults"]
            else "-",
            format_bytes(own["peak_memory_bytes"]),
            format_bytes(own["dev_shm_bytes"]) if own["dev_shm_bytes"] else "none",
            f"{own['descriptors']:,}",
        ]
        for own in backends
    ]
    headers = [
        "backend",
        "frontier",
        "best correct set-up",
        "ms a\nstep" if has_model else "ms a\nbatch",
        "edges a\nbatch",
    ]
    headers += ["time against\nthe fastest", "gain over\nits defaults", "peak\nmemory", "/dev/shm", "descriptors"]
    show_table(out, headers, rows, left=headers[:3])
    if len({own["frontier"] for own in backends}) > 1:
        say(out, "The frontier rule `all` draws more edges than `new`, so times are compared within a rule.", "dim")


def _sentences(backends: list[Advice], step_ms: float) -> list[str]:
    best, said = backends[0], list[str]()
    bound = [own for own in backends if own["model_is_the_bottleneck"]]
    if best in bound:
        names = ", ".join(dict.fromkeys(own["backend"] for own in bound))
        said.append(f"The model is the bottleneck with {names}, so more workers would not help.")
    elif step_ms:
        said.append(
            f"The loader is the bottleneck: the model still waits {milliseconds(best['waiting_seconds'])} a step."
        )
    for own in backends:
        name, rival, gain = own["backend"], own["against_the_fastest"], own["gain_over_defaults"]
        if rival and not _ratio(rival).significant:
            said.append(f"The difference between {name} and {rival['backend']} is {_doubt(rival)}.")
        if gain and not _ratio(gain).significant:
            said.append(f"{name}'s gain over its defaults is {_doubt(gain)}.")
        if ties := [setup_label(each) for each in own["within_the_noise"] if not (gain and each["defaults"])]:
            said.append(f"For {name}, the difference from these is within the noise: {'; '.join(ties)}.")
        if own["defaults_verdict"] not in (None, "ok"):
            said.append(f"With its defaults, {name} is {own['defaults_verdict']}.")
        if own["known_defects"]:
            said.append(f"{name} is right here, and `hopbench check` has found defects in it on other inputs.")
    if untried := {own["backend"]: own["untried"] for own in backends if own["untried"]}:
        left = counted(sum(untried.values()), "more set-up")
        said.append(f"There was no time for {left} of {', '.join(untried)}: see --budget.")
    return list(dict.fromkeys(said))


def _doubt(plain: Advice) -> str:
    return "within the noise" if plain["high"] else "from one round, so it may be noise"
