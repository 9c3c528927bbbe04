"""Windows, thresholds and scalars."""

from functools import partial
from types import SimpleNamespace

import gymnasium as gym
import numba
import numpy as np
import pandas as pd
import pytest
from scipy import special

import pulse
from pulse import Condition, Scalar, Window
from tests.pulse.logs import numbers_of, shifted


def reloaded(model, history, tmp_path, **options):
    model.save(tmp_path / "model")
    loaded = pulse.load(tmp_path / "model", **options)
    assert loaded.features_ == model.features_
    np.testing.assert_array_equal(loaded.predict_proba(history), model.predict_proba(history))
    return loaded


def jittered_log(steps, seed=0, chance=1.0):
    """With this chance, a "fault" sets off one alarm after 5 to 12 steps."""
    rng = np.random.default_rng(seed)
    event = rng.choice(["fault", "a", "b", "c"], steps, p=[0.01, 0.33, 0.33, 0.33])
    alarm = rng.random(steps + 13) < 0.01
    faults = np.flatnonzero((event == "fault") & (rng.random(steps) < chance))
    alarm[faults + rng.integers(5, 13, len(faults))] = True
    return pd.DataFrame({"event": event, "other": rng.integers(5, size=steps), "y": alarm[:steps]})


class OnlyEvents:
    def expand(self, kept, basis):
        return [(parent, basis.where(channels=["event", "other"])) for parent in [(), *kept]]


@pytest.mark.parametrize("seed", range(3))
def test_a_delay_that_varies_is_one_window_not_eight_rules(seed, tmp_path):
    frame = jittered_log(40_000, seed, chance=0.8)
    history = pulse.History(frame)
    assert len(pulse.CRF("y", 20, expansion=OnlyEvents()).fit(history).features_) == 8
    model = pulse.CRF("y", 20, windows=True, expansion=OnlyEvents()).fit(history)
    assert model.rules()["rule"].tolist() == ["event = fault (5 to 12 steps earlier) → y = True more likely"]
    holds = np.any([shifted(frame["event"].to_numpy() == "fault", lag) for lag in range(5, 13)], axis=0)
    np.testing.assert_array_equal(reloaded(model, history, tmp_path).transform(history).toarray()[:, 0], holds)


def test_that_an_alarm_comes_only_once_is_an_exception_to_the_window():
    cause, *others = pulse.CRF("y", 20, windows=True).fit(pulse.History(jittered_log(10_000, seed=3))).features_
    assert cause.conditions == (Condition("event", Window(5, 12), "fault"),)
    assert [rule.weight < 0 for rule in others if "y" in [c.channel for c in rule.conditions]] == [True]


@pytest.mark.parametrize("l1", ["significant", 2e-3])
def test_a_window_joins_other_conditions_and_stays_in_its_episode(l1):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"a": rng.random(30_000) < 0.08, "b": rng.integers(3, size=30_000), "case": np.arange(30_000) // 20}
    )
    cases = frame.groupby("case")
    holds = np.any([cases["a"].shift(lag, fill_value=False) for lag in range(2, 7)], axis=0) & (
        cases["b"].shift(1) == 0
    )
    history = pulse.History(frame.assign(y=rng.random(30_000) < np.where(holds, 0.8, 0.05)), "case")
    model = pulse.CRF("y", 9, windows=True, l1=l1).fit(history)
    assert set(model.features_[0].conditions) == {("a", (2, 6), True), ("b", 1, 0)}
    np.testing.assert_array_equal(model.transform(history).toarray()[:, 0], holds)


@pytest.mark.parametrize(("cut", "above"), [(63.7, True), (82.5, True), (41.2, False)])
def test_a_threshold_is_one_rule_with_its_cut(cut, above, tmp_path):
    rng = np.random.default_rng(0)
    load = rng.normal(55, 10, 40_000)
    holds = shifted(load >= cut if above else load < cut, 3)
    history = pulse.History(
        {"load": load, "noise": rng.random(40_000), "y": rng.random(40_000) < np.where(holds, 0.7, 0.1)}
    )
    (rule,) = reloaded(pulse.CRF("y", 5, thresholds=True).fit(history), history, tmp_path).features_
    ((channel, lag, interval),) = rule.conditions
    assert (channel, lag) == ("load", 3)
    assert (interval.left, interval.right) == pytest.approx((cut, np.inf) if above else (-np.inf, cut), abs=0.15)


