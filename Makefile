# Each target sets up what it needs, in a virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Python compiles and keeps just the modules that it imports, which saves minutes.
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile
unexport PYTHONDONTWRITEBYTECODE
SOURCES := pyproject.toml CMakeLists.txt $(shell find cmake csrc include -type f)

# Install the package into the target's folder, for tools/with_core.py to take its extension.
BUILD_CORE = PYQMAP_REQUIRE_EXTENSION=1 PYQMAP_WERROR=1 $(PIP) --no-deps --upgrade --target $(@D) .
# Every layout and every entry point, on each instruction set.
KERNEL_TESTS := pytest -q --capture=sys $(addprefix tests/engine/test_,forests.py match.py laws.py together.py) \
	-k "(forests or match or agree or non_finite or cdf and data) and not (numba or fitted)"
# With -static-libasan the extension links no runtime, and takes whichever was loaded first.
SANITIZE := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -static-libasan
# Python has no sanitizer of its own, so the runtime loads first, and with it what `throw` needs.
RUNTIME = $$(g++ -print-file-name=libasan.so)
SANITIZED = ASAN_OPTIONS=detect_leaks=0:malloc_context_size=0:quarantine_size_mb=16 \
	UBSAN_OPTIONS=print_stacktrace=1 OMP_NUM_THREADS=1 \
	LD_PRELOAD="$(RUNTIME) $$(g++ -print-file-name=libstdc++.so)" \
	$(BIN)/python tools/with_core.py build/sanitized/pyqmap
# A conda environment with GCC 8, the compiler of EL8. It is made if it is absent.
GCC8 ?= build/gcc8-compiler
WITH_GCC8 = CXX=$(abspath $(GCC8))/bin/x86_64-conda-linux-gnu-g++ PYQMAP_WERROR=1
DASK_TESTS := $(wildcard $(addprefix tests/frameworks/test_,*dask.py *cluster*.py pairing.py random_frames.py))
FUZZ_SECONDS ?= 600
LIBFUZZER := -O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all \
	-D_GLIBCXX_ASSERTIONS
CORPUS = PYTHONPATH=tests/support $(BIN)/python fuzz/corpus.py
# The sanitizer needs its own addresses to be free.
FUZZ_LOADER = setarch -R build/fuzzer/pyqmap_fuzzer -timeout=30 -malloc_limit_mb=256 \
	-artifact_prefix=build/fuzz/loader- -print_final_stats=1

.PHONY: demo test test-frameworks test-sanitized test-clang test-aarch64 test-package test-oldest
.PHONY: test-gcc8 test-library test-fuzz bench bench-fitted lint docs fuzz fuzz-loader
.PHONY: test-slow test-builds test-dask-oldest test-dask-newest

demo: $(VENV)/.installed
	$(BIN)/pyqmap demo build/demo

test: $(VENV)/.test
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --dist=worksteal \
		-m "not slow and not compiles"

test-slow: $(VENV)/.test
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -m slow

test-frameworks: $(VENV)/.frameworks
	$(BIN)/pytest tests/frameworks

test-dask-oldest: VERSIONS = dask==2025.1.0 distributed==2025.1.0 dask-awkward==2025.9.0
test-dask-newest: VERSIONS = dask distributed
test-dask-newest: CHOICE = -k "not (awkward or jagged or masked or branches or from_parquet)"
# These versions go into a folder that comes first on the path, also for the clusters' workers.
test-dask-oldest test-dask-newest: test-%: $(VENV)/.frameworks
	rm -rf build/$*
	$(PIP) --no-deps --target build/$* $(VERSIONS)
	PYTHONPATH=$(abspath build/$*) $(BIN)/pytest $(DASK_TESTS) $(CHOICE)

test-library: $(VENV)/.test
	$(BIN)/pytest tests/builds -k manual

test-builds: $(VENV)/.test
	$(BIN)/pytest tests/builds -k "not manual"
	$(BIN)/pytest -m compiles

test-fuzz: $(VENV)/.test build/fuzzer/pyqmap_fuzzer
	rm -rf build/fuzz/short
	$(CORPUS) seed build/fuzz/short
	$(FUZZ_LOADER) build/fuzz/short -seed=1 -runs=4000 -verbosity=0
	$(CORPUS) compare build/fuzz/short

