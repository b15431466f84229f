"""`hopbench init`."""

import os
from pathlib import Path

from hopbench.cli.options import TrackedBackend


def init(backend: TrackedBackend = None) -> None:
    """Set up tracking in this repository: asv suites, a pytest file and a GitHub workflow. It overwrites nothing.

    Example: hopbench init --backend mine.py:Mine
    """
    from hopbench.report.terminal import console, say
    from hopbench.tracking.project import Project
    from hopbench.tracking.scaffold.files import SOURCE_VARIABLE, Scaffold, public_source

    project = Project.around(Path.cwd())
    head = project.repository.find("HEAD")
    scaffold = Scaffold(project, project.backend(backend, Path.cwd()), head)
    scaffold.require_backend()
    stdout = console()
    outcomes = dict(scaffold.write())
    for path, outcome in outcomes.items():
        say(stdout, f"{outcome} {os.path.relpath(path)}" + (", which exists already" if outcome == "kept" else ""))
    written = {path.name for path, outcome in outcomes.items() if outcome != "kept"}
    if not written:
        return

    say(stdout)
    if "asv.conf.json" not in written and "sampling.py" in written:
        say(stdout, 'For the suites to measure commits, asv.conf.json needs "plugins": [".hopbench.asv_plugin"] and')
        say(stdout, '"environment_type": "hopbench". If your other suites need the present ones, use a second file.')
    if "sampling.py" in written and not scaffold.reference:
        say(stdout, "No commit has the backend yet. Commit it, and set REFERENCE in benchmarks/sampling.py.")
    if "hopbench.yml" in written and not public_source():
        say(stdout, f"On GitHub, set the repository variable {SOURCE_VARIABLE} to where pip can get hopbench.")
    say(stdout, "Add .asv/ to .gitignore. Then, with hopbench's extras asv and pytest installed, try:")
    for command in ("pytest tests/test_hopbench.py", "hopbench gate --base HEAD", "asv run && hopbench history"):
        say(stdout, f"  {command}")