def test_cross_validation_refines_the_cut_too():
    load = np.random.default_rng(0).uniform(0, 100, 600)
    history = pulse.History({"load": load, "y": shifted(load >= 43, 1)})
    model = pulse.CRF("y", 1, thresholds=True, l1="cv", max_order=1).fit(history)
    cut = model.features_[0].conditions[0].value
    assert min(abs(cut.left - 43), abs(cut.right - 43)) < 0.3  # the first grid has 41.7 and 44.3


@pytest.mark.parametrize(("lookahead", "most_bins"), [(1, 290), (2, 50)])
@pytest.mark.no_cover
def test_many_cuts_do_not_multiply_the_bins(lookahead, most_bins, monkeypatch):
    monkeypatch.setattr("pulse._model.run.MAX_LOOKAHEAD_BASIS", 200)
    load = np.random.default_rng(0).uniform(0, 100, 2_000)
    history = pulse.History({"load": load, "y": np.roll(load, 1)})
    model = pulse.Regressor("y", 1, thresholds=True, l1=0.5, max_order=1, lookahead=lookahead).fit(history)
    assert len(model.features_) > 10
    assert len(model.channels_["load"]) <= most_bins


def test_integers_get_thresholds_only_as_amounts(tmp_path):
    rate = np.random.default_rng(0).integers(60, 100, 2_000)
    columns = {"rate": rate, "y": shifted(rate >= 90, 1)}
    model = pulse.CRF("y", 1, thresholds=np.True_)
    with pytest.warns(UserWarning, match="'rate' gets no thresholds"):
        model.fit(pulse.History(columns))
    history = pulse.History(columns, kinds={"rate": "numeric"})
    (rule,) = reloaded(model.fit(history), history, tmp_path).features_
    assert rule.conditions[0].value.left == 90


def test_a_threshold_within_a_window():
    rng = np.random.default_rng(0)
    load = rng.normal(0, 1, 40_000)
    holds = np.any([shifted(load >= 2, lag) for lag in range(3, 8)], axis=0)
    history = pulse.History({"load": load, "y": rng.random(40_000) < np.where(holds, 0.6, 0.05)})
    (rule,) = pulse.CRF("y", 10, thresholds=True, windows=True).fit(history).features_
    assert (rule.conditions[0].lag, rule.conditions[0].value.left) == ((3, 7), pytest.approx(2, abs=0.02))


def test_scalars_multiply(tmp_path):
    rng = np.random.default_rng(0)
    u = rng.normal(0, 10, 20_000)
    v = rng.normal(500, 2, 20_000)
    mode = rng.choice(["x", "y", "z"], 20_000)
    u[::50] = np.nan
    product = np.nan_to_num(np.roll(u, 2)) * np.roll(mode == "x", 1)
    logit = 0.2 * product + 0.5 * (np.roll(v, 3) - 500)
    history = pulse.History({"u": u, "v": v, "mode": mode, "y": rng.random(20_000) < special.expit(logit)})
    model = reloaded(pulse.CRF("y", 4, scalars=["u", "v"]).fit(history), history, tmp_path)
    assert {frozenset(rule.conditions): rule.weight for rule in model.features_} == {
        frozenset({("mode", 1, "x"), ("u", 2, Scalar())}): pytest.approx(0.2, abs=0.02),
        frozenset({("v", 3, Scalar(500))}): pytest.approx(0.5, abs=0.03),
    }
    assert "per unit of v − 500 (3 steps earlier) → y = True more likely" in model.rules()["rule"].tolist()
    expected = model.intercepts_ @ [-1, 1] + model.transform(history) @ [rule.weight for rule in model.features_]
    np.testing.assert_allclose(model.predict_proba(history)[:, 1], special.expit(expected))
    column = [len(rule.conditions) for rule in model.features_].index(2)
    np.testing.assert_allclose(model.transform(history).toarray()[2:, column], product[2:])


@numba.njit
def swing(window):
    return window[:, 0].max() - window[:, 0].min()


