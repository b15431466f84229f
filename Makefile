PYTHON ?= python3
RECORDS ?= build/gpu
BIN := .venv/bin
READY := .venv/.ready

.PHONY: run setup test test-commands test-ranks test-hosts test-cuda test-gpu test-peers test-install test-browser test-tracking test-perf lint-workflows records targets gate dashboard drill soak

run: $(READY)  ## install the peers, then time and check all backends; ARGS="..." passes flags on
	@$(BIN)/hopbench peers install || { [ $$? = 2 ] && echo "Going on without the peers that are missing."; }
	$(BIN)/hopbench run --preset quick $(ARGS)

setup: $(READY)  ## only build .venv

test: $(READY)  ## lint, type-check and test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/pytest --numprocesses 2 --dist worksteal -p no:benchmark

test-commands: $(READY)  ## run the commands end to end, on native and on faulty backends and scripts
	$(BIN)/pytest tests/commands --numprocesses 2 --dist worksteal -p no:benchmark

test-ranks: $(READY)  ## test sharding and partitions on real ranks, on loopback
	$(BIN)/pytest tests/ranks --numprocesses 2 --dist loadfile -p no:benchmark

test-hosts: $(READY)  ## run torchrun on two hosts: private network namespaces, joined by a veth pair
	$(BIN)/python -m tools.hosts

test-cuda: $(READY)  ## test the CUDA kernels and the placements with no GPU: interpreted, and compiled to cubins
	CUDA_VISIBLE_DEVICES= $(BIN)/pytest tests/cuda --numprocesses 2 --dist worksteal -p no:benchmark

test-gpu:  ## run those tests on the GPU, then time the placements; it installs nothing, and uses PYTHON
	@PYTHONPATH="$(CURDIR)/harness:$(CURDIR)/kernels$${PYTHONPATH:+:$$PYTHONPATH}" "$(PYTHON)" -m tools.gpu "$(RECORDS)"

test-peers: $(READY)  ## install the real peers, and test their adapters and what the checks find in them
	$(BIN)/hopbench peers install pyg dgl old-torch
	$(BIN)/python -m pip install --quiet --no-deps ogb==1.3.6 six  # only its reader is used
	$(BIN)/pytest tests/peers --numprocesses 2 --dist loadfile -p no:benchmark

test-install: $(READY)  ## build the wheel, and run its commands outside the checkout
	$(BIN)/pytest tests/install -p no:benchmark

test-browser: $(READY)  ## drive the dashboard in Chromium, which must be installed
	$(BIN)/pytest tests/browser --numprocesses 2 -p no:benchmark

test-tracking: $(READY)  ## run the real asv and the gate on small cells
	$(BIN)/pytest tests/tracking --numprocesses 2 --dist loadfile -p no:benchmark

test-perf: $(READY)  ## time the kernels and the loader with pytest-benchmark; no timing can fail it
	mkdir -p build
	$(BIN)/pytest tests/perf --benchmark-json build/pytest-benchmark.json

lint-workflows: $(READY)  ## check the GitHub Actions workflows with actionlint
	$(BIN)/python -m tools.actionlint

dashboard: $(READY)  ## build build/dashboard from results/, with asv's own site in it
	$(BIN)/asv publish
	$(BIN)/hopbench report $(addprefix results/records/,five-backends.json samplers.json *.json) --history results/asv --out build/dashboard

drill: $(READY)  ## plant faults in a scratch clone, and see that asv and the gate flag them
	$(BIN)/python -m tools.drill $(ARGS)

soak: $(READY)  ## draw 100,000 batches under each start method while workers are killed at random
	$(BIN)/python -m tools.soak $(ARGS)

records: $(READY)  ## make the records in results/ again, or those that ARGS names
	$(BIN)/python -m tools.records $(ARGS)

targets: $(READY)  ## hold the records to the targets, and measure the other figures of docs/performance.md
	$(BIN)/python -m tools.targets
	$(BIN)/python -m tools.growth
	$(BIN)/python -m tools.parts
	$(BIN)/python -m tools.reading
	$(BIN)/python -m tools.tuning

# make exits with 2 when a recipe fails. Only when asked a --question does it pass on a "+" line's 1.
ifeq ($(MAKECMDGOALS),gate)
MAKEFLAGS += --question
endif
gate:  ## judge the working tree against BASE=<rev>; exits with 1 on a slowdown or a new violation
	+@MAKEFLAGS= $(MAKE) --silent setup PYTHON="$(PYTHON)"
	+@$(BIN)/python -m tools.gate $(ARGS) -- "$$BASE"

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --editable ".[dev]"
	$(BIN)/python -m tools.asv_machine
	touch $@
