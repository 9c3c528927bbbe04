"""A stream's inputs, and forecasts of the next step."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pulse
from tests.pulse.logs import alarm_log, mixed_log
from tests.pulse.plant_log import START, plant_log

SAVED = Path(__file__).parent / "saved"
FIRST = {"case": 1, "time": "2026-03-01 10:00", "word": "on", "level": 2.0}


@pytest.fixture(scope="module")
def model():
    return pulse.CRF("y", 3, episode="case", time="time", exclude="amount", thresholds=True).fit(mixed_log())


def after(stream, *events):
    for event in events:
        stream.update(event)
    return stream


def test_a_model_without_within_forecasts_the_next_step(model):
    log = mixed_log()[:200]
    stream = model.stream()
    for row, expected in zip(log.to_dict("records"), model.predict_proba(log), strict=True):
        assert list(stream.forecast(row["case"]).values()) == pytest.approx(expected)
        stream.update(row)
    np.testing.assert_allclose(model.forecast(log[:150]).loc[1], model.predict_proba(log)[150])


def mean_of_window(window):
    return np.nanmean(window[:, 0])


def test_scalars_and_window_functions_multiply_a_forecast():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"load": rng.normal(50, 5, 2_000), "heat": rng.normal(size=2_000)})
    log["wear"] = 2 * log["load"].shift(2) + 9 * log["heat"].shift(1).rolling(4).mean() + rng.normal(size=2_000)
    scalars = ["load", pulse.WindowFunction(mean_of_window, "heat")]
    model = pulse.Regressor("wear", 4, scalars=scalars).fit(log)
    assert {each.channel for rule in model.features_ for each in rule.conditions} >= {"load", "mean_of_window"}
    for n_rows in (1, 3, 50):
        expected = pytest.approx(model.predict(log)[n_rows])
        assert model.forecast(log[:n_rows]).loc[0, "wear"] == expected
        assert model.stream(log[:n_rows]).forecast() == expected


def test_a_rule_on_a_given_channel_cannot_forecast():
    log = alarm_log().assign(y=lambda frame: frame["b"] == "on")
    with pytest.raises(ValueError, match="need 'b' in the step that they predict"):
        pulse.CRF("y", 1, given="b").fit(log).stream()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"time": "2026-03-01 09:59"}, "is late: its episode has reached 2026-03-01 10:00"),
        ({"time": "02/03/2026"}, "must be a time"),
        ({"time": None}, "must be a time"),
        ({"time": 7}, "the stream's times are like"),
        ({"case": None}, "Name the episode"),
        ({"level": "high"}, "should be numeric, but holds 'high'"),
        ({"word": ["on"]}, "no single value"),
    ],
)
def test_a_faulty_event_is_refused_and_changes_nothing(model, fault, message):
    stream = after(model.stream(), FIRST)
    with pytest.raises(ValueError, match=message):
        stream.update(FIRST | fault)
    assert after(stream, FIRST, FIRST).forecast(1)[1] > 0.7
    assert after(stream, FIRST | {"level": 0}).forecast(1)[1] < 0.2
    assert len(stream) == 1


def test_text_unknown_and_empty_values(model):
    as_text = {"case": 1.0, "time": "2026-03-01T11:00+01:00", "word": "", "level": "2.0", "remark": object()}
    assert after(model.stream(), FIRST, FIRST | {"word": pd.NA}, as_text).forecast(1)[1] > 0.7
    assert after(model.stream(), FIRST | {"word": "new"}, FIRST, FIRST).forecast(1)[1] < 0.2


def test_a_closed_episode_is_forgotten(model):
    stream = after(model.stream(), FIRST, FIRST, FIRST)
    stream.close(1)
    assert (len(stream), stream.forecast(1)) == (0, model.stream().forecast("other"))


def test_attributes_may_come_before_any_event():
    rng = np.random.default_rng(0)
    sites = {"case": range(60), "site": ["north", "south"] * 30}
    case = np.arange(3_000) // 50
    log = {"case": case, "time": np.arange(3_000), "fault": rng.random(3_000) < 0.05 + 0.5 * (case % 2)}
    model = pulse.CRF("fault", 2, within=1).fit(pulse.History(log, "case", "time", attributes=sites))
    stream = after(model.stream(), {"case": 9, "site": "south"}, {"case": 9, "time": 5, "fault": False})
    assert stream.forecast(9)[True] == pytest.approx(0.55, abs=0.05)


def test_episodes_may_come_one_after_another():
    log = plant_log()
    model = pulse.CRF("event=fault", 3, within=2, episode="unit", time="time", step="1D").fit(log)
    stopped = pd.DataFrame({"unit": ["early", "earlier"], "time": START, "event": "leak"})
    stream = after(model.stream(), *pd.concat([log, stopped]).to_dict("records"))
    assert stream.forecast("earlier")[True] > 0.5  # as of the event that has just come in
    assert stream.forecast("early")[True] == pytest.approx(model.forecast(pd.concat([log, stopped]))[True]["early"])
    after(stream, {"unit": "typo", "time": "2099-01-01"}, {"unit": "new", "time": log["time"].max(), "event": "leak"})
    after(stream, {"unit": "other", "time": log["time"].max()}).close("typo")
    assert stream.forecast("new")[True] > 0.5


def test_a_stream_takes_in_rows_that_only_age_their_episode():
    log = {"case": np.arange(3_000) // 20, "fault": np.arange(3_000) % 20 > 10}
    history = pulse.History(log, "case", attributes={"case": range(150), "site": ["north", "south"] * 75})
    model = pulse.CRF("fault", 2, within=1, exclude="fault").fit(history)
    assert model.stream(history).forecast(3)[True] == pytest.approx(model.forecast(history)[True][3])


def test_a_saved_forecast_and_its_stream_open():
    model = pulse.load(SAVED / "forecast-4.safetensors")
    assert (model.within, model.lead) == ("3h", "1h")
    assert model.rules()["rule"].tolist() == [
        "cause = True (in the last 3 h) → fault = True within 3 h, after a lead of 1 h more likely"
    ]
    stream = pulse.load(SAVED / "stream-4.safetensors")
    assert stream.forecast("a")[True] > 0.9
    assert stream.forecast("a", at="2026-01-01 04:00")[True] < 0.1
