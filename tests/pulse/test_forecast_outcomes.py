"""What a forecast is trained on: the span after each row, or its episode's outcome."""

import numpy as np
import pandas as pd
import pytest

import pulse
from pulse._data import chunk
from pulse._model.estimator import rule_set_of
from tests.pulse.slow_conditions import MEANINGS, MINUTE, random_log

NO_RULES = {"l1": 1e6, "conditions": "exact"}


def outcomes(model, history):
    """Of each row, with NaN where it is unknown."""
    target = rule_set_of(model).target
    is_known, classes, values = rule_set_of(model).known_outcomes(*model._open(history))
    found = np.full(len(is_known), np.nan)
    found[is_known] = classes if isinstance(model, pulse.CRF) else target.offset + target.scale * values
    return found


def slow_totals(log, amount_of, within, lead, in_time):
    meaning = log.meaning
    has_ties = meaning.has_clock or meaning.has_duration or meaning.has_tables
    by_case = {}
    for step in sorted(log.steps, key=lambda step: (step.minute, step.row or 0)):
        by_case.setdefault(step.case, []).append(step)
    for step in log.steps:
        steps = by_case[step.case]
        later = [other for other in steps if other.minute > step.minute] if has_ties else steps[steps.index(step) + 1 :]
        gaps = [other.minute - step.minute for other in later] if in_time else range(1, len(later) + 1)
        stop = np.inf if within is None else lead + within
        rows = [
            row
            for other, gap in zip(later, gaps, strict=True)
            if (gap > lead or not lead) and gap <= stop
            for row in other.own
        ]
        yield sum(map(amount_of, rows)) if within is None or max(gaps, default=0) >= stop else np.nan


@pytest.mark.parametrize("meaning", MEANINGS.values(), ids=MEANINGS)
@pytest.mark.parametrize(
    ("within", "lead", "in_time"),
    [(1, 0, False), (4, 2, False), (5, 0, True), (3, 4, True), (None, 0, False), (None, 6, True)],
)
@pytest.mark.no_cover
def test_the_outcome_is_what_follows_in_the_span(meaning, within, lead, in_time, monkeypatch, tmp_path):
    monkeypatch.setattr(chunk, "SHARD_STEPS", 16)
    log = random_log(meaning, [90, 1, 50, 3, 70])
    unit = MINUTE if in_time else 1
    span = {"within": "episode" if within is None else within * unit, "lead": lead * unit, **NO_RULES}
    counts = np.array(
        [*slow_totals(log, lambda row: row["state"] == "fail" or row["rare"] is not None, within, lead, in_time)]
    )
    totals = np.array([*slow_totals(log, lambda row: row["amount"], within, lead, in_time)])
    for history in [log.in_memory(), log.on_disk(tmp_path)] if within and lead else [log.in_memory()]:
        classes = pulse.CRF(["state=fail", "rare"], meaning.lag(3), **span).fit(history)
        np.testing.assert_array_equal(outcomes(classes, history), np.sign(counts))
        assert rule_set_of(classes).class_counts.tolist() == [np.sum(counts == 0), np.sum(counts > 0)]
        numbers = pulse.Regressor("amount", meaning.lag(3), **span).fit(history)
        np.testing.assert_allclose(outcomes(numbers, history), totals, atol=1e-9)
        assert numbers.intercept_ == pytest.approx(np.nanmean(totals))


