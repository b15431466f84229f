PYTHON ?= python3
RECORDS ?= build/gpu
BIN := .venv/bin
READY := .venv/.ready

# The tests use both cores, and some time things.
.NOTPARALLEL:
.PHONY: run setup lint test test-all test-commands test-interrupts test-ranks test-hosts test-cuda test-gpu test-peers test-install test-lowest test-browser test-tracking test-perf lint-workflows records targets gate dashboard drill soak

run: $(READY)  ## install the peers, then time and check all backends; ARGS="..." passes flags on
	@$(BIN)/hopbench peers install || { [ $$? = 2 ] && echo "Going on without the peers that are missing."; }
	$(BIN)/hopbench run --preset quick $(ARGS)

setup: $(READY)  ## only build .venv

lint: $(READY)  ## ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

PYTEST := $(BIN)/pytest --numprocesses 2 --dist worksteal -p no:benchmark
QUICK_TESTS := not (browser or commands or cuda or distributed or install or interrupts or peers or perf or tracking)

test: lint  ## the quick tests: all that have none of the markers in pyproject.toml
	$(PYTEST) -m "$(QUICK_TESTS)"

test-all: test lint-workflows test-commands test-interrupts test-ranks test-hosts test-cuda test-tracking test-browser test-perf test-peers test-install  ## everything that needs no GPU

# Each of these runs one marker, after installing what it needs.

test-commands: $(READY)
	$(PYTEST) -m commands

test-interrupts: $(READY)
	$(PYTEST) -m interrupts

test-ranks: $(READY)
	$(PYTEST) -m distributed --dist loadfile

test-tracking: $(READY)
	$(PYTEST) -m tracking --dist loadfile

test-browser: $(READY)
	$(PYTEST) -m browser

test-install: $(READY)
	$(PYTEST) -m install --numprocesses 0

test-perf: $(READY)
	mkdir -p build
	$(BIN)/pytest -m perf --benchmark-json build/pytest-benchmark.json

LOWEST := build/lowest

test-lowest: $(READY)  ## the quick tests on the lowest versions that pyproject.toml allows
	$(BIN)/python -m tools.lowest_versions $(LOWEST)
	$(LOWEST)/bin/python -m pytest --numprocesses 2 --dist worksteal -m "$(QUICK_TESTS)" $(ARGS)

TORCH_FRAME := build/torch-frame

test-peers: $(READY) $(TORCH_FRAME)
	$(BIN)/hopbench peers install pyg dgl hopbench.pyg hopbench.dgl torch-cluster old-torch dgl==1.0.4 dgl==1.1.3
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --editable ".[dev,ecosystem]"
	$(BIN)/python -m pip install --quiet --no-deps ogb==1.3.6 six  # only its reader is used
	$(PYTEST) -m peers --dist loadfile

$(TORCH_FRAME): | $(READY)  # for the relational example, under the Python of PyG's environment
	$(BIN)/python -m pip install --quiet --no-deps --no-compile --only-binary=:all: --python-version 3.11 --target $@ \
		pytorch-frame==0.3.0 pandas==3.1.2 python-dateutil six pillow

OLD_TRITON := build/triton-3.6
CUDA_TESTS := CUDA_VISIBLE_DEVICES= $(PYTEST) tests/kernels/cuda

test-cuda: $(READY) $(OLD_TRITON)  ## with no GPU: the PTX on the CPU, on both versions of Triton, and then interpreted
	HOPBENCH_TEST_PTX=90 $(CUDA_TESTS)
	HOPBENCH_TEST_PTX=90 PYTHONPATH=$(OLD_TRITON) $(CUDA_TESTS)
	HOPBENCH_TEST_PTX=80 $(CUDA_TESTS) -k every_kernel
	$(CUDA_TESTS)

$(OLD_TRITON): | $(READY)
	$(BIN)/python -m pip install --quiet --no-deps --no-compile --target $@ triton==3.6.0

test-hosts: $(READY)  ## run torchrun on two hosts: private network namespaces, joined by a veth pair
	$(BIN)/python -m tools.two_host_test

test-gpu:  ## run every stage of the GPU run, into RECORDS; it installs nothing, and uses PYTHON
	@"$(PYTHON)" -m tools.gpu all "$(RECORDS)"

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

targets: $(READY)  ## hold the records to the targets, and measure the other figures of docs/reference/performance.md
	$(BIN)/python -m tools.overheads
	$(BIN)/python -m tools.targets
	$(BIN)/python -m tools.growth
	$(BIN)/python -m tools.partitions
	$(BIN)/python -m tools.reading
	$(BIN)/python -m tools.tuning
	$(BIN)/python -m tools.host_time
	$(BIN)/python -m tools.profiling

# make exits with 2 when a recipe fails. Only when asked a --question does it pass on a "+" line's 1.
ifeq ($(MAKECMDGOALS),gate)
MAKEFLAGS += --question
endif
gate:  ## judge the working tree against BASE=<rev>; exits with 1 on a slowdown or a new violation
	+@MAKEFLAGS= $(MAKE) --silent setup PYTHON="$(PYTHON)"
	+@$(BIN)/hopbench gate --base="$$BASE" --out=build/gate $(ARGS)

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --editable ".[dev]"
	touch $@
