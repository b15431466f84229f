"""The files that `hopbench init` writes into a project."""
