import numpy as np
import pandas as pd
import pytest

import pulse
from pulse._samples.demo import pump_log

EVENTS = pd.DataFrame(
    [
        ("m2", "2024-03-01 10:07", "warn"),
        ("m1", "2024-03-01 09:01", "warn"),
        ("m1", "2024-03-01 09:04", "boot"),
        ("m1", "2024-03-01 09:04", "warn"),
        ("m1", "2024-03-01 09:15", "fail"),
        ("m2", "2024-03-01 10:10", "fail"),
    ],
    columns=["machine", "time", "event"],
)


def test_events_share_steps_and_quiet_steps_exist():
    history = pulse.History(EVENTS, "machine", "time", step="5min")
    assert history.index["machine"].tolist() == ["m1"] * 4 + ["m2"] * 2
    assert history.index["time"].dt.strftime("%H:%M").tolist() == ["09:00", "09:05", "09:10", "09:15", "10:05", "10:10"]
    conjunctions = [[("event", 3, "warn"), ("event", 3, "boot")], [("event", 1, "warn")], [("event", 1, "fail")]]
    assert pulse.Basis(history, 3).evaluate(conjunctions).toarray().T.tolist() == [
        [0, 0, 0, 1, 0, 0],
        [0, 1, 0, 0, 0, 1],
        [0] * 6,
    ]
    model = pulse.CRF("event=fail", 3).fit(history)
    assert model.classes_.tolist() == [False, True]
    np.testing.assert_allclose(model.predict_proba(history), [[0.5, 0.5]] * 6, atol=1e-3)  # first steps are context


def test_lags_read_as_time(tmp_path):
    history = pulse.History(pump_log(), "pump", "time", step="5min")
    pulse.CRF("event=failure", 24).fit(history).save(tmp_path / "model")
    assert pulse.load(tmp_path / "model").rules()["rule"].tolist() == [
        "event = pressure spike (30 min earlier) → event = failure more likely",
        "event = filter warning (50 min earlier) and event = restart (15 min earlier) → event = failure more likely",
    ]


@pytest.mark.parametrize(
    ("times", "step", "expected"),
    [
        ([0.1, 0.3], 0.1, [0.1, 0.2, 0.3]),
        ([-5, 11], "10", [-10, 0, 10]),
        (np.array([2**60 + 1, 2**60 + 2], np.uint64), 1, [2**60 + 1, 2**60 + 2]),
    ],
)
def test_numeric_clocks(times, step, expected):
    history = pulse.History({"t": times, "e": ["a", "b"]}, time="t", step=step)
    assert history.index["t"].tolist() == pytest.approx(expected, rel=0, abs=1e-9)


def test_offsets_are_compared_in_utc():
    times = ["2024-10-27T02:30:00+02:00", "2024-10-27T02:10:00+01:00"]
    history = pulse.History({"t": times, "e": ["a", "b"]}, time="t", step="1h")
    assert history.index["t"].dt.hour.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step": "5min"}, "needs a time column"),
        ({"time": "time", "step": "soon"}, "duration such as"),
        ({"time": "time", "step": "-5min"}, "duration such as"),
        ({"time": "time", "step": 5}, "must be a duration"),
    ],
)
def test_bad_clocks_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        pulse.History(EVENTS, **options)


def test_a_target_must_be_one_value_per_step():
    history = pulse.History(EVENTS, "machine", "time", step="5min")
    with pytest.raises(ValueError, match="event=boot"):
        pulse.CRF("event", 3).fit(history)
    with pytest.raises(ValueError, match="'boot', 'fail', 'warn'"):
        pulse.CRF("event=crash", 3).fit(history)


def test_a_model_refuses_another_clock():
    model = pulse.CRF("event=fail", 3).fit(pulse.History(EVENTS, "machine", "time", step="5min"))
    with pytest.raises(ValueError, match="fitted with step"):
        model.predict_proba(pulse.History(EVENTS, "machine", "time"))


@pytest.mark.parametrize(
    ("start", "step", "dtype"), [(1.7e9, 0.1, float), (50_000, 0.001, float), (0, 0.1, np.float32)]
)
def test_rounded_float_times_keep_their_own_steps(start, step, dtype):
    times = (start + np.arange(1_000) * step).round(3).astype(dtype)
    history = pulse.History({"t": times, "e": np.ones(1_000)}, time="t", step=step)
    assert pulse.Basis(history, 0, given="e").evaluate([[("e", 0, 1.0)]]).toarray().tolist() == [[1]] * 1_000


def test_that_an_episode_starts_with_an_event_is_no_rule():
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(86_400, size=5_000), unit="s")
    events = {"machine": rng.integers(500, size=5_000), "time": times, "event": rng.choice(list("abcde"), 5_000)}
    assert pulse.CRF("event=a", 12).fit(pulse.History(events, "machine", "time", step="5min")).features_ == []


def test_a_clock_of_many_quiet_steps_is_counted_but_not_listed():
    times = pd.to_datetime(["2020-01-01", "2024-01-01"])
    history = pulse.History({"time": times, "event": ["a", "b"]}, time="time", step="1s")
    assert len(history) == 1_461 * 86_400 + 1
    with pytest.raises(ValueError, match="the limit is 100,000,000"):
        _ = history.index
    with pytest.raises(ValueError, match="the limit is 100,000,000,000,000"):
        pulse.History({"time": times, "event": ["a", "b"]}, time="time", step="1us")
