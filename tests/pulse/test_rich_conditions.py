"""Rich conditions and durations as users meet them: found, put in words, saved, plotted and refused."""

import datetime
import json
from itertools import pairwise
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import pulse
from bench.pulse.shapes import quiet_fleet
from bench.pulse.timed_logs import PLANTED, is_recovered, planted_history, planted_tables
from pulse import Absent, Age, AtLeast, Condition, Ever, First, Last, OneOf, Window
from pulse._conditions.grid import LagGrid
from pulse._conditions.predicate import condition_from_json, parse
from pulse._data.timescale import Timescale
from pulse._plots import lag_plot

SAVED = Path(__file__).parent / "saved"
T = pd.Timedelta
HIGH = pd.Interval(178.0, np.inf, closed="left")


def fleet(seed=0, events=5_000, devices=100, step="1s"):
    return pulse.History(quiet_fleet(np.random.default_rng(seed), events, devices), "device", "time", step=step)


def channels(model):
    return {condition.channel for rule in model.features_ for condition in rule.conditions}


@pytest.mark.parametrize("name", PLANTED)
@pytest.mark.no_cover
def test_a_planted_condition_comes_back_as_one_rule(name):
    planted = PLANTED[name]
    model = pulse.CRF("failure=down", planted.horizon).fit(planted_history(0, planted, devices=60))
    assert is_recovered(planted, model.features_), model.rules()["rule"].tolist()


@pytest.mark.parametrize("step", ["1s", None])
@pytest.mark.parametrize("seed", range(2))
def test_noise_gives_no_rule(seed, step):
    assert pulse.CRF("event=A", "30D").fit(fleet(seed, step=step)).features_ == []


def test_episodes_that_stop_at_their_last_event_make_no_rule_on_their_age(monkeypatch):
    history = fleet(events=20_000, devices=1_000)
    assert pulse.CRF("event=A", "1h").fit(history).features_ == []
    monkeypatch.setattr("pulse._crf.problem.are_censored", lambda log, events: [False])
    assert pulse.CRF("event=A", "1h").fit(history).rounds_[-1].n_features


def test_an_event_that_ends_its_episode_is_still_predicted():
    rng = np.random.default_rng(0)
    warned = rng.integers(1_000, 9_000, 300)
    times = np.c_[np.zeros(300), warned, warned + rng.integers(60, 121, 300)].ravel()
    log = {"unit": np.repeat(np.arange(300), 3), "time": times, "event": ["start", "warning", "death"] * 300}
    history = pulse.History(log, "unit", "time", step="1s", time_unit="s")
    assert pulse.CRF("event=death", "1h").fit(history).features_[0].conditions == (
        Condition("event", Window(T("1min"), T("2min")), "warning"),
    )


def test_a_finer_clock_gives_the_same_rule():
    planted = PLANTED["hours"]
    tables, _ = planted_tables(np.random.default_rng(1), planted, devices=40)
    for step in ("1min", "10ms"):
        model = pulse.CRF("failure=down", "7D").fit(pulse.History(tables, "device", "time", step=step))
        assert is_recovered(planted, model.features_)


def test_without_a_step_a_duration_is_measured_back_from_the_event_before():
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.integers(1, 200, 6_000))
    kinds = rng.choice(["retry", "ok", "idle"], 6_000)
    retries = times[kinds == "retry"]
    recent = np.searchsorted(retries, times, side="right") - np.searchsorted(retries, times - 600)
    fails = rng.random(6_000) < np.where(np.r_[0, recent[:-1]] >= 4, 0.7, 0.05)
    history = pulse.History({"time": times, "kind": kinds, "fails": fails}, time="time", time_unit="s")
    assert pulse.CRF("fails", "1h").fit(history).rules()["rule"].tolist() == [
        "kind = retry (at least 4 times in the last 10 min) → fails = True more likely"
    ]


def test_a_regressor_takes_a_duration():
    rng = np.random.default_rng(0)
    shocks = np.sort(rng.integers(10**7, size=500))
    read = np.sort(rng.integers(10**7, size=5_000))
    is_after_shock = np.searchsorted(shocks, read - 3_600, side="right") > np.searchsorted(shocks, read - 7_200)
    tables = [
        {"time": shocks, "event": ["shock"] * 500},
        {"time": read, "level": 3 * is_after_shock + rng.normal(size=5_000)},
    ]
    (rule,) = pulse.Regressor("level", "1D").fit(pulse.History(tables, time="time", time_unit="s", step="1s")).features_
    assert rule.conditions == (Condition("event", Window(T("1h"), T("2h")), "shock"),)
    assert rule.weight == pytest.approx(3, abs=0.2)


def test_an_exact_duration_on_a_clock_is_its_number_of_steps():
    rng = np.random.default_rng(0)
    cause = rng.random(3_000) < 0.2
    log = {"time": pd.date_range("2024", periods=3_000, freq="5min"), "cause": cause, "y": np.roll(cause, 4)}
    history = pulse.History(log, time="time", step="5min")
    by_duration = pulse.CRF("y", datetime.timedelta(hours=1), conditions="exact").fit(history)
    assert by_duration.features_ == pulse.CRF("y", 12).fit(history).features_ != []
    assert lag_plot(by_duration).axes[1].get_xlabel() == "minutes earlier"


