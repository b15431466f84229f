"""The GPU run, in stages: `python -m tools.gpu STAGE FOLDER`. docs/internals/development.md describes them.

A GPU is often borrowed for minutes, on a machine where nothing can be installed. So this runs from a bare checkout,
and calls the harness directly: the `hopbench` command would need Typer and Rich, and its tables SciPy.
"""
