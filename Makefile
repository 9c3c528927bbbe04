PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
# pip would use one core. Like pip, this passes over packages' files that are for a later Python.
BYTE_COMPILE := $(BIN)/python -m compileall -qq -j 0 .venv/lib || true
KERNELS := setup.py $(wildcard $(addprefix swar/_kernels/*,.pyx .pxd .h))
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
SANITIZED := build/sanitize/lib
# Python itself is not instrumented, so the runtime is preloaded, with the C++ library whose exceptions it intercepts.
WITH_SANITIZER = LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc \
	NUMBA_BOUNDSCHECK=1 PYTHONSAFEPATH=1 PYTHONPATH="$(CURDIR)/$(SANITIZED)"
SANITIZE_TESTS ?= tests/kernels tests/damage
CROSS_CC ?= aarch64-linux-gnu-gcc

.PHONY: demo test lint docs bench sanitize cross dist build build-for-tests clean

demo: build
	$(BIN)/pulse demo
	$(BIN)/swar demo

# Every install compiles the kernels, so a first one takes the tests' packages along.
test lint docs: EXTRAS := ,cluster,docs,envs,excel,test,xes

test: build-for-tests
	$(ONE_THREAD) $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal $(if $(COVERAGE),--cov)

lint: build-for-tests
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-logo
	$(BIN)/mypy

# The checkout is the source, so that a link between pages is the same on the site as in plain Markdown.
docs: build-for-tests
	rm -rf build/docs docs/generated
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs --doctree-dir build/docs/doctrees . build/docs/html
	cp build/docs/html/README.html build/docs/html/index.html
	@echo "Open build/docs/html/index.html"

bench: build
	$(PIP) --no-build-isolation --editable '.[bench,cluster,envs]'
	$(ONE_THREAD) $(BIN)/pytest bench --benchmark-columns=min,median,rounds
	$(ONE_THREAD) $(BIN)/python -m bench.startup
	$(ONE_THREAD) $(BIN)/python -m bench.pulse.speed
	$(ONE_THREAD) $(BIN)/python -m bench.pulse.recovery
	$(ONE_THREAD) $(BIN)/python -m bench.pulse.nulls $(if $(DATA),--data $(DATA))
	$(ONE_THREAD) $(BIN)/python -m bench.pulse.prediction $(if $(DATA),--data $(DATA))
	$(ONE_THREAD) $(BIN)/python -m bench.pulse.forecasts $(if $(DATA),--data $(DATA))
	$(ONE_THREAD) $(BIN)/python -m bench.pulse.event_time
	$(ONE_THREAD) $(BIN)/python -m bench.pulse.graphs $(if $(DATA),--data $(DATA))
	$(ONE_THREAD) $(BIN)/python -m bench.pulse.scale
	$(ONE_THREAD) $(BIN)/python -m bench.pulse.real_shapes $(if $(DATA),--data $(DATA))
	$(ONE_THREAD) $(BIN)/python -m bench.pulse.lookahead
	$(ONE_THREAD) $(BIN)/python -m bench.pulse.large
	$(ONE_THREAD) $(BIN)/python -m bench.pulse.reading
	$(ONE_THREAD) $(BIN)/python -m bench.pulse.agents
	$(ONE_THREAD) $(BIN)/python -m bench.pulse.noisy
	$(ONE_THREAD) $(BIN)/python -m bench.pulse.memory_tasks
	$(ONE_THREAD) $(BIN)/python -m bench.swar.speed $(if $(DATA),--data $(DATA))
	$(ONE_THREAD) $(BIN)/python -m bench.swar.noise
	$(ONE_THREAD) $(BIN)/python -m bench.swar.quality
	$(ONE_THREAD) $(BIN)/python -m bench.swar.real_tables $(if $(DATA),--data $(DATA))
	$(ONE_THREAD) $(BIN)/python -m bench.swar.leakage
	$(ONE_THREAD) $(BIN)/python -m bench.swar.paper_tables
	$(ONE_THREAD) $(BIN)/python -m bench.agents.speed
	$(ONE_THREAD) $(BIN)/python -m bench.agents.selection
	$(ONE_THREAD) $(BIN)/python -m bench.agents.delays
	$(ONE_THREAD) $(BIN)/python -m bench.agents.learning
	$(ONE_THREAD) $(BIN)/python -m bench.agents.peer

# pytest captures only Python's streams here, or a sanitizer's report would be lost with the process.
sanitize: build-for-tests
	SWAR_SANITIZE=1 $(BIN)/python setup.py --quiet build --build-base build/sanitize --build-lib $(SANITIZED)
	$(ONE_THREAD) $(WITH_SANITIZER) SWAR_SANITIZE=1 $(BIN)/pytest -q --capture=sys -o pythonpath="$(SANITIZED) ." $(SANITIZE_TESTS)

# With this Python's headers, which suit any 64-bit little-endian Linux.
cross: build
	CC=$(CROSS_CC) LDSHARED="$(CROSS_CC) -shared" CFLAGS="-Werror=implicit-function-declaration" \
		$(BIN)/python setup.py --quiet build_ext --force --build-temp build/cross/temp --build-lib build/cross/lib

dist: build
	$(PIP) build
	rm -rf dist
	$(BIN)/python -m build
	.ci/try-installs $(BIN)/python

# In two passes, so that make sees that a first install has compiled the kernels.
build: .venv/install.stamp
	@$(MAKE) --silent .venv/kernels.stamp

build-for-tests: build
	@$(MAKE) --silent .venv/test.stamp

.venv/install.stamp: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) --upgrade setuptools cython
	$(PIP) --no-build-isolation --editable '.[dev$(EXTRAS)]'
	$(BYTE_COMPILE)
	touch $@ .venv/kernels.stamp $(if $(EXTRAS),.venv/test.stamp)

.venv/test.stamp: .venv/install.stamp
	$(PIP) --no-build-isolation --editable '.[cluster,docs,envs,excel,test,xes]'
	$(BYTE_COMPILE)
	touch $@

.venv/kernels.stamp: $(KERNELS)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

clean:
	rm -rf build dist swar/_kernels/*.so .venv/*.stamp
