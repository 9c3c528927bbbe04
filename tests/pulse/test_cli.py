import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pulse
from pulse._model.estimator import rule_set_of
from pulse._samples.demo import pump_log
from tests.pulse.logs import alarm_log, mixed_log

DISCOVER = ["discover", "log.csv", "--target", "y", "--horizon", "3"]


@pytest.fixture
def run(run_pulse):
    alarm_log().to_csv("log.csv", index=False)
    return run_pulse


def test_discover_prints_rules_and_tells_its_progress_apart(run, tmp_path):
    status, out, err = run(*DISCOVER, "--plot", "rules.png")
    assert status == 0
    assert "if a = 2 (3 steps earlier)\n     and b = on (1 step earlier)\n     → y = 1 more likely" in out
    assert all(words in out for words in ("support", "Held-out loss", "base rate", "no proof of cause"))
    assert all(words in err for words in ("4,000 rows in 1 episode", "b  3 symbols", "round 1"))
    assert (tmp_path / "rules.png").read_bytes().startswith(b"\x89PNG")


def test_json_holds_the_rules_and_a_loss_on_the_last_fifth(run):
    report = json.loads(run(*DISCOVER, "--json", "--columns", "A,b")[1])
    frame = alarm_log()
    assert report["rules"][0]["conditions"] == [
        {"channel": "b", "lag": 1, "value": "on"},
        {"channel": "a", "lag": 3, "value": 2},
    ]
    model = pulse.CRF("y", 3).fit(pulse.History(frame[:3_200]))
    rate = frame["y"][:3_200].mean()
    later = frame["y"][3_200:]
    assert report["held_out"] == {
        "rows": 800,
        "loss": pytest.approx(model.log_loss(pulse.History(frame.assign(y=later))), abs=1e-4),
        "base_rate_loss": pytest.approx(-np.log(np.where(later, rate, 1 - rate)).mean()),
    }


def test_predict_writes_the_models_probabilities_without_needing_the_target(run):
    run(*DISCOVER, "--save", "model", "--no-holdout")
    fresh = alarm_log(50, seed=1).drop(columns="y").rename(columns=str.upper)
    fresh.to_csv("fresh.csv", index=False)
    assert run("predict", "model", "fresh.csv", "--out", "out.csv")[0] == 0
    written = pd.read_csv("out.csv")
    assert list(written) == ["P(y=0)", "P(y=1)"]
    np.testing.assert_allclose(written, pulse.load("model").predict_proba(pulse.History(fresh)))


def test_predict_writes_the_likeliest_classes_as_text(run):
    frame = alarm_log().assign(y=lambda log: np.array(["=ok", "alarm"])[log["y"]])
    pulse.CRF("y", 3).fit(frame).save("model")
    written = pd.read_csv(io.StringIO(run("predict", "model", "log.csv", "--top", "5")[1]))
    assert list(written) == ["class 1", "probability 1", "class 2", "probability 2"]
    assert (written["class 1"] == pd.Series(pulse.load("model").predict(frame)).replace("=ok", "'=ok")).all()
    np.testing.assert_allclose(written["probability 1"], pulse.load("model").predict_proba(frame).max(axis=1))

    pulse.Regressor("a", 1).fit(frame).save("number")
    status, _, err = run("predict", "number", "log.csv", "--top", "2")
    assert status != 0
    assert "predicts a number" in err


def test_an_event_on_a_clock_from_discover_to_predict(run):
    pump_log(10, 2_000).to_csv("pumps.csv", index=False)
    clock = ["--episode", "pump", "--time", "time", "--step", "5min", "--horizon", "12"]
    assert (
        "pressure spike (30 min earlier)"
        in run("discover", "pumps.csv", "--target", "Event=Failure", *clock, "--save", "model")[1]
    )
    chances = pd.read_csv(io.StringIO(run("predict", "model", "pumps.csv")[1]))
    assert list(chances) == ["pump", "time", "P(event=failure)"]
    assert chances["P(event=failure)"].mean() == pytest.approx(
        (pump_log(10, 2_000)["event"] == "failure").sum() / len(chances), rel=0.01
    )


def test_a_model_without_rules_predicts_the_base_rate(run):
    assert "No rules" in run(*DISCOVER[:-1], "1", "--columns", "a", "--save", "model", "--plot", "none.svg")[1]
    chances = pd.read_csv(io.StringIO(run("predict", "model", "log.csv")[1]))
    np.testing.assert_allclose(chances["P(y=1)"], np.full(4_000, alarm_log()["y"].mean()), atol=1e-4)