def test_a_span_that_is_cut_short_counts_neither_way():
    rng = np.random.default_rng(0)
    log = {"case": np.arange(40_000) // 10, "fault": rng.random(40_000) < 0.1}
    model = pulse.CRF("fault", 3, within=5, episode="case").fit(log)
    assert model.features_ == []
    assert model.classes_.tolist() == [False, True]
    assert model.forecast(log)[True].mean() == pytest.approx(1 - 0.9**5, abs=0.02)


def stays(rng, n_cases=600):
    """Half of the frail patients come back a week after their discharge. Nothing follows anyone else's."""
    admitted = pd.Timestamp("2024") + pd.to_timedelta(rng.integers(300, size=n_cases), "D")
    is_frail = rng.random(n_cases) < 0.5
    returns = is_frail & (rng.random(n_cases) < 0.5)
    cases = pd.DataFrame({"case": range(n_cases), "time": admitted})
    events = {"admission": 0, "test": 1, "drug": 2, "round": 3, "discharge": 4}
    rows = [cases.assign(time=admitted + pd.Timedelta(days, "D"), event=event) for event, days in events.items()]
    rows.append(cases.assign(time=admitted + pd.Timedelta("11D"), event="return")[returns])
    return pd.concat(rows), pd.DataFrame({"case": range(n_cases), "frail": is_frail})


@pytest.mark.parametrize("step", ["1D", None])
def test_what_follows_an_episode_that_is_over_was_observed(step):
    events, patients = stays(np.random.default_rng(0))
    history = pulse.History(events, "case", "time", step=step, attributes=patients)
    found = history.index.assign(
        outcome=outcomes(pulse.CRF("event=return", 3, within="14D", **NO_RULES).fit(history), history)
    )
    assert found["outcome"].isna().equals(found["time"] + pd.Timedelta("14D") > events["time"].max())


def test_a_failure_that_ends_its_episode_is_forecast():
    lives = np.random.default_rng(0).integers(30, 80, 60)
    left = np.concatenate([np.arange(life)[::-1] for life in lives])
    log = {"engine": np.repeat(np.arange(60), lives), "hot": left <= 5, "failure": left == 0}
    model = pulse.CRF("failure", 3, within=5, episode="engine").fit(log)
    np.testing.assert_array_equal(model.predict(log)[left > 0], left[left > 0] <= 5)


def test_a_failure_that_a_last_row_follows_is_forecast_too():
    lives = np.random.default_rng(0).integers(30, 80, 60)
    left = np.concatenate([np.arange(life)[::-1] for life in lives]) - 1
    log = {"engine": np.repeat(np.arange(60), lives), "hot": left == 5, "failure": left == 0}
    model = pulse.CRF("failure", 5, within=5, episode="engine").fit(log)
    assert rule_set_of(model).class_counts[1] == 60 * 5


@pytest.mark.parametrize("outcomes", [np.arange(300) // 150, np.arange(300) % 3], ids=["sorted", "in turn"])
def test_cases_in_the_order_of_their_outcomes_are_still_forecast(outcomes):
    case = np.arange(1_800) // 6
    hints = np.where(np.random.default_rng(0).random(1_800) < 0.5, np.array(list("abc"))[outcomes[case]], "none")
    history = pulse.History({"case": case, "hint": hints}, "case", attributes={"case": range(300), "end": outcomes})
    assert pulse.CRF("end", 5).fit(history).score(history) > 0.85


@pytest.mark.parametrize("step", ["1h", None])
def test_an_attribute_is_its_episodes_outcome_and_no_condition(step):
    rng = np.random.default_rng(0)
    case = np.arange(6_000) // 10
    event = rng.choice(["note", "call", "complaint"], 6_000, p=[0.5, 0.43, 0.07])
    log = pd.DataFrame({"case": case, "time": pd.date_range("2024", periods=6_000, freq="2h"), "event": event})
    has_complained = (log["event"] == "complaint").groupby(case).cummax()
    is_lost = has_complained.groupby(case).max() | (rng.random(600) < 0.1)
    table = pd.DataFrame(
        {"case": range(600), "end": np.where(is_lost, "lost", "won"), "cost": 50.0 * is_lost + rng.normal(size=600)}
    )
    table.loc[::7, ["end", "cost"]] = None
    history = pulse.History(log, "case", "time", step=step, attributes=table)
    open_cases = pulse.History(log[:95], "case", "time", step=step)
    expected = has_complained[:95].groupby(case[:95]).max()

    classes = pulse.CRF("end", 5, exclude="cost").fit(history)
    assert classes.features_[0].conditions[0].value in (pulse.Ever("complaint"), pulse.Absent("complaint"))
    assert "end" not in classes.importances()
    assert (classes.forecast(open_cases)["lost"] > 0.9).tolist() == expected.tolist()
    numbers = pulse.Regressor("cost", 5, exclude="end").fit(history)
    assert (numbers.forecast(open_cases)["cost"] > 45).tolist() == expected.tolist()
    assert np.isnan(outcomes(numbers, history)).tolist() == (history.index["case"] % 7 == 0).tolist()


def test_a_lead_leaves_only_the_early_warning():
    rng = np.random.default_rng(0)
    early = rng.random(5_000) < 0.05
    late = rng.random(5_000) < 0.05
    log = {"early": early, "late": late, "fault": np.roll(early, 4) | np.roll(late, 1)}
    model = pulse.CRF("fault", 2, within=1, lead=3).fit(log)
    (rule,) = model.rules()["rule"]
    assert rule.endswith("→ fault = True within 1 step, after a lead of 3 steps more likely")
    np.testing.assert_array_equal(model.predict(log), early)
    assert model.importances().to_dict() == {"early": 1, "late": 0, "fault": 0}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"within": 0}, "within must be a whole number"),
        ({"within": "soon"}, "unless it is 'episode'"),
        ({"within": 2, "lead": -1}, "lead must be"),
        ({"lead": 2}, "Give that span too, with --within"),
        ({"within": 2, "given": "word"}, "Leave out given"),
        ({"within": 2, "scalars": "level"}, "no scalars"),
        ({"within": "90s"}, "no whole number of steps of 1 min"),
        ({"within": "1D"}, "observed for long enough"),
        ({"within": 20, "target": "state"}, "Name one kind of event"),
        ({"within": 2, "target": "model"}, "no within but 'episode'"),
        ({"within": 2, "target": "state=broken"}, "has no value 'broken'"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(settings, message):
    history = random_log(MEANINGS["clock"], [40, 40]).in_memory()
    with pytest.raises(ValueError, match=message):
        pulse.CRF(**{"target": "state=fail", "horizon": 3} | settings).fit(history)
