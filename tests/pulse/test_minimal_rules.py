"""What acts together is one rule, and every condition earns its place."""

import numpy as np
import pandas as pd
import pytest

import pulse
from bench.pulse.shapes import Tiger
from pulse import Scalar
from tests.pulse.logs import chance_target, found, shifted


@pytest.mark.parametrize("settings", [{}, {"windows": True}])
@pytest.mark.parametrize("n_events", [2, 3])
def test_rare_events_that_act_only_together_are_one_rule(n_events, settings):
    rng = np.random.default_rng(0)
    n_steps = 100_000
    events = (rng.random(n_steps) < 0.002) | (rng.random((n_events, n_steps)) < 0.003)
    for absent in range(n_events):
        events[np.arange(n_events) != absent] |= rng.random(n_steps) < 0.002
    columns = {f"e{number}": event for number, event in enumerate(events)}
    model = pulse.CRF("y", 12, **settings).fit(pulse.History(columns | {"y": shifted(events.all(axis=0), 9)}))
    assert found(model) == {frozenset((name, 9, True) for name in columns)}


def test_events_that_also_act_alone_stay_apart():
    rng = np.random.default_rng(0)
    a, b = (rng.random(30_000) < 0.05) | (rng.random((2, 30_000)) < 0.01)
    y = rng.logistic(size=30_000) < -4 + 2.5 * shifted(a, 2) + 2.5 * shifted(b, 2)
    model = pulse.CRF("y", 3).fit(pulse.History({"a": a, "b": b, "y": y}))
    assert found(model) == {frozenset({("a", 2, True)}), frozenset({("b", 2, True)})}


def test_rules_that_share_out_one_conjunction_are_that_conjunction():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 3_000))
    history = pulse.History({"a": a, "b": b, "y": 2 * np.roll(a, 1) * np.roll(b, 3) + rng.normal(0, 0.5, 3_000)})
    model = pulse.Regressor("y", 3, scalars=["a", "b"], lookahead=2).fit(history)
    assert model.rounds_[-1].n_features > 1
    assert found(model) == {frozenset({("a", 1, Scalar()), ("b", 3, Scalar())})}


def test_a_sound_counts_only_if_no_door_was_opened_since():
    model = pulse.CRF(["observation", "reward"], 5, given="action").fit(pulse.collect(Tiger(), 20_000, seed=5))
    assert len(model.features_) > 5
    for rule in model.features_:
        lags = {lag for _, lag, _ in rule.conditions}
        listened = {lag for channel, lag, _ in rule.conditions if channel in ("action", "reward")}
        assert listened >= set(range(1, max(lags)))


@pytest.mark.parametrize("seed", range(1, 3))
def test_a_wide_window_is_not_patched_with_further_rules(seed):
    rng = np.random.default_rng(seed)
    event = rng.random(20_000) < 0.005
    y = chance_target(rng, np.any([shifted(event, lag) for lag in range(3, 42)], axis=0))
    model = pulse.CRF("y", 45, windows=True).fit(pulse.History({"event": event, "y": y}))
    assert found(model) == {frozenset({("event", (3, 41), True)})}


def test_a_nearly_constant_column_does_not_stand_in_for_the_episodes_age():
    rng = np.random.default_rng(0)
    case = np.cumsum(rng.random(20_000) < 0.15)
    age = pd.Series(case).groupby(case).cumcount().to_numpy()
    state = np.where(rng.random(20_000) < 0.001, "aborted", "complete")
    columns = {"case": case, "state": state, "y": chance_target(rng, age >= 3, high=0.6)}
    model = pulse.CRF("y", 5, exclude="y").fit(pulse.History(columns, episode="case"))
    assert found(model) == {frozenset({("case", lag, pulse.START)}) for lag in range(3)}


@pytest.mark.parametrize("settings", [{}, {"thresholds": True}, {"conditions": "rich"}])
def test_a_cut_is_left_out_where_any_reading_would_do(settings):
    rng = np.random.default_rng(0)
    is_measured = rng.random(20_000) < 0.05
    frame = pd.DataFrame({"CRP": np.where(is_measured, rng.normal(100, 30, 20_000), np.nan)})
    frame["y"] = chance_target(rng, shifted(is_measured, 2), 0.6, 0.05)
    model = pulse.CRF("y", 3, **settings).fit(frame)
    assert list(model.get_feature_names_out()) == ["CRP has a value (2 steps earlier) → y = 1 more likely"]
    assert model.transform(frame).sum() == is_measured[:-2].sum()
    (alternatives,) = model.fit(frame.assign(copy=frame["CRP"].to_numpy() % 7)).rules()["alternatives"]
    assert len(alternatives) == 1
    assert "has a value" in alternatives[0]
