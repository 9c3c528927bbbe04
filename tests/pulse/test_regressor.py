from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso

import pulse
from tests.pulse.logs import shifted


def flow_log(steps=8_000, noise=1.0, seed=0):
    rng = np.random.default_rng(seed)
    valve = rng.choice(["open", "half", "shut"], steps)
    pump = rng.integers(4, size=steps)
    flow = 20 + 3.0 * (shifted(valve == "open", 4) & shifted(pump == 2, 1)) - 1.0 * shifted(pump == 0, 3)
    return pd.DataFrame({"valve": valve, "pump": pump, "flow": flow + rng.normal(0, noise, steps)})


TRUTH = {frozenset({("valve", 4, "open"), ("pump", 1, 2)}): 3, frozenset({("pump", 3, 0)}): -1}


def weights(model, unit=1):
    return {frozenset(rule.conditions): rule.weight / unit for rule in model.features_}


@pytest.mark.parametrize(("noise", "unit", "shift"), [(1, 1, 0), (0, 1, 0), (1, 1e-6, 0), (1, 1e6, 1e12)])
def test_the_rules_and_their_sizes_come_back(noise, unit, shift):
    frame = flow_log(noise=noise)
    model = pulse.Regressor("flow", 5).fit(pulse.History(frame.assign(flow=frame["flow"] * unit + shift)))
    assert weights(model, unit) == pytest.approx(TRUTH, abs=0.1)
    assert (model.intercept_ - shift) / unit == pytest.approx(20, abs=0.05)


def test_predictions_rules_and_files_agree(tmp_path):
    frame = flow_log()
    frame.loc[::7, "flow"] = np.nan
    history = pulse.History(frame)
    pulse.Regressor("flow", 5).fit(history).save(tmp_path / "model")
    model = pulse.load(tmp_path / "model")
    assert model.mean_squared_error(history) == pytest.approx(np.nanmean((model.predict(history) - frame["flow"]) ** 2))
    first = model.rules().iloc[0]
    holds = model.transform(history).toarray()[:, 0] > 0
    assert first["rule"] == "valve = open (4 steps earlier) and pump = 2 (1 step earlier) → flow higher"
    assert [first["mean_with"], first["mean_without"]] == pytest.approx(
        [frame["flow"][m].mean() for m in (holds, ~holds)]
    )


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_every_format_opens(version):
    model = pulse.load(Path(__file__).parent / "saved" / f"regressor-{version}.safetensors")
    assert model.rules()["rule"].tolist() == [
        "load ≥ 80 (2 to 4 steps earlier) → heat higher",
        "per unit of speed − 50 (1 step earlier) → heat higher",
    ]
    history = pulse.History({"load": [90.5, 10, 10, 10], "speed": [50, 50, 52, 50]})
    assert model.predict(history) == pytest.approx([0, 0, 5, 6], abs=0.05)


def test_a_number_for_l1_is_scikit_learns_lasso_on_every_conjunction():
    frame = flow_log(400)
    l1 = 0.03
    history = pulse.History(frame)
    model = pulse.Regressor("flow", 2, l1=l1, bins=2, max_order=2, certify=60).fit(history)
    basis = pulse.Basis(history, 2, bins=2)
    inputs = basis.evaluate([*combinations(basis, 1), *combinations(basis, 2)])
    peer = Lasso(l1, tol=1e-12, max_iter=100_000).fit(inputs, frame["flow"])
    expected = np.mean((peer.predict(inputs) - frame["flow"]) ** 2) / 2 + l1 * np.abs(peer.coef_).sum()
    reached = model.mean_squared_error(history) / 2 + l1 * sum(abs(rule.weight) for rule in model.features_)
    assert model.certificate_.proven
    assert [reached, model.rounds_[-1].objective] == pytest.approx([expected] * 2, rel=1e-6)


def test_cross_validation_predicts_as_well_as_the_truth():
    model = pulse.Regressor("flow", 4, l1="cv").fit(pulse.History(flow_log(2_000)))
    assert model.mean_squared_error(pulse.History(flow_log(seed=1))) < 1.05


@pytest.mark.parametrize("noise", ["normal", "lognormal", "standard_cauchy"])
@pytest.mark.parametrize("seed", range(3))
def test_noise_gives_no_rules_however_heavy_its_tails(noise, seed):
    rng = np.random.default_rng(seed)
    columns = {f"c{c}": rng.integers(12, size=10_000) for c in range(4)} | {"y": getattr(rng, noise)(size=10_000)}
    model = pulse.Regressor("y", 6).fit(pulse.History(columns))
    assert model.features_ == []
    assert len(model.rounds_) < 40


def test_a_rare_large_effect_is_found():
    rng = np.random.default_rng(0)
    crash = rng.random(20_000) < 0.0006
    model = pulse.Regressor("y", 4).fit(
        pulse.History({"crash": crash, "y": rng.normal(size=20_000) + 30 * shifted(crash, 2)})
    )
    assert model.features_[0].conditions == (("crash", 2, True),)


def test_a_product_of_two_scalars_needs_lookahead():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 3_000))
    history = pulse.History({"a": a, "b": b, "y": 2 * np.roll(a, 1) * np.roll(b, 3) + rng.normal(0, 0.5, 3_000)})
    model = pulse.Regressor("y", 3, scalars=["a", "b"], lookahead=2).fit(history)
    assert weights(model) == pytest.approx(
        {frozenset({("a", 1, pulse.Scalar()), ("b", 3, pulse.Scalar())}): 2}, abs=0.05
    )


@pytest.mark.parametrize("constant", [0.0, 0.1, 1e9])
def test_a_constant_is_predicted(constant):
    history = pulse.History({"a": [0, 1] * 50, "y": [constant] * 100})
    assert pulse.Regressor("y", 2).fit(history).predict(history) == pytest.approx(constant)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("word", "should be numeric"),
        ("far", "infinite"),
        ("huge", "too large"),
        ("none", "No row"),
        (["far", "none"], "one channel"),
    ],
)
def test_what_is_no_number_is_named(target, message):
    history = pulse.History({"word": ["a", "b"], "far": [0, np.inf], "huge": [0, 1e200], "none": [np.nan, np.nan]})
    with pytest.raises(ValueError, match=message):
        pulse.Regressor(target, 1).fit(history)
