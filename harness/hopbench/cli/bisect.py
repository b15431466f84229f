"""`hopbench bisect`."""

from pathlib import Path
from typing import Annotated

import typer

from hopbench.cli.gate import Threshold
from hopbench.cli.options import TrackedBackend


def bisect(
    good: Annotated[str, typer.Argument(help="A commit that is fast and correct.", metavar="GOOD")],
    bad: Annotated[str, typer.Argument(help="A later commit that is slower or wrong.", metavar="BAD")],
    backend: TrackedBackend = None,
    threshold: Threshold = None,
) -> None:
    """Find the first commit that is slower or wrong. Exit with 1 if BAD is neither.

    Example: hopbench bisect v1.0 HEAD
    """
    from hopbench.report.comparison import headline, show_comparison
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console, say
    from hopbench.tracking import bisection
    from hopbench.tracking.comparison import Comparison
    from hopbench.tracking.gate import Plan
    from hopbench.tracking.project import Project

    project = Project.around(Path.cwd())
    repository = project.repository
    good, bad = repository.resolve(good), repository.resolve(bad)
    bisection.require_range(repository, good, bad)
    plan = Plan.of(project, project.backend(backend, Path.cwd()), threshold)
    stdout, stderr = console(), console(stderr=True)

    def show_verdict(commit: str, verdict: Comparison | str) -> None:
        text = f"Skipped: {verdict}" if isinstance(verdict, str) else headline(verdict)
        say(stderr, f"{commit[:12]} ({repository.subject(commit)}): {text}")

    with progress(stderr):
        found = bisection.bisect(plan, good, bad, lambda text: say(stderr, text, "dim"), show_verdict)
    show_comparison(stdout, found.comparison)
    if found.first_bad is None:
        is_clear = found.comparison.judgement == "no regression"
        verdict = "BAD is no worse than GOOD" if is_clear else "It is unclear whether BAD is worse than GOOD"
        say(stdout, f"{verdict}, so there is nothing to bisect.")
        raise typer.Exit(1)
    say(stdout)
    for commit in found.skipped:
        say(stdout, f"{commit[:12]} ({repository.subject(commit)}) could not be judged, and may be the cause instead.")
    say(stdout, f"Subject: {repository.subject(found.first_bad)}")
    say(stdout, f"The first {'commit known to be bad' if found.skipped else 'bad commit'} is {found.first_bad}", "bold")
