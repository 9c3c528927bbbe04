PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
KERNELS := setup.py $(wildcard $(addprefix swar/_kernels/*,.pyx .pxd .h))
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1

.PHONY: demo test lint bench build clean

demo: build
	$(BIN)/pulse demo
	$(BIN)/swar demo

test: build .venv/test.stamp
	$(ONE_THREAD) $(BIN)/pytest -q

lint: build .venv/test.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: build
	$(PIP) --no-build-isolation --editable '.[bench,envs]'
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

.venv/install.stamp: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) --upgrade setuptools cython
	$(PIP) --no-build-isolation --editable '.[dev]'
	touch $@ .venv/kernels.stamp

.venv/test.stamp: .venv/install.stamp
	$(PIP) --no-build-isolation --editable '.[envs,test]'
	touch $@

.venv/kernels.stamp: $(KERNELS)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

clean:
	rm -rf build swar/_kernels/*.so .venv/*.stamp
