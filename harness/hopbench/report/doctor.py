"""What `hopbench doctor` prints: its findings, and the crashes and stalls of a command."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from hopbench.doctor.command_watcher import Incident
from hopbench.doctor.finding import OK, PROBLEM, WARNING, Finding
from hopbench.report.diagnosis import diagnosis_lines
from hopbench.report.terminal import printable, say
from hopbench.supervisor.diagnosis import diagnose
from hopsampler.errors import counted

_STYLES = {OK: "green", WARNING: "yellow", PROBLEM: "bold red"}
_STATUS_WIDTH = 9
_TOPIC_WIDTH = 15
_INDENT = _STATUS_WIDTH + _TOPIC_WIDTH


def show_findings(out: Console, findings: Sequence[Finding]) -> None:
    # Lines are wrapped only on a terminal.
    text_width = max(40, min(out.width, 120) - _INDENT) if out.is_terminal else 10_000
    for finding in findings:
        _show_finding(out, finding, text_width)
    counts = Counter(finding.status for finding in findings)
    say(out)
    say(out, f"{counted(counts[PROBLEM], 'problem')}, {counted(counts[WARNING], 'warning')}.", "bold")


def _show_finding(out: Console, finding: Finding, text_width: int) -> None:
    first_line, *other_lines = textwrap.wrap(printable(finding.detail), text_width)
    if finding.fix:
        other_lines += textwrap.wrap(printable(f"fix: {finding.fix}"), text_width)
    status = (finding.status.ljust(_STATUS_WIDTH), _STYLES[finding.status])
    out.print(Text.assemble(status, finding.topic.ljust(_TOPIC_WIDTH), first_line), soft_wrap=True)
    for line in other_lines:
        say(out, " " * _INDENT + line)


def show_incident(out: Console, incident: Incident, kill: bool) -> None:
    """The stack traces are long, so they come first, and the diagnosis stays on the screen."""
    evidence = incident.evidence
    if incident.mid_line:
        say(out)
    say(out)
    say(out, f"hopbench doctor: the command {incident.description}", "bold red")
    if evidence.stacks:
        for line in evidence.stacks.splitlines():
            say(out, f"  {line}".rstrip(), "dim" if line.startswith(" ") else "")
        say(out)
    for line in diagnosis_lines(diagnose(evidence)):
        say(out, f"  {line}")
    if evidence.stall and kill:
        say(out, "  Killing it, as --kill asks.")
    elif evidence.stall:
        say(out, "  It is left running. Ctrl-C ends it, and so would --kill.")