def test_attributes_serve_exact_conditions_too():
    planted = PLANTED["attribute"]
    model = pulse.CRF("failure=down", 3).fit(planted_history(0, planted, devices=60))
    assert is_recovered(planted, model.features_)


def test_excluded_channels_are_in_no_rule():
    rng = np.random.default_rng(0)
    y = np.repeat(rng.random(500) < 0.5, 6)
    log = {"y": y, "copy": y, "ids": [f"id{row}" for row in range(3_000)], "hint": y ^ (rng.random(3_000) < 0.2)}
    assert channels(pulse.CRF("y", 1, exclude=["Copy", "ids"]).fit(log)) == {"y"}
    assert channels(pulse.CRF("y=True", 1, exclude=["y=True", "copy", "ids"]).fit(log)) == {"hint"}


WORDS = {
    Condition("error", Window(T("20h"), T("28h")), "e2"): "error = e2 (20 h to 28 h earlier)",
    Condition("error", Window(T(0), T("90s")), "e2"): "error = e2 (in the last 90 s)",
    Condition("error", T(0), "e2"): "error = e2 (with the latest event)",
    Condition(
        "event", Window(T(0), T("10min")), AtLeast(3, "retry")
    ): "event = retry (at least 3 times in the last 10 min)",
    Condition("event", Window(1, 5), AtLeast(2, "retry")): "event = retry (at least 2 times in the last 5 steps)",
    Condition("event", None, AtLeast(2, "retry")): "event = retry (at least 2 times in this episode)",
    Condition("repair", Window(T(0), T("45D")), Absent("comp2")): "no repair = comp2 (in the last 45 d)",
    Condition("repair", None, Absent("comp2")): "no repair = comp2 (so far in this episode)",
    Condition("event", None, Absent(OneOf(["a", "b"]))): "event is none of a, b (so far in this episode)",
    Condition("event", None, Ever(OneOf(["a", "b"]))): "event is a or b (earlier in this episode)",
    Condition("card", None, First("heart")): "card = heart (its first value in this episode)",
    Condition("volt", None, Last(HIGH)): "volt ≥ 178 (its last known value)",
    Condition("model", None, "model3"): "model = model3",
    Condition("size", None, HIGH): "size ≥ 178",
    Condition("case", T("10D"), Age()): "the episode is at least 10 d old",
    Condition("case", 8, Age(reached=False)): "the episode is under 8 steps old",
    Condition("note", None, Last("\x1b[31m")): r"note = \x1b[31m (its last known value)",
}


@pytest.mark.parametrize(("condition", "words"), WORDS.items())
def test_each_kind_has_its_words_and_its_json(condition, words):
    assert parse(condition).in_words(None) == words
    assert condition_from_json(json.loads(json.dumps(parse(condition).to_json()))) == condition


@pytest.fixture(scope="module")
def two_kinds():
    planted = PLANTED["window and attribute"]
    history = planted_history(0, planted, devices=60)
    return history, pulse.CRF("failure=down", T("1D"), exclude="volt").fit(history)


def test_a_model_in_time_is_saved_whole(two_kinds, tmp_path):
    history, model = two_kinds
    model.save(tmp_path / "model")
    loaded = pulse.load(tmp_path / "model")
    assert loaded.features_ == model.features_
    assert (loaded.horizon, loaded.exclude) == (T("1D"), ("volt",))
    assert loaded.log_loss(history) == model.log_loss(history)


def test_an_objective_and_its_basis_speak_in_durations(two_kinds):
    history, model = two_kinds
    objective = pulse.CRFObjective("failure=down", "1D", exclude="volt")
    (feature,) = pulse.discover(history, pulse.AllLags(), objective).weights
    assert feature.conditions == model.features_[0].conditions
    near = objective.prepare(history).where(lags=Window(T("2s"), T("3s")), channels="failure")
    assert {T("2s"), T("3s")} <= {condition.lag for condition in near}
    with pytest.raises(ValueError, match="Give the horizon in steps"):
        pulse.discover(history, pulse.Gradual(), objective)


def test_a_saved_model_in_time_opens():
    model = pulse.load(SAVED / "crf-in-time-3.safetensors")
    expected = json.loads((SAVED / "crf-in-time-3.json").read_text(encoding="utf-8"))
    history = pulse.History(expected["tables"], "case", "time", time_unit="s", attributes=expected["attributes"])
    assert model.rules()["rule"].tolist() == expected["rules"]
    np.testing.assert_allclose(model.predict_proba(history)[:, 1], expected["chances"])


