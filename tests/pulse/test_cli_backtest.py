"""`pulse discover --test-from`."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

import pulse
from tests.pulse.plant_log import DAILY, DAY, DISCOVER, FAULT_SOON, START, case_log, plant_log, write_cases

CUT = START + 80 * DAY
NOON = CUT + DAY / 2


@pytest.fixture
def run(run_pulse):
    plant_log().to_csv("log.csv", index=False)
    return run_pulse


def fitted(run, *arguments):
    status, out, err = run(*arguments, "--json", "--save", "model")
    assert status == 0, err
    return json.loads(out)


def assert_equals_a_fit_to_cut_files(run, arguments, moment, cut_files):
    tested = fitted(run, *arguments, "--test-from", str(moment))
    channels = pulse.load("model").channels_
    for name, table in cut_files.items():
        table.to_csv(name, index=False)
    assert tested | {"test": None} == fitted(run, *arguments)
    assert repr(channels) == repr(pulse.load("model").channels_)
    assert tested["rules"]
    return tested


@pytest.mark.parametrize("question", [FAULT_SOON, [*DISCOVER, "--target", "event=fault"]], ids=["span", "next row"])
def test_nothing_later_reaches_the_model(run, question):
    log = plant_log()
    is_later = log["time"] >= NOON
    rng = np.random.default_rng(1)
    log["load"] += 100 * is_later
    log["event"] = log["event"].mask(is_later & (log["event"] == "noise"), "hum")
    log["level"] = np.where(is_later, rng.random(len(log)), rng.choice([0.5, 1.5], len(log)))
    log["count"] = np.where(is_later, "2.5", rng.choice(["1", "2", ""], len(log)))
    log["amount"] = np.where(is_later, "2.5", rng.choice(["1.0", "2.0"], len(log)))
    log["forced"] = rng.integers(3, size=len(log))
    log["late"] = np.where(is_later, "x", "")
    log.to_csv("log.csv", index=False)
    tested = assert_equals_a_fit_to_cut_files(
        run, [*question, "--numeric", "forced"], NOON, {"log.csv": log[~is_later]}
    )
    assert (tested["channels"]["level"], tested["channels"]["forced"]) == ("symbol", "numeric")


@pytest.mark.parametrize("target", [["end"], ["event=complaint", "--within", "episode"]], ids=["attribute", "episode"])
def test_episodes_that_go_on_are_not_trained_on(run, target):
    log, outcomes = case_log()
    outcomes = outcomes[["unit", "end"]].assign(size=np.where(outcomes["unit"] < 195, 1.5, outcomes["unit"] / 7))
    log.to_csv("log.csv", index=False)
    outcomes.to_csv("cases.csv", index=False)
    arguments = [*DISCOVER, "--attributes", "cases.csv", "--target", *target]
    cut_files = {"log.csv": log[log["unit"] < 195], "cases.csv": outcomes[:195]}
    tested = assert_equals_a_fit_to_cut_files(run, arguments, START + 200 * DAY, cut_files)
    assert (tested["test"]["open_episodes"], tested["test"]["episodes"]) == (5, 105)


@pytest.mark.parametrize(("moment", "first_day"), [(CUT, 80), (NOON, 81)])
def test_the_scores_are_those_of_the_later_rows_with_their_past(run, moment, first_day):
    test = fitted(run, *FAULT_SOON, "--test-from", str(moment), "--threshold", "0.3")["test"]
    log = plant_log()
    history = pulse.History(log, "unit", "time", step="1D")
    rows = history.index.assign(chance=pulse.load("model").predict_proba(history)[:, 1])
    rows = rows[rows["time"].between(START + first_day * DAY, START + 117 * DAY)]
    faults = {(unit, time.floor("D")) for unit, time in log[log["event"] == "fault"][["unit", "time"]].to_numpy()}
    spans = [{(unit, day + DAY), (unit, day + 2 * DAY)} & faults for unit, day in rows[["unit", "time"]].to_numpy()]
    came = np.array(list(map(bool, spans)))
    alarmed = [span for span, chance in zip(spans, rows["chance"], strict=True) if chance >= 0.3]
    assert (test["rows"], test["unknown_outcomes"]) == (len(rows), 40)
    assert test["base_rate"] == pytest.approx(came.mean())
    assert test["pr_auc"] == pytest.approx(metrics.average_precision_score(came, rows["chance"]))
    assert test["roc_auc"] == pytest.approx(metrics.roc_auc_score(came, rows["chance"]))
    assert test["brier"] == pytest.approx(np.mean((came - rows["chance"]) ** 2))
    assert sum(band["rows"] * band["observed"] for band in test["calibration"]) == pytest.approx(came.sum())
    # The last two days' rows are not scored, though they could have warned of the faults of day 119.
    tested = {fault for fault in set().union(*spans) if fault[1] < START + 119 * DAY}
    alarms = set(map(tuple, rows[rows["chance"] >= 0.3][["unit", "time"]].to_numpy()))
    notices = [1 + ((unit, day - 2 * DAY) in alarms) for unit, day in tested & set().union(*alarmed)]
    assert test["alarms"] == {
        "threshold": 0.3,
        "unit": "rows",
        "events": len(tested),
        "caught": len(notices),
        "raised": len(alarmed),
        "false": alarmed.count(set()),
        "negatives": spans.count(set()),
        "median_notice": np.quantile(notices, 0.5, method="lower"),
    }


def test_the_order_of_the_files_rows_changes_no_score(run):
    arguments = [*DISCOVER, "--target", "event=fault", "--within", "2D", "--conditions", "exact"]
    in_order = fitted(run, *arguments, "--test-from", str(CUT))["test"]
    plant_log().sample(frac=1, random_state=0).to_csv("log.csv", index=False)
    shuffled = fitted(run, *arguments, "--test-from", str(CUT))["test"]
    assert in_order["alarms"]["caught"] > 0
    assert (shuffled["alarms"], shuffled["pr_auc"]) == (in_order["alarms"], pytest.approx(in_order["pr_auc"]))


def test_a_step_that_is_cut_in_two_is_not_scored_and_no_second_fit_is_made(run):
    _, out, err = run(*DAILY, "--target", "event=fault", "--l1", "0.001", "--test-from", str(NOON))
    assert f"{20 * 39} forecasts in 20 episodes" in out
    assert all(words in out for words in ("PR-AUC", "ROC-AUC", "Brier", "Caught:", "False alarms:"))
    assert "Fitting again" not in err


def later_cases(outcome):
    log, outcomes = case_log()
    is_later = (log["time"] >= START + 200 * DAY).to_numpy()
    truth = outcomes[outcome].to_numpy()[log["unit"]]
    return log, is_later, truth


def test_an_episodes_outcome_is_counted_in_episodes(run):
    alarms = fitted(run, *write_cases("end"), "--test-from", str(START + 200 * DAY))["test"]["alarms"]
    log, is_later, truth = later_cases("end")
    cases = log.assign(alarm=pulse.load("model").predict_proba(log)[:, 0] >= 0.5, lost=truth == "lost")
    cases = cases[is_later].groupby("unit")[["alarm", "lost"]].any()
    assert (alarms["unit"], alarms["events"]) == ("episodes", cases["lost"].sum())
    assert alarms["caught"] == (cases["alarm"] & cases["lost"]).sum()
    assert alarms["false"] == (cases["alarm"] & ~cases["lost"]).sum()


def test_many_classes(run):
    test = fitted(run, *write_cases("grade"), "--test-from", str(START + 200 * DAY))["test"]
    log, is_later, truth = later_cases("grade")
    model = pulse.load("model")
    chances = model.predict_proba(log)[is_later]
    assert test["log_loss"] == pytest.approx(metrics.log_loss(truth[is_later], chances))
    assert test["accuracy"] == pytest.approx(np.mean((model.predict(log) == truth)[is_later]))
    assert test["roc_auc"] == pytest.approx(metrics.roc_auc_score(truth[is_later], chances, multi_class="ovr"))


@pytest.mark.filterwarnings("ignore:In the test, the forecasts were no better")
def test_a_class_that_training_never_saw_counts_as_wrong(run):
    log = plant_log()
    log.loc[log["time"] >= CUT, "event"] = "new"
    log.to_csv("log.csv", index=False)
    out = run(*DISCOVER, "--target", "event", "--horizon", "1", "--test-from", str(CUT))[1]
    assert all(words in out for words in ("Accuracy  0.0%", "No ROC-AUC", "a class that training never saw"))


def test_a_number(run):
    test = fitted(run, *write_cases("cost"), "--test-from", str(START + 200 * DAY))["test"]
    log, is_later, truth = later_cases("cost")
    errors = (pulse.load("model").predict(log) - truth)[is_later]
    mean = truth[log["unit"] < 195].mean()
    assert test["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert test["mae"] == pytest.approx(np.abs(errors).mean())
    assert test["mean_mae"] == pytest.approx(np.abs(truth[is_later] - mean).mean())


@pytest.mark.filterwarnings("ignore:In the test, the forecasts were no better")
def test_a_test_part_with_one_class(run):
    log = plant_log()
    log[(log["time"] < CUT) | (log["event"] != "fault")].to_csv("log.csv", index=False)
    status, out, _ = run(*FAULT_SOON, "--test-from", str(CUT), "--report", "page.html")
    assert status == 0
    assert all(words in out for words in ("No PR-AUC or ROC-AUC", "Caught: 0 of 0 events.", "False alarms"))
    assert "there are no curves" in Path("page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*FAULT_SOON, "--test-from", "2024-01-01"], "nothing to train on. The log runs from 2025-01-01"),
        ([*FAULT_SOON, "--test-from", "2025-04-30 12:00"], "nothing to test on"),
        ([*FAULT_SOON, "--test-from", "2025-04-29"], "every span runs past what was observed"),
        ([*FAULT_SOON, "--test-from", "2025-01-01 04:00"], "Before --test-from 2025-01-01 04:00: Column 'event'"),
        ([*FAULT_SOON, "--test-from", "2025-03-01", "--within", "episode"], "No episode ends before"),
        ([*FAULT_SOON, "--test-from", "03/01/2025"], "--test-from must be a time"),
        ([*FAULT_SOON, "--test-from", "2025-03-01", "--threshold", "50"], "from 0 to 1"),
        ([*FAULT_SOON, "--threshold", "0.2"], "--test-from"),
        (["discover", "log.csv", "--target", "event", "--horizon", "2", "--test-from", "9"], "needs a time column"),
    ],
)
def test_a_test_that_cannot_be_made_is_refused(run, arguments, message):
    status, _, err = run(*arguments)
    assert status == 1
    assert message in err.splitlines()[-1]


@pytest.mark.filterwarnings("default")
def test_a_forecast_that_stops_working_gets_a_warning(run):
    tested = [*FAULT_SOON, "--test-from", str(CUT)]
    assert "no better than" not in run(*tested)[2]
    log = plant_log()
    is_later = log["time"] >= CUT
    log.loc[is_later, "event"] = np.random.default_rng(0).permutation(log.loc[is_later, "event"].to_numpy())
    log.to_csv("log.csv", index=False)
    assert "In the test, the forecasts were no better than" in run(*tested)[2]
