PYTHON ?= python3
BIN = .venv/bin
EXTRAS_BIN = .venv-extras/bin
WINDOWS_PYTEST = .ci/windows python -P -m pytest
DEMO = runs/demo

.PHONY: install demo test test-long test-bounds test-extras test-wheel test-oldest \
	test-oldest-torch test-windows release-check lint bench

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# RLlib pins its own Gymnasium and Tianshou its own filelock, so they get their own environment.
.venv-extras/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-extras
	grep -v -e '^gymnasium==' -e '^filelock==' constraints.txt > .venv-extras/constraints.txt
	$(EXTRAS_BIN)/python -m pip install --quiet --constraint .venv-extras/constraints.txt \
		--editable ".[train,ray,test]" "ray[rllib]" torchrl "tianshou>=2.1" "minari[create,hdf5]"
	touch $@

demo: install
	$(BIN)/uttt train --out $(DEMO) --overwrite
	$(BIN)/uttt eval $(DEMO) --opponent cpu
	$(BIN)/uttt eval $(DEMO) --opponent random
	$(BIN)/uttt watch $(DEMO) --opponent cpu --delay 0.2

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "not long"

test-long: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "long and not release"

test-bounds: install
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest --numprocesses 2 --dist worksteal -m kernels

test-extras: .venv-extras/installed
	$(EXTRAS_BIN)/pytest tests/extras/test_ray.py
	$(EXTRAS_BIN)/pytest --numprocesses 2 tests/extras/test_trainers.py

test-wheel: install
	$(BIN)/pytest tests/install/test_wheel.py

test-oldest: install
	$(BIN)/pytest tests/install/test_oldest.py -k "not lowest_torch"

# Apart, because on Linux that torch is a download of several GB.
test-oldest-torch: install
	$(BIN)/pytest tests/install/test_oldest.py -k lowest_torch

# On Windows Python, under Wine. The README's runs are timed, so nothing runs beside them.
test-windows: install
	$(WINDOWS_PYTEST) --numprocesses 2 --dist worksteal -m "not release" tests
	$(WINDOWS_PYTEST) tests/install/test_readme.py

release-check: test-extras test-wheel test-oldest test-windows
	$(BIN)/pytest -m release

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/bench-installed: .venv/installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[bench]"
	touch $@

bench: .venv/bench-installed
	@$(BIN)/python -m benchmarks $(ARGS)
