# Each target sets up .venv first, so Python 3.11+ and make are all that is needed.
PYTHON ?= python3
BIN := .venv/bin
ARGS ?= --agent q --env grid4x3
BENCH ?= versus_jax versus_quantecon versus_sb3 speed scaling grid_build startup

.PHONY: train test lint bench clean

train: .venv/.installed
	$(BIN)/rlsuite train $(ARGS)

test: .venv/.installed-dev
	$(BIN)/pytest -n auto

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.installed-bench
	set -e; for name in $(BENCH); do $(BIN)/python benchmarks/$$name.py; done

clean:
	rm -rf .venv dist .*_cache .hypothesis
	find . -name __pycache__ -prune -exec rm -rf {} +

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e ".[dev]"
	touch $@ .venv/.installed

.venv/.installed-bench: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e ".[bench]"
	touch $@ .venv/.installed
