PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS := .venv-peers

.PHONY: demo install test test-slow test-gpu lint format bench suite

demo: $(VENV)/.installed
	$(BIN)/tfrl train cartpole-ppo

install: $(VENV)/.installed

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n 2 --dist worksteal

test-slow: $(VENV)/.installed-dev
	$(BIN)/pytest -m slow -n 2 --dist worksteal -rs

test-gpu: $(VENV)/.installed-dev
	$(BIN)/pip install --quiet --editable '.[gpu]'
	$(BIN)/pytest -m gpu -rs
	$(BIN)/python -m benchmarks.gpu

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

# ROWS picks some rows, as in `make bench ROWS="a2c-graph sac"`.
bench: $(VENV)/.installed-dev $(PEERS)/.installed
	$(BIN)/python -m benchmarks.speed $(ROWS)

# ARGS are those of `python -m benchmarks.suite --help`.
suite: $(VENV)/.installed-dev $(PEERS)/.installed
	$(BIN)/python -m benchmarks.suite $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ $(VENV)/.installed

$(PEERS)/.installed: benchmarks/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --requirement $<
	@touch $@