def test_a_fit_in_time_resumes(two_kinds, tmp_path, monkeypatch, capsys):
    history, model = two_kinds
    monkeypatch.setattr("pulse._model.checkpoint.Checkpoint.remove", lambda self: None)
    for _ in range(2):
        resumed = pulse.CRF("failure=down", "1D", exclude="volt", verbose=True).fit(
            history, checkpoint=tmp_path / "fit"
        )
    assert "resuming from 1 rules" in capsys.readouterr().err
    assert set(resumed.features_[0].conditions) == set(model.features_[0].conditions)


def test_the_plot_shows_a_window_in_time_and_an_attribute_beside_it(two_kinds):
    _, model = two_kinds
    timing = lag_plot(model).axes[1]
    marks = {line.get_label(): line for line in timing.lines}
    assert list(marks["event = A (2 h to 5 h earlier)"].get_xdata()) == [2 * 3_600, 5 * 3_600]
    assert marks["model = m3"].get_linestyle() == ":"
    assert timing.get_xscale() == "log"


def test_the_command_prints_durations_as_words_and_as_seconds(run_pulse):
    tables, attributes = planted_tables(np.random.default_rng(0), PLANTED["hours"], devices=30)
    for name, table in zip(["events", "readings", "failures", "devices"], [*tables, attributes], strict=True):
        table.to_csv(f"{name}.csv", index=False)
    command = "discover events.csv failures.csv --attributes devices.csv --episode device --time time --step 1s"
    command = [*command.split(), "--target", "failure=down", "--no-holdout"]
    status, out, _ = run_pulse(*command, "--horizon", "7D", "--json", "--plot", "lags.png")
    assert status == 0
    assert Path("lags.png").exists()
    (rule,) = json.loads(out)["rules"]
    assert rule["conditions"][0]["lag"] == {"nearest": {"seconds": 72_000}, "furthest": {"seconds": 100_800}}
    own_past = "--columns", "event", "--exclude", "failure=down"
    assert "No rules: nothing within 90 min" in run_pulse(*command, "--horizon", "90min", *own_past)[1]


@pytest.mark.parametrize("tick", ["1us", "1s", "7min", "1D"])
@pytest.mark.parametrize("horizon", [1, 64, 65, 3_600, 10**10])
def test_a_grid_covers_every_lag_with_few_bands(tick, horizon):
    bands = LagGrid(horizon, Timescale(T(tick))).lags
    assert (bands[0], bands[-1][-1]) == (range(1), horizon)
    assert all(earlier[0] <= later[0] <= earlier[-1] + 1 <= later[-1] for earlier, later in pairwise(bands))
    assert len(bands) <= 65


LOG = {"case": [1, 1, 2, 2], "time": pd.date_range("2024", periods=4, freq="h"), "x": [0.5, 1, 2, 3], "y": [0, 1, 0, 1]}


@pytest.mark.parametrize(
    ("history", "settings", "message"),
    [
        ({}, {"horizon": "1h"}, "needs a time column"),
        ({"time": "x"}, {"horizon": "1h"}, "Give their unit with --time-unit"),
        ({"time": "time", "step": "1h"}, {"horizon": "10min"}, "below the step"),
        ({"time": "time"}, {"horizon": "soon"}, "whole number of steps, or a duration"),
        ({"time": "time"}, {"horizon": "12"}, "whole number of steps, or a duration"),
        ({"time": "time"}, {"horizon": "-1h"}, "whole number of steps, or a duration"),
        ({"time": "time"}, {"horizon": "1h", "expansion": pulse.Gradual()}, "Give the horizon in steps"),
        ({"time": "time"}, {"horizon": "1h", "scalars": "x"}, "Scalars need a horizon of at most 4,096 steps"),
        ({"time": "time"}, {"horizon": 1, "exclude": "z"}, "There is no column 'z'"),
        ({"time": "time"}, {"horizon": 1, "exclude": "x", "given": "x"}, "'x' is excluded"),
        (
            {"time": "time", "attributes": {"case": [1, 2], "a": [1, 2]}},
            {"horizon": 1, "target": "a", "within": 2},
            "is an attribute",
        ),
        (
            {"time": "time", "attributes": {"case": [1, 2], "a": [1, 2]}},
            {"horizon": 1, "scalars": "x"},
            "no attributes",
        ),
    ],
)
def test_bad_settings_are_refused(history, settings, message):
    with pytest.raises(ValueError, match=message):
        pulse.CRF(**{"target": "y"} | settings).fit(pulse.History(LOG, "case", **history))


def test_a_prediction_for_each_of_too_many_steps_is_refused(two_kinds):
    history, model = two_kinds
    for method in (model.predict_proba, model.transform, model.score):
        with pytest.raises(ValueError, match="a row for each of the clock's 155,520,060 steps"):
            method(history)


def test_a_memory_refuses_what_it_cannot_hold():
    rng = np.random.default_rng(0)
    seen = rng.normal(size=3_000)
    log = {"observation": seen, "y": np.roll(seen, 1) + rng.normal(size=3_000) > 0}
    model = pulse.CRF("y", 2, scalars=["observation"], exclude="y").fit(log)
    with pytest.raises(ValueError, match="A memory cannot hold"):
        pulse.TEFObservation(gym.make("pulse/CheeseMaze-v0"), model)
