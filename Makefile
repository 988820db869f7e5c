# Each target sets up .venv first, so Python 3.11+ and make are all that is needed.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := pip install --quiet --disable-pip-version-check
ARGS ?= --agent q --env grid4x3
BENCH ?= versus_jax versus_rejax versus_planners versus_sb3 speed functions large_functions decisions classes scaling grid_build startup hidden_state logs
NEWEST ?= python3.15
TESTS ?=

.PHONY: train test test-versions test-oldest test-newest lint bench bench-quick clean

train: .venv/.installed
	$(BIN)/rlsuite train $(ARGS)

test: .venv/.installed-dev
	$(BIN)/pytest -n auto

test-versions: test-oldest test-newest

# Each "name>=version" in pyproject.toml is installed at just that version.
test-oldest:
	$(PYTHON) -m venv --clear .venv-oldest
	grep -oE '"[][a-zA-Z0-9-]+>=[0-9.]+' pyproject.toml | sed -E 's/"|\[.*\]//g; s/>=/==/' > .venv-oldest/floors.txt
	.venv-oldest/bin/python -m $(INSTALL) -c .venv-oldest/floors.txt -e ".[test]"
	NUMBA_OPT=3 .venv-oldest/bin/pytest -n auto $(TESTS)

test-newest:
	$(NEWEST) -m venv --clear .venv-newest
	.venv-newest/bin/python -m $(INSTALL) -e ".[test]"
	NUMBA_OPT=3 .venv-newest/bin/pytest -n auto $(TESTS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed-bench
	$(BIN)/python -m $(INSTALL) --no-deps mdpax
	set -e; for name in $(BENCH); do $(BIN)/python benchmarks/$$name.py; done

bench-quick: .venv/.installed-bench-quick
	$(BIN)/python benchmarks/quick.py

clean:
	rm -rf .venv .venv-* dist .*_cache .hypothesis
	find . -name __pycache__ -prune -exec rm -rf {} +

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m $(INSTALL) -e .
	touch $@

.venv/.installed-dev .venv/.installed-bench .venv/.installed-bench-quick: .venv/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m $(INSTALL) -e ".[$*]"
	touch $@ .venv/.installed
