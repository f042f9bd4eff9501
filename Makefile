# Each target makes the virtual environment and installs what it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
SOURCES := pyproject.toml CMakeLists.txt $(wildcard src/kernels/*)
# A file stays in one process, so that its servers and compiled kernels are made once.
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 8 --dist loadfile
# Hypothesis marks its property tests itself.
SLOW := slow or hypothesis

.PHONY: demo test test-slow test-torch test-oldest lint docs pictures wheel sanitize fuzz benchmark gpu clean

demo: $(VENV)/.ogive
	$(BIN)/ogive describe examples/flights.csv

test: $(VENV)/.ogive $(VENV)/.group-test
	$(PYTEST) -m "not ($(SLOW))" $(ARGS)

test-slow: $(VENV)/.ogive $(VENV)/.group-test
	$(PYTEST) -m "$(SLOW)" $(ARGS)

# The tests of tensors run only where PyTorch is installed, since it is a large download.
test-torch: $(VENV)/.ogive $(VENV)/.group-test-torch $(VENV)/.group-test
	$(PYTEST) $(ARGS)

# Runs the command with each required package at its lower bound, and no other package.
test-oldest: $(VENV)/.ogive $(VENV)/.group-test
	$(BIN)/python tests/oldest.py build/oldest

lint: $(VENV)/.ogive $(VENV)/.group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror src/kernels/* tests/fuzz/*.cpp

# Builds the manual into build/site. A broken link or anchor fails, which --quiet would prevent.
docs: $(VENV)/.ogive $(VENV)/.group-docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

# Draws docs/images again. Needs Chromium on the path.
pictures: $(VENV)/.ogive $(VENV)/.group-test
	$(BIN)/python scripts/pictures.py

# Builds a manylinux wheel, and follows the tutorial with it where there is no compiler to find.
wheel: $(VENV)/.group-wheel
	rm -rf build/wheel wheelhouse
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir build/wheel .
	PATH="$(abspath $(BIN)):$$PATH" auditwheel repair --wheel-dir wheelhouse build/wheel/*.whl
	$(BIN)/python -m venv build/wheel/venv
	bin="$$PWD/build/wheel/venv/bin"; \
		PATH="$$bin" pip install --quiet --only-binary :all: wheelhouse/*.whl && \
		PATH="$$bin" python tests/helpers/pages.py docs/tutorial.md

benchmark: $(VENV)/.ogive $(VENV)/.group-benchmark
	$(BIN)/python -m benchmarks $(ARGS)

# For a machine with a CUDA card and no network, so it makes no environment and fetches nothing.
# $(PYTHON) needs pip, NumPy, torch, Triton 3.6 or 3.7, nanobind and scikit-build-core, and the
# machine CMake and a C++ compiler. CuPy adds a peer. The checks are those of `pytest -m gpu`.
gpu: build/gpu/.ogive
	PYTHONPATH="build/gpu:$$PYTHONPATH" $(PYTHON) -m tests.device
	PYTHONPATH="build/gpu:$$PYTHONPATH" $(PYTHON) -m benchmarks.gpu $(ARGS)

build/gpu/.ogive: $(SOURCES) $(shell find src/ogive -name '*.py')
	$(PYTHON) -m pip install --quiet --no-index --no-deps --no-build-isolation --upgrade \
		--target build/gpu --config-settings=build-dir=build/gpu-objects .
	@touch $@

# Needs Linux and GCC. Python is not built with the sanitizers, so their runtime is preloaded, and
# leaks, of which Python has many at exit, are not reported.
sanitize: $(VENV)/.ogive $(VENV)/.group-test
	$(PIP) --no-deps --upgrade --target build/sanitized \
		-Ccmake.define.OGIVE_SANITIZE=ON -Cinstall.strip=false .
	$(PYTHON) -m venv build/sanitized-venv --without-pip
	PYTHONPATH="build/sanitized:$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')" \
		LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 \
		build/sanitized-venv/bin/python -m pytest --capture=sys $(ARGS)

# Needs Clang with libFuzzer, as in Debian's clang and libclang-rt-dev. Its finds go in build/fuzz.
FUZZ_SECONDS ?= 300
fuzz: build/fuzz/scanners
	cd build/fuzz && mkdir -p corpus && ./scanners -max_total_time=$(FUZZ_SECONDS) -max_len=1024 \
		-timeout=5 -dict=../../tests/fuzz/words.dict corpus

build/fuzz/scanners: tests/fuzz/scanners.cpp $(wildcard src/kernels/*.hpp)
	mkdir -p build/fuzz
	clang++ -std=c++17 -O1 -g -march=native -DOGIVE_BYTES=16 -Isrc/kernels -D_GLIBCXX_ASSERTIONS \
		-fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all $< -o $@

clean:
	rm -rf $(VENV) build dist

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(PIP) --upgrade 'pip>=25.1'
	@touch $@

$(VENV)/.ogive: $(VENV)/.created $(SOURCES)
	@echo "Compiling ogive, which takes a minute or so."
	$(PIP) --editable .
	@touch $@

$(VENV)/.group-%: $(VENV)/.created pyproject.toml
	$(PIP) --group $*
	@touch $@
