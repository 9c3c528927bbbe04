"""The JSON of `pulse discover` is enough to score a row, in the way that the manual describes."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import special

from tests.pulse.plant_log import DISCOVER, plant_log, write_cases


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON.")


def in_ticks(lag, fit):
    return lag["seconds"] // fit["lags"]["tick"]["seconds"] if isinstance(lag, dict) else lag


def past_of(row, events, fit):
    """The episode's rows that a row sees, and the lag of each."""
    lags = fit["lags"]
    if lags["count"] == "rows":
        lag = events.index.get_loc(row.name) - np.arange(len(events)) + lags["sees_own_step"]
        return events[lag >= 1], lag[lag >= 1]
    length = pd.Timedelta(**(fit["step"] or lags["tick"]))
    ticks = ((events[fit["time"]] - pd.Timestamp(0)) // length).to_numpy()
    now = (row[fit["time"]] - pd.Timestamp(0)) // length
    is_seen = ticks < now + lags["sees_own_step"]
    if lags["count"] == "steps":
        return events[is_seen], now - ticks[is_seen] + lags["sees_own_step"]
    return events[is_seen], ticks[is_seen].max(initial=0) - ticks[is_seen]


def matches(values, value):
    if not isinstance(value, dict):
        return (values == value).to_numpy()
    if "one of" in value:
        return values.isin(value["one of"]).to_numpy()
    low = -np.inf if value["from"] is None else value["from"]
    return values.between(low, np.inf if value["below"] is None else value["below"], inclusive="left").to_numpy()


def holds(condition, past, lags, fit):
    lag = condition["lag"]
    values = past[condition["channel"]]
    is_inside = np.ones(len(past), bool)
    if lag is not None:
        ends = (lag["nearest"], lag["furthest"]) if isinstance(lag, dict) and "nearest" in lag else (lag, lag)
        is_inside = (lags >= in_ticks(ends[0], fit)) & (lags <= in_ticks(ends[1], fit))
    match condition["value"]:
        case {"age reached": is_reached}:
            return (len(past) > 0 and lags[0] >= in_ticks(lag, fit)) == is_reached
        case {"episode": "start"}:
            return is_inside[:1].any()
        case {"first": value}:
            return matches(values.dropna()[:1], value).any()
        case {"last": value}:
            return matches(values.dropna()[-1:], value).any()
        case {"absent": value}:
            return not matches(values[is_inside], value).any()
        case {"at least": count, "of": value}:
            return matches(values[is_inside], value).sum() >= count
        case {"ever": value} | value:
            return matches(values[is_inside], value).any()


def predict(row, log, fit):
    past, lags = past_of(row, log[log[fit["episode"]] == row[fit["episode"]]], fit)
    scores = np.array(fit["intercepts"])
    for rule in fit["rules"]:
        if all(holds(condition, past, lags, fit) for condition in rule["conditions"]):
            scores[rule["adds_to"]] += rule["weight"]
    return scores if fit["classes"] is None else special.softmax(scores)


def assert_scores_as_predict_does(run, arguments):
    fit = json.loads(run(*arguments, "--json", "--save", "model", "--no-holdout")[1], parse_constant=refuse)
    assert fit["rules"]
    log = pd.read_csv("log.csv", parse_dates=["time"])
    rows = pd.read_csv(io.StringIO(run("predict", "model", "log.csv")[1]), parse_dates=["time"])
    sample = rows.sample(100, random_state=0)
    expected = sample.drop(columns=["unit", "time"]).to_numpy()
    assert len(np.unique(expected, axis=0)) > 1
    scored = np.array([predict(row, log, fit) for _, row in sample.iterrows()])
    np.testing.assert_allclose(scored[:, -expected.shape[1] :], expected, rtol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        "--target event=fault --step 1D",
        "--target event=fault --step 1D --horizon 4D --within 2D",
        "--target event=fault --horizon 3D",
        "--target event=fault --horizon 3D --within 2D --conditions exact",
        "--target event=fault --within 3",
        "--target event --columns event --horizon 3",
        "--target load --step 1D --within 1 --conditions exact",
    ],
)
@pytest.mark.no_cover
def test_rows_are_scored_from_the_json_alone(run_pulse, options):
    plant_log(10, 100).to_csv("log.csv", index=False)
    assert_scores_as_predict_does(run_pulse, [*DISCOVER, *options.split()])


@pytest.mark.parametrize("outcome", ["end", "grade", "cost"])
@pytest.mark.no_cover
def test_an_episodes_outcome_is_scored_from_the_json_alone(run_pulse, outcome):
    assert_scores_as_predict_does(run_pulse, write_cases(outcome))
