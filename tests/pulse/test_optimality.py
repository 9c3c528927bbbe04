"""With a number for l1, the result is the optimum of the paper's objective."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import pulse
from pulse.datasets import planted_log
from swar._kernels import simd
from tests.pulse.logs import alarm_log, holds, shifted


def objective(model, history, l1):
    return model.log_loss(history) + l1 * sum(abs(feature.weight) for feature in model.features_)


def three_class_log():
    frame = alarm_log(1_500)
    frame["y"] = np.where(shifted(frame["b"].to_numpy() == "idle", 2) & (frame["a"] > 0), 2, frame["y"])
    return frame.assign(case=np.arange(len(frame)) // 50)


@pytest.mark.parametrize(("frame", "l1"), [(alarm_log(), 2e-3), (alarm_log(1_000), 4e-3), (three_class_log(), 3e-3)])
def test_the_objective_equals_scikit_learns_on_the_same_features(frame, l1):
    pytest.importorskip("sklearn", minversion="1.8")  # before that, l1_ratio alone does not choose the penalty
    history = pulse.History(frame, episode="case" if "case" in frame else None)
    model = pulse.CRF("y", 3, l1=l1).fit(history)
    inputs = np.unique(model.transform(history).toarray(), axis=1)
    alpha = l1 * len(frame)
    strength = {"alpha": alpha} if hasattr(LogisticRegression(), "alpha") else {"C": 1 / alpha}  # by its version
    peer = LogisticRegression(**strength, l1_ratio=1, solver="saga", tol=1e-9, max_iter=100_000, random_state=0)
    peer.fit(inputs, frame["y"])
    expected = log_loss(frame["y"], peer.predict_proba(inputs)) + l1 * np.abs(peer.coef_).sum()
    assert objective(model, history, l1) == pytest.approx(expected, rel=1e-6)
    assert model.rounds_[-1].objective == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("target", ["y", ["y", "b"]])
@pytest.mark.parametrize("expansion", [pulse.AllLags(), pulse.Gradual()])
def test_no_candidate_violates_optimality_and_the_objective_never_rises(target, expansion):
    frame = three_class_log()
    l1 = 3e-3
    history = pulse.History(frame, episode="case")
    model = pulse.CRF(target, 3, given="a", l1=l1, expansion=expansion).fit(history)
    names = np.atleast_1d(target)
    classes = pd.DataFrame([np.array(label, object, ndmin=1) for label in model.classes_], columns=names)
    observed = (frame[names].to_numpy(object)[:, None] == classes.to_numpy()).all(axis=2)
    outcomes = [np.eye(len(classes)), *(pd.get_dummies(classes[name]).to_numpy() for name in names)]
    residuals = (model.predict_proba(history) - observed) @ np.hstack(outcomes) / len(frame)
    basis = pulse.Basis(history, 3, given="a")
    truth = {condition: holds(frame, [condition], "case") for condition in basis}

    for parent, conditions in expansion.expand([feature.conditions for feature in model.features_], basis):
        rows = holds(frame, parent, "case")
        candidates = np.array([rows, *(rows & truth[condition] for condition in conditions)])
        assert np.abs(candidates @ residuals).max() <= l1 * (1 + 1e-4)
    values = [result.objective for result in model.rounds_]
    assert len(values) > 2
    assert np.diff(values).max() <= 1e-12


def test_l1_of_zero_is_the_unpenalised_optimum():
    frame = alarm_log(3_000).assign(a=lambda f: f["a"] % 2)[["a", "y"]]
    history = pulse.History(frame)
    model = pulse.CRF("y", 2, l1=0).fit(history)
    windows = [frame[name].shift(lag, fill_value=-1) for name in frame for lag in (1, 2)]
    rates = frame["y"].groupby(windows).transform("mean")
    assert model.log_loss(history) == pytest.approx((special.entr(rates) + special.entr(1 - rates)).mean(), abs=1e-6)


def test_significant_weights_are_the_ridge_refit():
    frame = alarm_log()
    history = pulse.History(frame)
    model = pulse.CRF("y", 3).fit(history)
    x = model.transform(history).toarray()[:, 0]

    def loss(parameters):
        logits = parameters[0] + parameters[1] * x
        return (np.logaddexp(0, logits) - frame["y"] * logits).sum() + 0.05 * parameters[1] ** 2

    assert model.features_[0].weight == pytest.approx(optimize.minimize(loss, [0, 0]).x[1], abs=1e-3)


def bits(model, history):
    return model.features_, model.predict_proba(history).tobytes()


@pytest.mark.parametrize("l1", ["significant", 1e-3])
def test_any_thread_count_gives_the_same_bits(l1):
    history = pulse.History(planted_log(300_000, channels=6, horizon=5, rules=6).columns())
    one, *more = (bits(pulse.CRF("y", 5, l1=l1, n_threads=n).fit(history), history) for n in (1, 2, 5))
    assert one[0]
    assert more == [one, one]


def test_every_simd_path_gives_the_same_bits(simd_path):
    history = pulse.History(three_class_log(), episode="case")
    here = bits(pulse.CRF("y", 3, l1=2e-3).fit(history), history)
    simd.use("portable")
    assert here == bits(pulse.CRF("y", 3, l1=2e-3).fit(history), history)


def test_a_candidate_barely_above_the_penalty_is_admitted():
    frame = alarm_log()
    history = pulse.History(frame)
    inputs = pulse.Basis(history, 3).evaluate([condition] for condition in pulse.Basis(history, 3))
    steepest = np.abs(inputs.T @ (frame["y"] - frame["y"].mean())).max() / len(frame)
    assert [len(pulse.CRF("y", 3, l1=steepest * share).fit(history).features_) for share in (0.999, 1.001)] == [1, 0]
