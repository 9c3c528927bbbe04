"""A row's forecast, `forecast(at=)` and a stream all follow the conditions' definitions, and see no later event."""

import pickle
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import pulse
from pulse import Absent, Age, AtLeast, Condition, Ever, First, Last, OneOf, Window
from pulse._data import chunk
from pulse._model.estimator import rule_set_of
from tests.pulse.slow_conditions import MEANINGS, MINUTE, ORIGIN, Log, random_log

LENGTHS = [70, 1, 45, 2, 30, 60]
meanings = pytest.mark.parametrize("meaning", MEANINGS.values(), ids=MEANINGS)


class Forecasting(Log):
    """Each step has also seen itself."""

    @property
    def steps(self):
        if "_seen" not in vars(self):
            steps = Log.steps.func(self)
            self._seen = [self._seeing_itself(step, steps) for step in steps]
        return self._seen

    def _seeing_itself(self, step, steps):
        meaning = self.meaning
        own = step.own
        if not meaning.has_clock and (meaning.has_duration or meaning.has_tables):
            tied = (other.own[0] for other in steps if (other.case, other.minute) == (step.case, step.minute))
            own = list(tied)
        return step._replace(earlier=step.earlier + own, now=self._now(step, own))

    def _now(self, step, own):
        if self.meaning.has_clock:
            return step.minute + 1
        return step.minute if self.meaning.has_duration else own[-1]["at"] + 1


def forecasting_log(meaning, seed=0, unseen=False):
    log = random_log(meaning, LENGTHS, seed, unseen)
    return Forecasting(log.frame, meaning, log.attributes)


