PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: run setup test test-peers targets

run: $(READY)  ## install the peers, then time and check all backends; ARGS="..." passes flags on
	@$(BIN)/hopbench peers install || { [ $$? = 2 ] && echo "Going on without the peers that are missing."; }
	$(BIN)/hopbench run --preset quick $(ARGS)

setup: $(READY)  ## only build .venv

test: $(READY)  ## lint, type-check and test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-peers: $(READY)  ## install the real peers, and test their adapters and what the checks find in them
	$(BIN)/hopbench peers install
	$(BIN)/pytest tests/peers

targets: $(READY)  ## measure the speed and memory targets of docs/performance.md
	$(BIN)/python tools/targets.py

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
