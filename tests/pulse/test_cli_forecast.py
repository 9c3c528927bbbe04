"""`pulse discover --within`, `pulse forecast`, and `pulse predict` for forecasts."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import pulse
from pulse._forecasts.ranking import _reasons
from tests.pulse.plant_log import DAILY, DAY, DISCOVER, FAULT_SOON, START, plant_log, write_cases

FORECAST = ["forecast", "model", "log.csv", "--threads", "1"]


@pytest.fixture
def run(run_pulse):
    plant_log().to_csv("log.csv", index=False)
    return run_pulse


def test_discover_says_what_is_unknown_and_how_lags_count(run):
    status, out, _ = run(*FAULT_SOON, "--save", "model")
    assert status == 0
    assert "leaves out 40 of 2,400 steps, which have no known outcome: their span was not observed" in out
    assert '"1 d earlier" is the step just seen' in out
    assert "event = leak (1 d earlier)\n     → event = fault within 2 d more likely" in out
    assert run("predict", "model", "log.csv")[1].startswith("unit,time,P(event = fault within 2 d)\n")


def test_several_targets_mean_any_of_them(run):
    fit = json.loads(run(*FAULT_SOON, "--target", "event=leak", "--lead", "1D", "--columns", "event", "--json")[1])
    assert fit["question"] == "event = fault or event = leak within 2 d, after a lead of 1 d"
    assert (fit["within"], fit["lead"], fit["classes"], fit["unknown_outcomes"]) == (2, 1, [False, True], 60)


def test_forecast_ranks_the_models_forecasts_and_gives_reasons(run):
    run(*FAULT_SOON, "--save", "model")
    at = START + 50 * DAY
    status, out, _ = run(*FORECAST, "--at", str(at), "--top", "2", "--out", "risks.csv")
    assert status == 0
    assert "is about the time from 2025-02-20 00:00 to 2025-02-22 00:00" in out
    assert "2 of 20 episodes, the most at risk first" in out
    written = pd.read_csv("risks.csv", index_col="unit")
    chances = written["P(event = fault within 2 d)"]
    log = plant_log()
    expected = pulse.load("model").forecast(log, at)[True]
    np.testing.assert_allclose(chances, expected[written.index])
    assert chances.is_monotonic_decreasing
    assert set(written["last event"]) == {"2025-02-19 20:00:00"}
    leaking = log["unit"][(log["event"] == "leak") & log["time"].between(at - 2 * DAY, at)]
    assert set(written.index[written["reason 1"].str.contains("leak", na=False)]) == set(leaking) != set()
    listed = json.loads(run(*FORECAST, "--at", str(at), "--json")[1])
    assert [each["episode"] for each in listed["episodes"]] == list(written.index)
    assert listed["episodes"][0]["reasons"][0]["conditions"] == written["reason 1"].iloc[0]


@pytest.mark.parametrize("outcome", ["fault", "grade", "cost"])
def test_python_gives_the_reasons_that_the_command_writes(run, outcome):
    at = "2025-02-19 23:00" if outcome == "fault" else None
    run(*(FAULT_SOON if outcome == "fault" else write_cases(outcome)), "--save", "model")
    run(*FORECAST, *(["--at", at] if at else []), "--out", "risks.csv")
    written = pd.read_csv("risks.csv", index_col="unit")[["reason 1", "reason 2", "reason 3"]]
    model = pulse.load("model")
    log = pd.read_csv("log.csv")
    table = model.forecast(log, at, reasons=True)
    assert table.columns[-1] == "reasons"
    assert table["reasons"].to_dict() == {unit: tuple(row.dropna()) for unit, row in written.iterrows()}
    assert any(table["reasons"])
    pd.testing.assert_frame_equal(table.drop(columns="reasons"), model.forecast(log, at), check_column_type=False)


def test_a_rule_that_holds_for_all_is_no_reason_unless_there_is_one_episode(run):
    run(*FAULT_SOON, "--save", "model")
    log = pd.DataFrame({"unit": range(30), "time": START, "event": "leak"})
    log.to_csv("log.csv", index=False)
    assert "event = leak" not in run(*FORECAST)[1]
    log[:1].to_csv("log.csv", index=False)
    assert "event = leak (1 d earlier)" in run(*FORECAST)[1]


@pytest.mark.filterwarnings("default")
def test_a_last_step_that_has_barely_begun_gets_a_warning(run):
    run(*FAULT_SOON, "--save", "model")
    assert "give --at (at=) '2025-02-19 23:59:59.999999'" in run(*FORECAST, "--at", "2025-02-20 07:00")[2]
    assert run(*FORECAST, "--at", "2025-02-20 21:00")[2] == ""
    with pytest.warns(UserWarning, match="seen only up to"):
        pulse.load("model").forecast(plant_log(), at="2025-02-20 07:00")
    midnight = pd.DataFrame({"unit": ["u1"], "time": pd.Timestamp("2025-02-20"), "event": "leak"})
    with pytest.warns(UserWarning, match="seen only up to"):
        pulse.load("model").forecast(pd.concat([plant_log(), midnight]), at="2025-02-20")


@pytest.mark.filterwarnings("default")
def test_an_empty_column_gets_a_warning(run):
    run(*FAULT_SOON, "--save", "model")
    plant_log().assign(event=None).to_csv("log.csv", index=False)
    assert "Column 'event' has no values" in run(*FORECAST)[2]
    assert "Column 'event' has no values" in run("predict", "model", "log.csv")[2]


@pytest.mark.parametrize(
    ("outcome", "columns", "words"),
    [
        ("end", ["P(end=lost)", "P(end=won)"], "Forecast: end = lost, as the episode's outcome"),
        ("grade", ["P(grade=a)", "P(grade=b)", "P(grade=c)"], "%  grade = c  last event"),
        ("cost", ["predicted cost"], "the highest first"),
    ],
)
def test_an_attribute_is_forecast_without_its_table(run, outcome, columns, words):
    assert "leaves out 60 of 1,800 rows" in run(*write_cases(outcome, n_open=10), "--save", "model")[1]
    out = run(*FORECAST, "--top", "1")[1]
    assert words in out
    assert "complaint" in out
    assert list(pd.read_csv(io.StringIO(run("predict", "model", "log.csv")[1]))) == ["unit", "time", *columns]


def test_open_lists_only_the_cases_without_an_outcome(run):
    run(*write_cases("end", n_open=10), "--save", "model")
    listed = json.loads(run(*FORECAST, "--attributes", "cases.csv", "--open", "--json")[1])["episodes"]
    assert sorted(int(each["episode"]) for each in listed) == list(range(290, 300))


def test_an_attribute_as_target_leaves_the_others_in_use(run):
    arguments = write_cases("end")
    pd.read_csv("cases.csv").assign(region=list("ns") * 150).to_csv("cases.csv", index=False)
    assert "region" in json.loads(run(*arguments, "--columns", "event", "--json")[1])["channels"]


def test_users_text_stays_text(run):
    log = plant_log().replace({"leak": "[/bold]\x1b[2J"})
    log.assign(unit="=\x1b" + log["unit"]).to_csv("log.csv", index=False)
    run(*FAULT_SOON, "--save", "model")
    out = run(*FORECAST, "--at", "2025-02-20", "--out", "risks.csv")[1]
    assert r"unit =\x1bu" in out
    assert r"event = [/bold]\x1b[2J" in out
    assert pd.read_csv("risks.csv")["unit"].str.startswith("'=").all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*FORECAST, "--at", "soon"], "must be a time"),
        ([*FORECAST, "--at", "2020-01-01"], "no row up to"),
        ([*FORECAST, "--out", "log.csv"], "would replace"),
        ([*DAILY, "--target", "event=fault", "--lead", "1D"], "--within"),
        ([*DISCOVER, "--target", "event=fault", "--target", "event=leak"], "must be the only one"),
    ],
)
def test_a_mistake_ends_in_one_line(run, arguments, message):
    run(*FAULT_SOON, "--save", "model")
    status, out, err = run(*arguments)
    assert (status, out, len(err.splitlines())) == (1, "", 1)
    assert message in err


def test_the_demo_ends_with_a_forecast(run):
    ending = run("demo")[1].split("no proof of cause.")[1]
    assert all(words in ending for words in ("failure within 15 min", "1. pump", "pressure spike"))


def test_a_rule_that_adds_little_beside_the_main_reason_is_no_reason():
    holds = np.ones(3)
    reasons = _reasons(holds, usual=np.zeros(3), weights=np.array([0.8, 4.0, 2.0]), events=[{"a"}, {"b"}, {"c"}])
    assert [reason.rule for reason in reasons] == [1, 2]
