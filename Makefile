PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
# pip would use one core. Like pip, this passes over packages' files that are for a later Python.
BYTE_COMPILE := $(BIN)/python -m compileall -qq -j 0 .venv/lib || true
KERNELS := setup.py $(wildcard $(addprefix swar/_kernels/*,.pyx .pxd .h))
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1

.PHONY: demo test lint bench build build-for-tests clean

demo: build
	$(BIN)/pulse demo
	$(BIN)/swar demo

# Every install compiles the kernels, so a first one takes the tests' packages along.
test lint: EXTRAS := ,cluster,envs,test

test: build-for-tests
	$(ONE_THREAD) $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal

lint: build-for-tests
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: build
	$(PIP) --no-build-isolation --editable '.[bench,cluster,envs]'
	$(ONE_THREAD) $(BIN)/pytest bench --benchmark-columns=min,median,rounds
	$(ONE_THREAD) $(BIN)/python -m bench.pulse.speed
	$(ONE_THREAD) $(BIN)/python -m bench.pulse.recovery
	$(ONE_THREAD) $(BIN)/python -m bench.pulse.prediction $(if $(DATA),--data $(DATA))
	$(ONE_THREAD) $(BIN)/python -m bench.swar.speed
	$(ONE_THREAD) $(BIN)/python -m bench.swar.quality
	$(ONE_THREAD) $(BIN)/python -m bench.swar.leakage
	$(ONE_THREAD) $(BIN)/python -m bench.swar.paper_tables
	$(ONE_THREAD) $(BIN)/python -m bench.agents.speed
	$(ONE_THREAD) $(BIN)/python -m bench.agents.selection
	$(ONE_THREAD) $(BIN)/python -m bench.agents.learning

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
	$(PIP) --no-build-isolation --editable '.[cluster,envs,test]'
	$(BYTE_COMPILE)
	touch $@

.venv/kernels.stamp: $(KERNELS)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

clean:
	rm -rf build swar/_kernels/*.so .venv/*.stamp
