"""`hopbench gate`."""

from pathlib import Path
from typing import Annotated

import typer

from hopbench.cli.options import Inconclusive, TrackedBackend, exit_statuses, option

Threshold = Annotated[
    float | None, option("--threshold", "The smallest slowdown that counts. Default: 0.05, which is 5%.")
]


def gate(
    base: Annotated[str, option("--base", "The commit, branch or tag to compare with.", metavar="REV")],
    backend: TrackedBackend = None,
    threshold: Threshold = None,
    inconclusive: Inconclusive = "pass",
    out: Annotated[
        Path | None,
        option("--out", "The folder for summary.md and both records. Default: .git/hopbench/gate.", metavar="DIR"),
    ] = None,
) -> None:
    """Compare the working tree with a commit, and exit with 1 if it is slower or has a new violation.

    Example: hopbench gate --base main --backend mine.py:Mine
    """
    from hopbench.report import comparison as report
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console, say
    from hopbench.tracking.gate import BASE_RECORD, HEAD_RECORD, SUMMARY, Plan, Trial, built_side
    from hopbench.tracking.project import Project
    from hopbench.tracking.sides import BrokenSideError

    statuses = exit_statuses(inconclusive)
    project = Project.around(Path.cwd())
    commit = project.repository.resolve(base)
    plan = Plan.of(project, project.backend(backend, Path.cwd()), threshold)
    out = out or project.repository.git_path("hopbench/gate")
    out.mkdir(parents=True, exist_ok=True)
    for name in (SUMMARY, BASE_RECORD, HEAD_RECORD):  # so that old files are not mistaken for this run's
        (out / name).unlink(missing_ok=True)
    stdout, stderr = console(), console(stderr=True)

    with progress(stderr), built_side(plan, commit, f"the base {commit[:12]}") as base_side:
        try:
            with built_side(plan, None, "the working tree") as head_side:
                trial = Trial(plan, base_side, head_side, lambda text: say(stderr, text, "dim"))
                comparison = trial.run()
        except BrokenSideError as error:
            if error.side is base_side:
                raise
            (out / SUMMARY).write_text(report.unmeasurable_markdown(error.cause), encoding="utf-8")
            say(stdout, f"Regression: {error}", "bold")
            raise typer.Exit(statuses["regression"]) from None

    trial.old_record.extra["commit"] = commit
    trial.old_record.save(out / BASE_RECORD)
    trial.new_record.save(out / HEAD_RECORD)
    (out / SUMMARY).write_text(report.markdown(comparison, commit[:12], "the working tree"), encoding="utf-8")
    report.show_comparison(stdout, comparison)
    say(stdout, f"The summary is in {out / SUMMARY}")
    raise typer.Exit(statuses[comparison.judgement])