def test_users_text_stays_text(run):
    frame = alarm_log().rename(columns={"a": r"$\nope{$"}).replace({"on": "[/bold]:smile:\x1b[2J"})
    frame.to_csv("log.csv", index=False)
    status, out, _ = run(*DISCOVER, "--plot", "rules.png")
    assert status == 0
    assert r"b = [/bold]:smile:\x1b[2J" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["discover", "nowhere.csv", "--target", "y", "--horizon", "3"], "no file at nowhere.csv"),
        (["discover", "log.csv", "--target", "z", "--horizon", "3"], "The columns are 'a', 'b', 'y'"),
        ([*DISCOVER, "--horizon", "99999"], "from 1 to 4,096"),
        ([*DISCOVER, "--l1", "lots"], "l1 must be"),
        ([*DISCOVER, "--step", "5min"], "--time"),
        ([*DISCOVER, "--numeric", "a", "--symbol", "A"], "'a' cannot be both"),
        ([*DISCOVER, "--time", "b", "--time-format", "%Q"], "Cannot use the time format '%Q'"),
        ([*DISCOVER, "--save", "log.csv"], "would replace"),
        ([*DISCOVER, "--save", "missing/model"], "does not exist"),
        ([*DISCOVER, "--plot", "rules.doc"], ".png"),
        (["predict", "log.csv", "log.csv"], "not a swar-pulse model"),
    ],
)
def test_a_mistake_ends_in_one_line_before_any_work(run, arguments, message):
    status, out, err = run(*arguments)
    assert (status, out, len(err.splitlines())) == (1, "", 1)
    assert message in err


def test_the_demo_finds_what_it_planted(run):
    status, out, _ = run("demo")
    assert status == 0
    assert all(words in out for words in ("2 rules", "pressure spike (30 min earlier)", "restart (15 min earlier)"))


def test_output_is_utf_8_whatever_the_locale(run):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "→" in subprocess.check_output([sys.executable, "-m", "pulse", *DISCOVER], env=environment).decode()


@pytest.mark.filterwarnings("ignore:Column 'a' has no values")
def test_predict_reads_as_discover_did(run):
    frame = alarm_log().assign(t=pd.date_range("2024-01-01", periods=4_000).strftime("%d/%m/%Y"), case=1)
    frame = frame.assign(a=frame["a"].replace(0, -999))
    frame.to_csv("log.csv", index=False)
    reading = ["--episode", "case", "--time", "t", "--time-format", "%d/%m/%Y", "--missing", "-999", "--numeric", "a"]
    run(*DISCOVER, *reading, "--save", "model", "--no-holdout")
    frame[:10].assign(a=-999, b="on").rename(columns=str.upper).to_csv("few.csv", index=False)
    chances = pd.read_csv(io.StringIO(run("predict", "model", "few.csv")[1]))
    assert (chances["T"][1], chances["P(y=1)"].nunique()) == ("2024-01-02", 1)
    assert rule_set_of(pulse.load("model")).schema.missing == ("-999",)


@pytest.mark.filterwarnings("default")
def test_predict_warns_when_a_column_is_mostly_new(run):
    run(*DISCOVER, "--save", "model", "--no-holdout")
    alarm_log(20).assign(b="ON").to_csv("new.csv", index=False)
    assert "Warning: Most values of column 'b', such as 'ON', are new" in run("predict", "model", "new.csv")[2]


def test_a_log_that_cannot_be_split_gets_no_held_out_loss(run):
    alarm_log(500).assign(y=lambda f: f.index > 450).to_csv("log.csv", index=False)
    status, out, err = run(*DISCOVER, "--json")
    assert (status, json.loads(out)["held_out"], "No held-out loss" in err) == (0, None, True)


def test_maze_prints_the_rules_and_the_reward(run):
    status, out, _ = run("maze", "2x2", "--steps", "1000", "--save", "agent")
    assert status == 0
    assert "observation = 0 (2 steps earlier) and observation = 3 (this step) → reward = 1 more likely" in out
    assert "Reward per step: 0.2500" in out
    assert "holds a pulse.CRFAgent" in run("predict", "agent", "log.csv")[2]


@pytest.mark.parametrize("agent", ["linear-q", "utree-model", "utree-value"])
def test_maze_runs_every_agent(run, agent):
    assert "100% of the best" in run("maze", "2x2", "--agent", agent, "--steps", "3000")[1]
    assert run("maze", "cheese", "--agent", agent, "--steps", "1")[0] == 0


def test_a_continuous_target_is_regressed(run):
    mixed_log().drop(columns=["case", "time"]).to_csv("mixed.csv", index=False)
    options = ["mixed.csv", "--target", "amount", "--horizon", "4", "--thresholds", "--windows", "--scalar", "level"]
    status, out, _ = run("discover", *options, "--save", "model", "--plot", "rules.png")
    assert status == 0
    assert all(words in out for words in ("word = on (3 steps", "level ≥ 0.8", "amount higher", "mean squared error"))
    predicted = pd.read_csv(io.StringIO(run("predict", "model", "mixed.csv")[1]))["predicted amount"]
    assert np.std(predicted - mixed_log()["amount"]) < 1.03
    assert json.loads(run("discover", *options, "--json", "--no-holdout")[1])["model"] == "Regressor"


def test_discover_prints_the_certificate(run):
    out = run(*DISCOVER, "--l1", "0.01", "--max-order", "2", "--certify", "30")[1]
    assert "Proven: no conjunction of up to 2 conditions would improve the objective." in out


def test_a_number_alone_is_not_compared_with_the_few_rows_that_lack_it(run):
    rng = np.random.default_rng(0)
    load = rng.normal(size=500)
    pd.DataFrame({"load": load, "wear": np.roll(load, 1) + rng.normal(size=500)}).to_csv("wear.csv", index=False)
    out = run("discover", "wear.csv", "--target", "wear", "--horizon", "2", "--scalar", "load", "--report", "r.html")[1]
    assert "wear higher\n       weight +1.0" in out
    assert " without." not in Path("r.html").read_text(encoding="utf-8")
