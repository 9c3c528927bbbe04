"""Rows that depend on each other make no false rules, and hide no true ones. `bench.pulse.nulls` has the rates."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pulse
from bench.pulse import null_events, shapes
from bench.pulse.null_logs import CAUSE, SIMULATED
from pulse._conditions.predicate import parse
from pulse._data import chunk
from pulse._dependence.cycles import periods
from tests.pulse.logs import shifted, write_parquet

pytestmark = pytest.mark.filterwarnings("ignore:On held-out rows")


def channels(model):
    return {condition.channel for rule in model.features_ for condition in rule.conditions}


def fit(columns, horizon=3, **layout):
    return pulse.CRF("y", horizon, exclude="y").fit(pulse.History(columns, **layout))


def occurs(rng, logits):
    return rng.random(len(logits)) < expit(logits)


@pytest.mark.parametrize("name", SIMULATED)
@pytest.mark.no_cover
def test_only_the_cause_is_named(name):
    rng = np.random.default_rng(2)
    null = SIMULATED[name](rng).with_cause(rng)
    model = (pulse.Regressor if null.is_numeric else pulse.CRF)("y", 3, exclude="y", max_order=2).fit(null.history)
    assert channels(model) - {"episode"} == {CAUSE}


def test_rich_conditions_on_attributes_make_no_rule():
    frame = pd.DataFrame(shapes.unlike_episodes(np.random.default_rng(0), length=200))
    attributes = frame.drop(columns="y").drop_duplicates()
    history = pulse.History(frame[["episode", "y"]], episode="episode", attributes=attributes)
    model = pulse.CRF("y", 3, conditions="rich", exclude="y").fit(history)
    assert model.rounds_[-1].n_features > 1
    assert not model.features_


def test_scalars_make_no_rule_on_unrelated_series():
    history = pulse.History(shapes.unrelated_series(np.random.default_rng(0), 5_000))
    model = pulse.Regressor("y", 2, scalars=["x0", "x1", "x2"], exclude="y", max_order=1).fit(history)
    assert model.rounds_[-1].n_features > 1
    assert not model.features_


def test_the_targets_own_past_follows_a_drift():
    model = pulse.CRF("y", 5).fit(pulse.History(shapes.drifting(np.random.default_rng(0))))
    assert channels(model) == {"y"}


def test_an_attribute_that_matters_is_found_among_unlike_episodes():
    rng = np.random.default_rng(0)
    episode = np.repeat(np.arange(200), 100)
    kind, colour = rng.integers(4, size=(2, 200))
    y = occurs(rng, (rng.normal(-2.5, 1, 200) + 1.5 * (kind == 0))[episode])
    columns = {"episode": episode, "kind": kind[episode], "colour": colour[episode], "y": y}
    assert channels(fit(columns, episode="episode")) - {"episode"} == {"kind"}


@pytest.mark.parametrize("shared", ["cycle", "trend", "episodes"])
def test_a_cause_is_found_though_it_shares_a_pattern_with_its_target(shared):
    rng = np.random.default_rng(0)
    steps = np.arange(24_000)
    episode = steps // 4_000
    pattern = {
        "cycle": 1.5 * np.sin(2 * np.pi * steps / 24),
        "trend": np.linspace(-2, 2, len(steps)),
        "episodes": rng.normal(0, 1.5, 6)[episode],
    }[shared]
    cause = occurs(rng, pattern - 2.5)
    companion = occurs(rng, pattern - 2.5)
    y = occurs(rng, pattern - 2 + 0.8 * shifted(cause, 2))
    columns = {"episode": episode * (shared == "episodes"), "cause": cause, "companion": companion, "y": y}
    assert channels(fit(columns, episode="episode")) == {"cause"}


def test_a_calendar_column_may_name_its_own_cycle():
    time = pd.date_range("2024-01-01", periods=10_000, freq="h")
    day = time.day_name().to_numpy()
    y = occurs(np.random.default_rng(0), -2 + 1.0 * (day == "Saturday"))
    model = pulse.CRF("y", 0, given="day").fit(pulse.History({"time": time, "day": day, "y": y}, time="time"))
    assert [rule.conditions for rule in model.features_] == [(("day", 0, "Saturday"),)]


@pytest.mark.parametrize(("day", "n_steps"), [(24, 5_000), (96, 30_000), (37.3, 30_000)])
def test_a_week_is_seven_of_the_days_that_are_found(day, n_steps):
    turns = 2 * np.pi * np.arange(n_steps) / day
    series = np.sin(turns) + 0.3 * np.sin(turns / 7) + np.random.default_rng(0).normal(size=n_steps)
    found_day, found_week = periods([series], n_steps)
    assert found_day == pytest.approx(day, abs=0.01)
    assert found_week == pytest.approx(7 * found_day)


@pytest.mark.parametrize("layout", [{}, {"step": "1h"}])
def test_shards_and_disk_do_not_change_the_evidence(layout, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    episode = np.repeat(np.arange(12), rng.integers(300, 700, 12))
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(episode)) % 5_000_000, "h")
    cause = rng.random(len(episode)) < 0.1
    y = occurs(rng, rng.normal(-2, 1, 12)[episode] + 2 * shifted(cause, 2))
    frame = pd.DataFrame({"episode": episode, "time": time, "cause": cause, "other": episode % 3, "y": y})
    model = pulse.CRF("y=True", 3, exclude="y", conditions="rich", max_order=1)
    (whole,) = model.fit(pulse.History(frame, "episode", "time", **layout)).features_

    monkeypatch.setattr(chunk, "SHARD_STEPS", 200)
    write_parquet(frame, tmp_path / "log.parquet")
    stored = pulse.History.read(tmp_path / "log.parquet", episode="episode", time="time", in_memory=False, **layout)
    (in_shards,) = model.fit(stored).features_
    assert in_shards.conditions == whole.conditions
    assert in_shards.episodes == whole.episodes == 12
    assert in_shards.interval == pytest.approx(whole.interval, abs=1e-3)
    assert in_shards.held_out == pytest.approx(whole.held_out)


def test_without_a_clock_rich_conditions_have_the_evidence_of_exact_ones():
    rng = np.random.default_rng(0)
    cause = rng.random(6_000) < 0.015
    frame = pd.DataFrame(
        {"case": np.arange(6_000) // 200, "cause": cause, "y": occurs(rng, 3.5 * shifted(cause, 2) - 4)}
    )
    models = [pulse.CRF("y", 3, conditions=each, episode="case").fit(frame) for each in ("exact", "rich")]
    (exact,), (rich,) = (model.features_ for model in models)
    assert rich.interval == pytest.approx(exact.interval, abs=1e-3)


@pytest.mark.parametrize("cycle", ["day", "day_of_year"])
def test_months_and_years_make_no_rule(cycle):
    rng = np.random.default_rng(0)
    time = pd.date_range("2020-01-01", periods=2_000)
    phase = getattr(time, cycle).to_numpy()
    level = 1.5 * np.sin(2 * np.pi * phase / phase.max()) - 1
    model = fit({"time": time, "x": occurs(rng, level), "y": occurs(rng, level)}, time="time", step="1D")
    assert model.rounds_[-1].n_features
    assert not model.features_


def test_false_rules_leave_room_for_a_true_one():
    rng = np.random.default_rng(0)
    null = SIMULATED["few_long_episodes"](rng).with_cause(rng)
    with pytest.warns(UserWarning, match="max_features=2"):
        model = pulse.CRF("y", 3, exclude=["y", "episode"], max_features=2).fit(null.history)
    assert channels(model) == {CAUSE}


@pytest.mark.parametrize("step", ["1h", "1min"])
def test_a_daily_reading_does_not_stand_in_for_the_hour(step):
    rng = np.random.default_rng(0)
    time = pd.date_range("2024-01-01", periods=24 * 1_000, freq="h")
    pressure = np.where(time.hour == 23, rng.normal(100, 10, len(time)), np.nan)
    frame = pd.DataFrame({"time": time, "pressure": pressure, "y": (time.hour == 2) & (rng.random(len(time)) < 0.1)})
    model = pulse.CRF("y=True", "6h", exclude="y", time="time", step=step).fit(frame)
    assert model.rounds_[-1].n_features
    assert not model.features_


def test_a_cases_age_in_time_is_a_rule_without_a_clock():
    rng = np.random.default_rng(0)
    minutes = rng.exponential(30, (500, 12)).cumsum(axis=1)
    latest_age = np.c_[np.zeros(500), minutes[:, :-1] - minutes[:, :1]].ravel()
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes.round().ravel(), "min")
    frame = pd.DataFrame({"case": np.arange(6_000) // 12, "time": time, "y": occurs(rng, (latest_age > 120) - 2.0)})
    assert channels(pulse.CRF("y", "10h", exclude="y", episode="case", time="time").fit(frame)) == {"case"}


def test_a_scheduled_job_is_told_from_its_slot_by_the_times_that_it_is_skipped():
    rng = np.random.default_rng(0)
    job = (np.arange(30_000) % 50 == 0) & (rng.random(30_000) < 0.9)
    assert channels(fit({"job": job, "y": occurs(rng, 3 * shifted(job, 2) - 4.0)})) == {"job"}


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_short_log_that_repeats_itself_has_a_rule(noise):
    word = np.tile(["on", "off", "idle"], 100)
    y = np.roll(word == "on", 2) ^ (np.random.default_rng(0).random(300) < noise)
    assert channels(fit({"word": word, "y": y})) == {"word"}


def test_noise_seldom_has_a_cycle():
    noise = np.random.default_rng(0).normal(size=(100, 30_000))
    assert sum(bool(periods([series], 30_000)) for series in noise) <= 3


@pytest.mark.parametrize(("wave", "cycle"), [(7 / 3, 7), (24, 24), (50.014, 50.014)])
def test_a_cycle_is_a_whole_number_of_steps_only_where_that_fits(wave, cycle):
    series = np.sin(2 * np.pi * np.arange(30_000) / wave) + np.random.default_rng(0).normal(size=30_000)
    assert periods([series], 30_000)[-1] == pytest.approx(cycle, abs=0.003)


def events_named(model):
    events = [parse(condition).event for rule in model.features_ for condition in rule.conditions]
    values = [event.value for event in events if event.channel == "event"]
    return {name for value in values for name in getattr(value, "values", [value])}


@pytest.mark.no_cover
def test_a_cause_in_a_few_bursts_is_told_by_its_timing_and_no_other_kind_rides_on_a_set():
    rng = np.random.default_rng(39)
    null = null_events.all_at_once(rng).with_cause(rng)
    model = pulse.CRF(null_events.TARGET, null.horizon).fit(null.history)
    assert events_named(model) == {CAUSE, "y"}


def test_bursts_of_high_readings_are_told_by_their_timing():
    rng = np.random.default_rng(28)
    null = null_events.all_at_once(rng).with_cause(rng)
    is_cause = null.frame["event"] == CAUSE
    high = null.frame[is_cause].assign(event=None, load=rng.uniform(50, 60, is_cause.sum()))
    shifts = pd.to_timedelta(rng.integers(-900, 900, len(high)), "s")
    low = high.assign(time=high["time"] + shifts, load=rng.uniform(0, 40, len(high)))
    frame = pd.concat([null.frame[~is_cause], high, low]).sort_values(["device", "time"])
    model = pulse.CRF(null_events.TARGET, null.horizon, max_order=1).fit(pulse.History(frame, **null.layout))
    assert any(words.startswith("load ≥") for words in model.get_feature_names_out())


def test_events_that_reach_all_devices_at_once_are_one_witness_each():
    rng = np.random.default_rng(0)
    seconds = np.sort(rng.integers(100 * 86_400, size=(2, 200)))
    seconds[1, :2] = seconds[0, :2] + 90  # two coincidences
    on_devices = np.tile(seconds.ravel(), 60) + rng.integers(20, size=24_000)
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(on_devices, "s")
    frame = pd.DataFrame({"device": np.arange(24_000) // 400, "time": time})
    is_update = np.arange(24_000) % 400 < 200
    frame = frame.assign(update=np.where(is_update, "sent", None), y=np.where(is_update, None, "failure"))
    history = pulse.History(frame.sort_values(["device", "time"]), "device", "time", step="1s")
    model = pulse.CRF("y=failure", "5min", max_order=1, exclude=["device", "y"]).fit(history)
    assert model.rounds_[0].n_features
    assert not model.features_


def test_of_two_kinds_of_event_the_other_is_not_the_targets_own_past():
    null = null_events.daily_and_weekly_events(np.random.default_rng(0))
    history = pulse.History(null.frame.query("event in ['x0', 'y']"), **null.layout)
    assert events_named(pulse.CRF(null_events.TARGET, null.horizon, max_order=1).fit(history)) == {"y"}


def test_a_daily_report_does_not_stand_in_for_the_hour_beside_a_strong_cause():
    rng = np.random.default_rng(1)
    time = pd.date_range("2024-01-01", periods=24 * 60 * 300, freq="min")
    report = np.where((time.hour == 23) & (time.minute == 0), rng.choice(["a", "b"], len(time)), None)
    cause = rng.random(len(time)) < 0.002
    is_due = (time.hour == 0) & (time.minute == 0)
    y = rng.random(len(time)) < np.where(is_due | shifted(cause, 2), 0.5, 1e-5)
    frame = pd.DataFrame({"time": time, "report": report, "cause": np.where(cause, "on", None), "y": y})
    model = pulse.CRF("y=True", 60, exclude="y", max_order=1, time="time", step="1min").fit(frame)
    assert channels(model) == {"cause"}
