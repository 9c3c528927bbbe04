"""A window function sees what it reads as it is at the fit, and the model keeps that."""

import pickle
import subprocess
import sys
from types import ModuleType

import numba
import numpy as np
import pandas as pd
import pytest
from distributed import Client

import pulse
from swar._kernels.snapshots import snapshot
from tests.pulse.logs import local_cluster, write_parquet

LIMIT = 0.0
LIMITS = np.zeros(1)
config = ModuleType("config")
config.limit = 0.0
X, NOISE = np.random.default_rng(0).normal(size=(2, 2_000))


def above(window):
    return 1.0 * (window[-1, 0] > LIMIT)


@numba.njit
def limit_of_helper(depth):
    return LIMIT if depth == 0 else limit_of_helper(depth - 1)


@numba.njit("float64(int64)")
def declared(number):
    return number + LIMIT


def log(limit):
    return {"x": X, "y": np.roll(limit < X, 1) + NOISE / 100}


def fitted(limit, history=None, **options):
    model = pulse.Regressor("y", 1, scalars=pulse.WindowFunction(above, "x"), **options)
    return model.fit(history or log(limit))


@pytest.mark.parametrize(
    "function",
    [
        lambda: LIMIT,
        lambda: LIMITS[0],
        lambda: config.limit,
        lambda: limit_of_helper(2),
        lambda: declared(0.5),
        lambda limits=LIMITS: limits[0],
        lambda: sum([LIMIT for _ in range(1)]),
        numba.njit(lambda: LIMIT),
    ],
)
def test_a_snapshot_has_the_values_of_its_moment(function, monkeypatch):
    before = snapshot(function)
    monkeypatch.setitem(globals(), "LIMIT", 1.0)
    monkeypatch.setattr(config, "limit", 1.0)
    LIMITS[0] = 1
    after = snapshot(function)
    LIMITS[0] = 0
    assert (before(), after()) == (0, 1)


def test_so_with_a_closure():
    limit = 0.0

    def read():
        return limit

    before = snapshot(read)
    limit = 1.0
    assert (before(), snapshot(read)()) == (0, 1)


def test_nothing_is_compiled_again_while_the_values_stay():
    assert snapshot(above) is snapshot(above)


def test_each_model_keeps_the_values_of_its_fit(monkeypatch, tmp_path):
    first = fitted(0)
    monkeypatch.setitem(globals(), "LIMIT", 1.0)
    second = fitted(1)
    second.save(tmp_path / "model")
    loaded = pulse.load(tmp_path / "model", functions={"above": above})
    monkeypatch.setitem(globals(), "LIMIT", 2.0)
    for model, limit in [(first, 0), (second, 1), (loaded, 1), (loaded.__sklearn_clone__().fit(log(2)), 2)]:
        assert model.mean_squared_error(log(limit)) < 0.001


def test_a_pickle_takes_them_to_another_process(monkeypatch):
    monkeypatch.setitem(globals(), "LIMIT", 1.0)
    code = (
        "import pickle, sys; model, log = pickle.load(sys.stdin.buffer); assert model.mean_squared_error(log) < 0.001"
    )
    subprocess.run([sys.executable, "-c", code], input=pickle.dumps((fitted(1), log(1))), check=True)


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_cluster_sees_them_too(monkeypatch, tmp_path):
    with local_cluster(tmp_path, n_workers=1) as cluster, Client(cluster) as client:
        for limit in (0.5, 1.0):
            monkeypatch.setitem(globals(), "LIMIT", limit)
            write_parquet(pd.DataFrame(log(limit)), tmp_path / f"{limit}.parquet")
            history = pulse.History.read(tmp_path / f"{limit}.parquet", in_memory=False)
            assert fitted(limit, history, client=client).mean_squared_error(history) < 0.001


def test_a_function_that_gives_the_outcome_away_is_not_called_a_column():
    model = pulse.Regressor("y", 2, scalars=pulse.WindowFunction(lambda window: window[-1, 0] ** 2, "x", "square"))
    with pytest.warns(UserWarning, match=r"^The function 'square' of 'x' gives the outcome away.*out of scalars"):
        model.fit({"x": X, "y": np.roll(X, 1) ** 2 + NOISE / 10})
