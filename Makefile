PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: run setup test targets

run: $(READY)  ## time and check the default matrix; ARGS="..." passes flags on
	$(BIN)/hopbench run $(ARGS)

setup: $(READY)  ## only build .venv

test: $(READY)  ## lint, type-check and test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/pytest

targets: $(READY)  ## measure the speed and memory targets of docs/performance.md
	$(BIN)/python tools/targets.py

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