def with_every_kind(log):
    """A model whose rules have a condition of each kind."""
    lag = log.meaning.lag
    nearest = lag(log.meaning.nearest)
    model = pulse.CRF("state=fail", lag(12), within=3, max_features=1, l1=9.0).fit(log.in_memory())
    bins = model.channels_["level"]
    high = pd.Interval(bins[len(bins) // 2].left, np.inf, closed="left")
    conjunctions = [
        [Condition("word", nearest, "a")],
        [Condition("word", lag(3), "b")],
        [Condition("word", Window(lag(4), lag(7)), OneOf(["a", "c"])), Condition("level", None, Last(high))],
        [Condition("word", Window(nearest, lag(9)), AtLeast(3, "a"))],
        [Condition("word", Window(lag(2), lag(9)), AtLeast(2, "c"))],
        [Condition("word", None, AtLeast(5, "b"))],
        [Condition("level", Window(nearest, lag(3)), Absent(high)), Condition("model", None, "q")],
        [Condition("rare", None, Absent("x"))],
        [Condition("state", None, Ever("fail"))],
        [Condition("word", None, First("a"))],
        [Condition("word", None, Last("c"))],
        [Condition("case", lag(8), Age())],
        [Condition("case", lag(5), Age(reached=False))],
        [Condition("case", lag(2), pulse.START)],
    ]
    rule_set = rule_set_of(model)
    (outcome,) = rule_set.target.terms.outcomes
    weights = np.random.default_rng(0).normal(size=len(conjunctions)).tolist()
    rules = [pulse.Rule(tuple(each), outcome, w, 1, 0, 0, 1) for each, w in zip(conjunctions, weights, strict=True)]
    model._fitted_rules = replace(rule_set, rules=tuple(rules))
    return model


def events_of(log):
    """In order of time."""
    frame = pd.concat(log.tables, ignore_index=True).sort_values("time", kind="stable")
    return frame.merge(log.attributes, how="left", on="case").to_dict("records")


@meanings
@pytest.mark.parametrize("on_disk", [False, True])
def test_a_row_has_seen_all_of_its_step(meaning, on_disk, monkeypatch, tmp_path):
    model = with_every_kind(forecasting_log(meaning))
    log = forecasting_log(meaning, seed=1, unseen=True)
    monkeypatch.setattr(chunk, "SHARD_STEPS", 8)
    expected = [np.all([log.holds(each) for each in rule.conditions], axis=0) for rule in model.features_]
    found = model.transform(log.on_disk(tmp_path) if on_disk else log.in_memory())
    np.testing.assert_array_equal(found.toarray(), np.transpose(expected))


@meanings
@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.no_cover
def test_a_forecast_is_that_of_the_last_row_seen(meaning, on_disk, monkeypatch, tmp_path):
    model = with_every_kind(forecasting_log(meaning))
    monkeypatch.setattr(chunk, "SHARD_STEPS", 8)
    log = forecasting_log(meaning, seed=2, unseen=True)
    history = log.on_disk(tmp_path) if on_disk else log.in_memory()
    rows = pd.DataFrame([(step.case, ORIGIN + step.minute * MINUTE) for step in log.steps], columns=["case", "time"])
    rows["chance"] = model.predict_proba(history)[:, 1]
    for at in ORIGIN + np.array([3, 11, 26, 40]) * MINUTE:
        latest = rows[rows["time"] <= at].sort_values("time", kind="stable").groupby("case").last()
        forecast = model.forecast(history, at).rename(index=int)
        assert forecast.index.tolist() == latest.index.tolist()
        if meaning.has_clock:  # an episode's rows stop at its last event, but its forecasts go on
            latest = latest[latest["time"] == at]
        np.testing.assert_allclose(forecast.loc[latest.index, True], latest["chance"])


@meanings
def test_a_stream_equals_the_batch_after_each_time_and_each_restart(meaning, tmp_path):
    model = with_every_kind(forecasting_log(meaning))
    log = forecasting_log(meaning, seed=3, unseen=True)
    history = log.in_memory()
    events = events_of(log)
    stream = model.stream()
    for number, (event, following) in enumerate(zip(events, [*events[1:], None], strict=True)):
        stream.update(event)
        if number % 50 == 0:
            stream.save(tmp_path / "stream")
            stream = pickle.loads(pickle.dumps(pulse.load(tmp_path / "stream")))
        if number % 3 == 0 and (following is None or following["time"] > event["time"]):
            batch = model.forecast(history, at=event["time"])
            streamed = pd.DataFrame([stream.forecast(case) for case in batch.index], batch.index)
            pd.testing.assert_frame_equal(streamed, batch)
    primed = model.stream(history)
    for case, expected in model.forecast(history).iterrows():
        assert primed.forecast(case) == stream.forecast(case) == pytest.approx(expected.to_dict())
    later = events[-1]["time"] + 4 * MINUTE
    assert stream.forecast(0, at=later)[True] == pytest.approx(model.forecast(history, at=later).loc[0, True])


MODELS = {}


@settings(max_examples=20, derandomize=True, deadline=None)
@given(
    meaning=st.sampled_from(list(MEANINGS.values())),
    seed=st.integers(0, 100),
    seconds=st.integers(7 * 60, 80 * 60) | st.integers(7, 80).map(lambda minutes: 60 * minutes),
    has_seconds=st.booleans(),
    on_disk=st.booleans(),
)
@pytest.mark.no_cover
def test_nothing_after_the_moment_changes_a_forecast(meaning, seed, seconds, has_seconds, on_disk):
    if meaning not in MODELS:
        MODELS[meaning] = with_every_kind(forecasting_log(meaning))
    rng = np.random.default_rng(seed)
    at = ORIGIN + pd.Timedelta(seconds, "s")
    log = random_log(meaning, LENGTHS, seed)
    log.frame["time"] += pd.to_timedelta(has_seconds * rng.integers(60, size=len(log.frame)), "s")
    known = log.frame[log.frame["time"] <= at]
    other = random_log(meaning, [50] * 8, seed + 1, unseen=True).frame
    other["time"] += at - ORIGIN + pd.Timedelta(1, "ms")
    attributes = random_log(meaning, [1] * 8).attributes

    def forecast(frame):
        changed = Log(frame, meaning, attributes)
        with tempfile.TemporaryDirectory() as folder:
            return MODELS[meaning].forecast(changed.on_disk(Path(folder)) if on_disk else changed.in_memory(), at)

    expected = forecast(log.frame)
    pd.testing.assert_frame_equal(forecast(known), expected, check_exact=True)
    pd.testing.assert_frame_equal(forecast(pd.concat([known, other])), expected, check_exact=True)


def test_explanations_add_up_to_the_logit():
    log = forecasting_log(MEANINGS["clock"])
    model = with_every_kind(log)
    shares = model.explain(log.in_memory())
    assert shares.columns.tolist() == model.rules()["rule"].tolist()
    logits = shares.sum(axis=1) + np.diff(model.intercepts_)
    np.testing.assert_allclose(expit(logits), model.predict_proba(log.in_memory())[:, 1])


def test_an_explanation_that_is_too_large_is_refused_with_a_remedy(monkeypatch):
    log = forecasting_log(MEANINGS["clock"])
    model = with_every_kind(log)
    monkeypatch.setattr("pulse._model.estimator.MAX_PREDICTIONS", 10)
    with pytest.raises(ValueError, match=f"rows by {len(model.features_)} rules pass the limit.*use transform"):
        model.explain(log.in_memory())


def test_a_streams_memory_does_not_grow_with_its_episode():
    model = with_every_kind(forecasting_log(MEANINGS["duration"]))
    stream = model.stream()
    sizes = []
    for number in range(6_000):
        stream.update({"case": 1, "time": ORIGIN + number // 200 * MINUTE, "word": "abc"[number % 3], "level": 9.0})
        sizes.append(sum(map(len, stream._memories["1"].windows)))
    assert max(sizes[3_000:]) <= max(sizes[:3_000]) < 50


def test_midnight_ends_the_day_before_unless_the_log_is_stamped_with_dates():
    rng = np.random.default_rng(0)
    alarm = rng.random(600) < 0.2
    days = pd.DataFrame({"time": pd.date_range("2024", periods=600), "alarm": alarm, "fault": np.roll(alarm, 1)})
    model = pulse.CRF("fault", 3, within=1, time="time", step="1D").fit(days)
    day = days["time"][np.flatnonzero(alarm[:-1] & ~alarm[1:])[5]]
    mornings = days.assign(time=days["time"] + pd.Timedelta("6h"))
    midnight = day + pd.Timedelta("1D")
    assert model.forecast(days, at=day).loc[0, True] > 0.9
    assert model.forecast(days, at=midnight).loc[0, True] < 0.1
    assert model.forecast(mornings, at=midnight).loc[0, True] > 0.9
    assert model.stream(mornings[mornings["time"] < midnight]).forecast(at=midnight)[True] > 0.9
