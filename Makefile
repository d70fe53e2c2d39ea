# Each target sets up what it needs, in a virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
SOURCES := pyproject.toml CMakeLists.txt $(shell find csrc -type f)

.PHONY: bench demo test test-frameworks lint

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

bench: $(VENV)/.test $(VENV)-lleaves/.installed
	LLEAVES_PYTHON=$(abspath $(VENV))-lleaves/bin/python \
		$(BIN)/pytest benchmarks --import-mode=prepend --benchmark-columns=min,median
	$(BIN)/python benchmarks/scaling.py

# lleaves needs an older llvmlite than numba does.
$(VENV)-lleaves/.installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check lleaves "llvmlite<0.44"
	touch $@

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
