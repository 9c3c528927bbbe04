"""Groups that are too many to gather stay on their shards, and give the same model."""

import numpy as np
import pytest

import pulse
from pulse._crf import likelihood
from pulse._data import chunk
from pulse._model.estimator import task_of
from pulse._search import groups
from pulse.datasets import planted_log
from tests.pulse.logs import shifted


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(chunk, "SHARD_STEPS", 512)


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    a = rng.integers(4, size=5_000)
    b = rng.integers(3, size=5_000)
    load = rng.normal(size=5_000)
    signal = 2.0 * shifted(a == 1, 2) - 2 * (shifted(a == 0, 1) & shifted(b == 2, 1)) + shifted(load, 1, 0)
    return {"a": a, "b": b, "load": load, "y": signal + rng.logistic(size=5_000)}


@pytest.mark.parametrize("settings", [{}, {"l1": 2e-3, "max_order": 1}, {"scalars": "load"}], ids=str)
@pytest.mark.parametrize("cuts", [None, [0], [-1, 1]], ids=["a number", "two classes", "three classes"])
def test_they_give_the_model_of_gathered_groups(log, monkeypatch, cuts, settings):
    kind = pulse.Regressor if cuts is None else pulse.CRF
    columns = log if cuts is None else log | {"y": np.digitize(log["y"], cuts)}
    gathered = kind("y", 2, bins=3, **settings).fit(columns)
    monkeypatch.setattr(groups, "MAX_GATHERED_CELLS", 0)
    spread = kind("y", 2, bins=3, **settings).fit(columns)

    def figures(model):
        return {(rule.conditions, rule.outcome): rule for rule in model.features_}

    assert len(gathered.features_) >= 3
    assert figures(spread).keys() == figures(gathered).keys()
    for key, rule in figures(spread).items():
        other = figures(gathered)[key]
        assert (rule.weight, rule.strength) == pytest.approx((other.weight, other.strength), rel=1e-3, abs=1e-3)
        assert (rule.support, rule.rate_with) == pytest.approx((other.support, other.rate_with))


def test_newtons_method_needs_few_passes(monkeypatch):
    monkeypatch.setattr(groups, "MAX_GATHERED_CELLS", 0)
    planted = planted_log(8_000, channels=6, horizon=4)
    problem = task_of(pulse.CRF("y", 4), planted.columns()).problem()
    keys = sorted({(problem.vocabulary.ids(part), 0) for rule in planted.rules for part in (rule, sorted(rule)[:1])})
    passes = []
    total = likelihood.Likelihood.total
    monkeypatch.setattr(likelihood.Likelihood, "total", lambda *arguments: passes.append(1) or total(*arguments))

    def solved():
        passes.clear()
        start = np.r_[problem.intercepts(), np.zeros(len(keys))]
        x, value = problem.loss(keys).solve(start, np.r_[0, 0, np.full(len(keys), 10.0)], 1e-6)
        return x[2:], value, len(passes)

    weights, value, n_passes = solved()
    monkeypatch.setattr(likelihood, "MAX_NEWTON_WEIGHTS", 0)
    expected_weights, expected_value, n_quasi_newton_passes = solved()
    np.testing.assert_allclose(weights, expected_weights, atol=1e-4)
    assert 0 < np.count_nonzero(weights) < len(keys)
    assert value == pytest.approx(expected_value, abs=1e-6)
    assert n_passes < 0.6 * n_quasi_newton_passes
