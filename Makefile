PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: demo picture test test-all lint

demo: .venv/installed
	$(BIN)/bisect-env run matrices/b70-joint-matrix.yaml

picture: .venv/installed
	$(BIN)/python docs/picture.py

test: .venv/installed-dev
	$(PYTEST) -m "not slow"

# By default the files with the fewest tests come last, and those take longest, so one worker would end alone.
test-all: test
	$(PYTEST) --no-loadscope-reorder -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Dependency groups need pip 25.1.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python -m pip install --quiet --group dev
	touch $@
