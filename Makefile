# Each target sets up what it needs, in a virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
SOURCES := pyproject.toml CMakeLists.txt $(shell find csrc -type f)

.PHONY: demo test test-frameworks lint

demo: $(VENV)/.installed
	$(BIN)/pyqmap demo build/demo

test: $(VENV)/.test
	$(BIN)/pytest -n auto

test-frameworks: $(VENV)/.frameworks
	$(BIN)/pytest tests/frameworks

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: $(SOURCES) | $(BIN)/python
	$(PIP) --editable ".[files,plot]"
	touch $@

$(VENV)/.test: requirements/test.txt $(VENV)/.installed
	$(PIP) --requirement $<
	touch $@

$(VENV)/.frameworks: requirements/frameworks.txt $(VENV)/.installed
	$(PIP) --requirement $<
	touch $@
