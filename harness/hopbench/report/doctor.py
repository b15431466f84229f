"""What `hopbench doctor` prints: its findings, and the crashes and stalls of a command."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from hopbench.doctor.finding import OK, PROBLEM, WARNING, Finding
from hopbench.doctor.watching import Incident
from hopbench.errors import counted
from hopbench.processes.diagnosis import diagnose
from hopbench.report.diagnosis import diagnosis_lines
from hopbench.report.terminal import printable, say

_STYLES = {OK: "green", WARNING: "yellow", PROBLEM: "bold red"}
_STATUS, _TOPIC = 9, 15


def show_findings(out: Console, findings: Sequence[Finding]) -> None:
    width = max(40, min(out.width, 120) - _STATUS - _TOPIC) if out.is_terminal else 10_000
    for each in findings:
        first, *rest = textwrap.wrap(printable(each.detail), width)
        out.print(
            Text.assemble((f"{each.status:<{_STATUS}}", _STYLES[each.status]), f"{each.topic:<{_TOPIC}}{first}"),
            soft_wrap=True,
        )
        for line in rest + textwrap.wrap(printable(f"fix: {each.fix}") * bool(each.fix), width):
            say(out, " " * (_STATUS + _TOPIC) + line)
    counts = Counter(each.status for each in findings)
    say(out)
    say(out, f"{counted(counts[PROBLEM], 'problem')}, {counted(counts[WARNING], 'warning')}.", "bold")


def show_incident(out: Console, incident: Incident, kill: bool) -> None:
    """The stacks come first, since they are long."""
    evidence = incident.evidence
    for _ in range(1 + incident.mid_line):
        say(out)
    say(out, f"hopbench doctor: the command {incident.what}", "bold red")
    for line in [*evidence.stacks.splitlines(), ""] * bool(evidence.stacks):
        say(out, f"  {line}".rstrip(), "dim" if line.startswith(" ") else "")
    for line in diagnosis_lines(diagnose(evidence)):
        say(out, f"  {line}")
    if evidence.stall:
        say(
            out,
            "  Killing it, as --kill asks." if kill else "  It is left running. Ctrl-C ends it, and so would --kill.",
        )
