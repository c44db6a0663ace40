PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: run test test-slow test-optimised lint

run: $(VENV)/.run
	$(BIN)/jaxsem sweep

test: $(VENV)/.test
	$(BIN)/python -m pytest -n 2 --dist worksteal

test-slow: $(VENV)/.test $(VENV)/.lint $(VENV)/.benchmarks
	$(BIN)/python -m pytest -n 2 --dist worksteal -m "slow and not optimised"

test-optimised: $(VENV)/.test
	XLA_FLAGS= $(BIN)/python -m pytest -n 2 --dist worksteal -m optimised

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.benchmarks: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