test-sanitized: $(VENV)/.test build/sanitized/.built
	$(SANITIZED) $(KERNEL_TESTS)

test-clang: $(VENV)/.test build/clang/.built
	$(BIN)/python tools/with_core.py build/clang/pyqmap $(KERNEL_TESTS)

test-aarch64: $(VENV)/.test
	$(BIN)/cmake -S . -B build/aarch64 -DCMAKE_BUILD_TYPE=Release -DPYQMAP_WERROR=ON \
		-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_EXE_LINKER_FLAGS=-static
	$(BIN)/cmake --build build/aarch64 --target pyqmap_replay
	PYTHONPATH=tests/support $(BIN)/python tools/same_bits.py qemu-aarch64 build/aarch64/pyqmap_replay

test-gcc8: $(VENV)/.test | $(GCC8)
	$(WITH_GCC8) $(BIN)/pytest tests/builds -k manual
	$(WITH_GCC8) $(BIN)/cmake -S . -B build/gcc8
	$(BIN)/cmake --build build/gcc8 --target pyqmap_replay
	PYTHONPATH=tests/support $(BIN)/python tools/same_bits.py build/gcc8/pyqmap_replay

test-package: $(VENV)/.test
	$(BIN)/python tools/check_package.py wheel git no-compiler

test-oldest: $(VENV)/.test
	$(BIN)/python tools/check_package.py oldest

fuzz: fuzz-loader fuzz-saved_map fuzz-lightgbm_model

fuzz-loader: $(VENV)/.test build/fuzzer/pyqmap_fuzzer
	$(CORPUS) seed build/fuzz/loader
	$(FUZZ_LOADER) build/fuzz/loader -max_total_time=$(FUZZ_SECONDS)
	$(CORPUS) compare build/fuzz/loader

# GCC's runtime would hide the coverage from the fuzzer.
fuzz-%: RUNTIME = $$($(BIN)/python -c 'import atheris; print(atheris.path())')/asan_with_fuzzer.so
fuzz-%: $(VENV)/.fuzz build/sanitized/.built
	mkdir -p build/fuzz/$*
	PYTHONPATH=fuzz:tests/support $(SANITIZED) $* build/fuzz/$* -artifact_prefix=build/fuzz/$*- \
		-max_total_time=$(FUZZ_SECONDS) -max_len=128 -len_control=0 -timeout=30

docs: $(VENV)/.docs
	$(BIN)/mkdocs build --strict

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

build/sanitized/.built: $(SOURCES) | $(BIN)/python
	CXX=g++ CXXFLAGS="-O1 -g1 $(SANITIZE)" SKBUILD_CMAKE_BUILD_TYPE=None $(BUILD_CORE)
	touch $@

build/fuzzer/pyqmap_fuzzer: $(SOURCES) fuzz/loader.cpp | $(VENV)/.test
	$(BIN)/cmake -S . -B $(@D) -DCMAKE_BUILD_TYPE=None -DPYQMAP_WERROR=ON \
		-DCMAKE_CXX_COMPILER=clang++ -DCMAKE_CXX_FLAGS="$(LIBFUZZER)"
	+$(BIN)/cmake --build $(@D) --target pyqmap_fuzzer
	touch $@

build/clang/.built: $(SOURCES) | $(BIN)/python
	CXX=clang++ $(BUILD_CORE)
	touch $@

$(GCC8):
	micromamba create --yes --quiet --prefix $(abspath $@) --channel conda-forge gxx_linux-64=8

bench: $(VENV)/.test $(VENV)-lleaves/.installed
	LLEAVES_PYTHON=$(abspath $(VENV))-lleaves/bin/python \
		$(BIN)/pytest benchmarks/test_speed.py --import-mode=prepend --benchmark-columns=min,median
	PYTHONPATH=tests/support $(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/library.py

bench-fitted: $(VENV)/.test
	$(PIP) zuko
	$(BIN)/python benchmarks/release.py
	$(BIN)/python benchmarks/flow.py --rows 30000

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

$(VENV)/.test $(VENV)/.frameworks $(VENV)/.fuzz: $(VENV)/.%: requirements/%.txt $(VENV)/.installed
	$(PIP) --requirement $<
	touch $@

$(VENV)/.docs: requirements/docs.txt | $(BIN)/python
	$(PIP) --requirement $<
	touch $@