def test_a_users_function_of_the_window(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"p": rng.normal(size=10_000), "case": np.arange(10_000) // 100})
    past = pd.concat([frame.groupby("case")["p"].shift(lag) for lag in range(1, 7)], axis=1)
    ranges = past.max(axis=1, skipna=False) - past.min(axis=1, skipna=False)
    history = pulse.History(frame.assign(y=rng.random(10_000) < special.expit(2 * (ranges - 2.5).fillna(0))), "case")
    model = pulse.CRF("y", 6, scalars=pulse.WindowFunction(swing, "p")).fit(history)
    ((name, lag, scalar),) = model.features_[0].conditions
    assert (name, lag, model.features_[0].weight) == ("swing", 0, pytest.approx(2, abs=0.15))
    np.testing.assert_allclose(model.transform(history).toarray()[:, 0], (ranges - scalar.offset).fillna(0))
    reloaded(model, history, tmp_path, functions={"swing": swing})
    with pytest.raises(ValueError, match=r"functions=\{'swing': function\}"):
        pulse.load(tmp_path / "model")
    with pytest.raises(ValueError, match=r"functions=\{'swing': function\}"):
        pulse.load(tmp_path / "model", functions=swing)
    with pytest.raises(TypeError, match="def or lambda"):
        pulse.load(tmp_path / "model", functions={"swing": None})


@pytest.mark.parametrize("function", [np.ptp, max, partial(swing), "swing"])
def test_what_numba_cannot_take_is_refused_at_once(function):
    with pytest.raises(TypeError, match="def or lambda"):
        pulse.WindowFunction(function, "p")


def test_a_function_that_fails_is_named():
    third = pulse.WindowFunction(lambda window: window[2, 0], "y", name="third")
    with pytest.raises(ValueError, match=r"'third' raised IndexError.* shape \(2, 1\)"):
        pulse.CRF("y", 2, scalars=third).fit(pulse.History({"y": [0, 1, 0]}))


def test_the_objective_gives_a_scalars_weight_in_its_own_units():
    rng = np.random.default_rng(0)
    u = rng.normal(0, 100, 2_000)
    history = pulse.History({"u": u, "y": rng.random(2_000) < special.expit(0.02 * np.roll(u, 1))})
    weights, _ = pulse.discover(history, pulse.AllLags(), pulse.CRFObjective("y", 1, scalars="u"))
    assert list(weights.values()) == [pytest.approx(0.02, abs=0.003)]


@pytest.mark.parametrize(
    ("scalars", "message"),
    [
        ("word", "should be numeric"),
        ("far", "infinite at step 2"),
        ("huge", "too large .* at step 3"),
        ("nothing", "no column"),
        (["y", "y"], "one name"),
    ],
)
def test_what_is_no_scalar_is_named(scalars, message):
    history = pulse.History({"word": ["a", "b", "a"], "far": [0, np.inf, 1], "huge": [0, 1, 1e200], "y": [0, 1, 0]})
    with pytest.raises(ValueError, match=message):
        pulse.CRF("y", 1, scalars=scalars).fit(history)


def test_the_wrapper_remembers_when_a_windows_event_occurred():
    env = gym.make("pulse/DelayedMaze2x2-v0")
    history = pulse.collect(env, 5_000)
    seen = numbers_of(history)["observation"]
    columns = {"observation": seen, "y": np.any([shifted(seen == 3, lag) for lag in (2, 3, 4)], axis=0)}
    model = pulse.CRF("y", 5, windows=True, expansion=OnlyObservations()).fit(pulse.History(columns))
    assert sorted(pulse.TEFObservation(env, model).parts) == [(("observation", lag, 3),) for lag in range(4)]


class OnlyObservations:
    def expand(self, kept, basis):
        yield (), basis.where(channels="observation")


def test_scalars_from_a_generator_are_not_silently_lost():
    with pytest.raises(TypeError, match="scalars must be a name or a list"):
        pulse.CRF("y", 1, scalars=(name for name in "uv"))


@pytest.mark.parametrize(("lags", "expected"), [(2, {2}), ((1, 3), {1, 3}), (Window(1, 3), {1, 2, 3})])
def test_a_part_of_the_basis_by_lag(lags, expected):
    basis = pulse.Basis(pulse.History({"y": [0, 1] * 5}), 4)
    assert {condition.lag for condition in basis.where(lags=lags)} == expected


ONE = Condition("y", 1, 0)


@pytest.mark.parametrize("extensions", [None, [ONE], [(ONE,)], [(None, [ONE])], [(ONE, [ONE])], [((), ONE)]])
def test_an_expansion_of_the_wrong_shape_is_told_the_right_one(extensions):
    expansion = SimpleNamespace(expand=lambda kept, basis: extensions)
    with pytest.raises(TypeError, match=r"pairs of \(parent, conditions\)|list of Condition"):
        pulse.CRF("y", 1, expansion=expansion).fit(pulse.History({"y": [0, 1, 0]}))
