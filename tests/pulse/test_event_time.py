"""Conditions in each meaning of a lag, against their definitions, with shards and chunks made small."""

import copy
import io
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import pulse
from pulse import Absent, Age, AtLeast, Condition, Ever, First, Last, OneOf, Window
from pulse._data import chunk
from pulse._data.history import source_of
from pulse._model import layout
from pulse._model.estimator import rule_set_of
from tests.pulse.slow_conditions import MEANINGS, MINUTE, ORIGIN, Meaning, random_log

SHARD_STEPS = 12
CHUNK_ROWS = 96
# One episode spans three chunks, one ends just where a chunk does, and many are shorter than a shard.
LENGTHS = (3, 1, 200, 84, *[1, 2, 7, 4, 13] * 3)
HORIZON = 12

in_each_meaning = pytest.mark.parametrize("meaning", MEANINGS.values(), ids=MEANINGS)
CLOCK = MEANINGS["clock"]


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(chunk, "SHARD_STEPS", SHARD_STEPS)


@cache
def blank_model(meaning, kind=pulse.CRF):
    """Fitted, so that it knows the channels, but with no rules."""
    target = "state=fail" if kind is pulse.CRF else "amount"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunk, "SHARD_STEPS", 4_096)
        model = kind(target, meaning.lag(HORIZON), l1=1e3, max_order=1, n_threads=1)
        return model.fit(random_log(meaning, LENGTHS).in_memory())


def with_rules(model, conjunctions):
    rule_set = rule_set_of(model)
    (outcome,) = rule_set.target.terms.numbers
    weights = np.random.default_rng(0).normal(0, 0.3, len(conjunctions))
    rules = [pulse.Rule(each, outcome, weight, 0, 0, 0, 0) for each, weight in zip(conjunctions, weights, strict=True)]
    model = copy.copy(model)
    model._fitted_rules = replace(rule_set, rules=tuple(rules))
    return model


def every_kind(meaning):
    lag = meaning.lag
    recent = Window(lag(meaning.nearest), lag(4))
    distant = Window(lag(3), lag(HORIZON))
    bins = blank_model(meaning).channels_["level"]
    high = pd.Interval(bins[len(bins) // 2].left, np.inf, closed="left")
    conditions = []
    for channel, event in [("word", "a"), ("word", OneOf(["a", "c"])), ("level", high)]:
        conditions += [(channel, each, event) for each in (0, lag(meaning.nearest), lag(3), recent, distant)]
        conditions += [(channel, each, AtLeast(2, event)) for each in (recent, distant, None)]
        conditions += [(channel, each, Absent(event)) for each in (recent, distant, None)]
        conditions += [(channel, None, each) for each in (Ever(event), First(event), Last(event), AtLeast(32, event))]
    conditions += [("rare", None, kind(event)) for kind in (Ever, Absent, First, Last) for event in "xy"]
    conditions += [("rare", None, AtLeast(3, OneOf(["x", "y"]))), ("model", None, "q")]
    conditions += [("model", None, OneOf(["p", "r"])), ("case", lag(2), pulse.START), ("case", distant, pulse.START)]
    conditions += [("case", lag(age), Age(reached)) for age in (2, 120) for reached in (True, False)]
    return [Condition(*each) for each in conditions]


@cache
def model_of_every_kind(meaning, kind=pulse.CRF):
    """Each alone, and some in twos and threes."""
    rng = np.random.default_rng(0)
    conditions = every_kind(meaning)
    joined = [tuple(conditions[i] for i in rng.permutation(len(conditions))[:size]) for size in [2, 2, 3] * 15]
    return with_rules(blank_model(meaning, kind), [*combinations(conditions, 1), *joined])


def wrong_rules(model, history, log):
    found = model.transform(history).toarray().T
    return [
        rule.conditions
        for rule, column in zip(model.features_, found, strict=True)
        if not np.array_equal(column, np.all([log.holds(each) for each in rule.conditions], axis=0))
    ]


def assert_same_rules(model, other):
    """But for the order in which sums were taken."""
    rules, others = ({rule.conditions: rule for rule in each.features_} for each in (model, other))
    assert rules
    assert rules.keys() == others.keys()
    for conditions, rule in rules.items():
        assert rule.support == others[conditions].support
        assert rule.weight == pytest.approx(others[conditions].weight, abs=1e-3)


@in_each_meaning
@pytest.mark.no_cover
def test_every_kind_holds_where_its_definition_says(meaning, tmp_path):
    log = random_log(meaning, LENGTHS, seed=1, unseen=True)
    model = model_of_every_kind(meaning)
    assert wrong_rules(model, log.in_memory(), log) == []
    assert wrong_rules(model, log.on_disk(tmp_path), log) == []


@in_each_meaning
def test_ties_at_every_boundary_and_rows_in_any_order_change_nothing(meaning, tmp_path):
    log = random_log(meaning, (CHUNK_ROWS + 20, 15), seed=2)
    minutes = (np.arange(len(log.frame)) + 2) // 4
    log.frame = log.frame.assign(time=ORIGIN + pd.to_timedelta(minutes, "min")).sample(frac=1, random_state=0)
    model = model_of_every_kind(meaning)
    assert wrong_rules(model, log.in_memory(), log) == []
    assert wrong_rules(model, log.on_disk(tmp_path), log) == []


def test_a_model_of_several_tables_hides_the_ties_of_one_table_too(tmp_path):
    log = random_log(Meaning(), (CHUNK_ROWS + 20,))
    log.frame = log.frame.assign(time=ORIGIN + pd.to_timedelta((log.frame.index + 2) // 4, "min"), table=0)
    as_fitted = replace(log, meaning=MEANINGS["tables"])
    model = model_of_every_kind(as_fitted.meaning)
    assert wrong_rules(model, log.in_memory(), as_fitted) == []
    assert wrong_rules(model, log.on_disk(tmp_path), as_fitted) == []


def test_a_model_of_several_tables_takes_rows_without_times_in_their_order():
    log = random_log(Meaning(), (40, 9))
    history = pulse.History(log.tables[0].drop(columns="time"), "case", attributes=log.attributes)
    assert wrong_rules(model_of_every_kind(MEANINGS["tables"]), history, log) == []


@in_each_meaning
def test_the_rules_of_a_fit_have_the_support_that_their_definitions_give(meaning, monkeypatch):
    monkeypatch.setattr(chunk, "SHARD_STEPS", 200)
    log = random_log(meaning, LENGTHS)
    model = pulse.Regressor("amount", meaning.lag(4), conditions="rich", l1=0.3, max_order=2, given="rare")
    rules = model.fit(log.in_memory()).features_
    has_amount = np.array([bool(step.own) for step in log.steps])
    assert rules
    for rule in rules:
        assert rule.support == np.all([has_amount, *map(log.holds, rule.conditions)], axis=0).sum()


@pytest.mark.parametrize("lengths", [(CHUNK_ROWS, 110, 1, 7), (110,)], ids=["many episodes", "one episode"])
def test_skipping_quiet_steps_gives_the_loss_of_visiting_them(lengths, tmp_path):
    """Where there are several episodes, their first steps are context only, even in a chunk that has just one."""
    log = random_log(CLOCK, lengths, seed=3)
    model = model_of_every_kind(CLOCK)
    failed = log.holds(("state", 0, "fail"))
    chances = model.predict_proba(log.in_memory())[np.arange(len(failed)), failed.astype(int)]
    counts = [len(lengths) == 1 or bool(step.earlier) for step in log.steps]
    expected = pytest.approx(-np.log(chances[counts]).mean(), rel=1e-12)
    assert model.log_loss(log.in_memory()) == expected
    assert model.log_loss(log.on_disk(tmp_path)) == expected


def test_a_squared_error_on_a_clock_is_over_the_steps_that_have_a_number():
    log = random_log(CLOCK, LENGTHS, seed=3)
    model = model_of_every_kind(CLOCK, pulse.Regressor)
    pairs = zip(log.steps, model.predict(log.in_memory()), strict=True)
    errors = [np.mean([row["amount"] for row in step.own]) - predicted for step, predicted in pairs if step.own]
    assert model.mean_squared_error(log.in_memory()) == pytest.approx(np.square(errors).mean())


@pytest.mark.parametrize("meaning", [Meaning(), CLOCK], ids=["rows", "clock"])
@pytest.mark.parametrize(
    "model",
    [pulse.CRF("state=fail", 4), pulse.CRF("state=fail", 4, l1=0.01), pulse.Regressor("amount", 4)],
    ids=repr,
)
def test_a_fit_on_shards_of_events_is_the_one_on_bits(model, meaning, monkeypatch):
    monkeypatch.setattr(chunk, "SHARD_STEPS", 512)
    history = replace(random_log(meaning, LENGTHS * 2), attributes=None).in_memory()
    assert not layout.prefers_intervals(source_of(history))
    on_bits = copy.copy(model).fit(history)
    monkeypatch.setattr(layout, "prefers_intervals", lambda _: True)
    assert_same_rules(copy.copy(model).fit(history), on_bits)


@pytest.mark.parametrize(
    ("kind", "name"),
    [(pulse.CRF, "clock"), (pulse.CRF, "tables"), (pulse.Regressor, "clock"), (pulse.Regressor, "duration")],
)
def test_a_log_on_disk_is_scored_as_in_memory(kind, name, tmp_path):
    meaning = MEANINGS[name]
    log = random_log(meaning, (CHUNK_ROWS + 4, 1, 10), seed=4)
    model = model_of_every_kind(meaning, kind)
    whole = log.in_memory()
    stored = log.on_disk(tmp_path)
    own_methods = ["predict_proba", "log_loss"] if kind is pulse.CRF else ["mean_squared_error"]
    for method in ["predict", "score", *own_methods]:
        np.testing.assert_array_equal(getattr(model, method)(stored), getattr(model, method)(whole), method)
    assert (model.transform(stored) != model.transform(whole)).nnz == 0


@pytest.mark.parametrize("name", ["duration on a clock", "duration"])
def test_the_command_predicts_from_disk_as_the_model_does_in_memory(name, run_pulse, tmp_path, monkeypatch):
    meaning = MEANINGS[name]
    log = random_log(meaning, (CHUNK_ROWS + 4, 1, 10), seed=4)
    model = model_of_every_kind(meaning)
    model.save("model")
    log.attributes.to_csv("cases.csv", index=False)
    command = ["predict", "model", *map(str, log.write(tmp_path)), "--attributes", "cases.csv"]
    status, in_memory, _ = run_pulse(*command)
    assert status == 0
    table = pd.read_csv(io.StringIO(in_memory), parse_dates=["time"])
    assert table["time"].tolist() == [ORIGIN + step.minute * MINUTE for step in log.steps]
    np.testing.assert_allclose(table["P(state=fail)"], model.predict_proba(log.in_memory())[:, 1], atol=1e-5)
    monkeypatch.setattr("pulse._data.files.MAX_CELLS_IN_MEMORY", 0)
    assert run_pulse(*command)[:2] == (0, in_memory)


@pytest.mark.parametrize(
    ("kind", "name"),
    [(pulse.CRF, "clock"), (pulse.CRF, "duration"), (pulse.CRF, "tables"), (pulse.Regressor, "duration on a clock")],
)
def test_a_fit_is_the_same_on_two_threads_and_from_disk(kind, name, tmp_path, monkeypatch):
    monkeypatch.setattr(chunk, "SHARD_STEPS", 40)
    meaning = MEANINGS[name]
    log = random_log(meaning, (330, 1, 40, 7))
    target = "state=fail" if kind is pulse.CRF else "amount"

    def rules(history, n_threads):
        settings = {
            "conditions": "rich",
            "exclude": ["level", "amount", "rare"],
            "max_order": 1,
            "n_threads": n_threads,
        }
        return kind(target, meaning.lag(3), **settings).fit(history).features_

    expected = rules(log.in_memory(), 1)
    assert expected
    assert rules(log.in_memory(), 2) == expected
    assert rules(log.on_disk(tmp_path), 1) == expected


@in_each_meaning
def test_later_rows_never_change_an_earlier_prediction(meaning):
    log = random_log(meaning, (60, 45, 5), seed=5)
    model = model_of_every_kind(meaning)
    cut = 40
    is_later = log.frame["time"] > ORIGIN + cut * MINUTE
    others = random_log(meaning, (60, 45, 5), seed=6).frame.assign(time=log.frame["time"] + 3 * MINUTE)
    shortened = replace(log, frame=log.frame[~is_later])
    changed = replace(log, frame=pd.concat([shortened.frame, others[is_later]]))
    early = [(step.case, step.minute) for step in shortened.steps]

    def early_predictions(log):
        return model.predict_proba(log.in_memory())[[(step.case, step.minute) in early for step in log.steps]]

    expected = early_predictions(shortened)
    np.testing.assert_array_equal(early_predictions(log), expected)
    np.testing.assert_array_equal(early_predictions(changed), expected)


def test_with_a_duration_a_prediction_does_not_depend_on_the_time_of_its_own_row():
    log = random_log(MEANINGS["duration"], (40,))
    model = model_of_every_kind(log.meaning)

    def last_prediction(wait):
        last = log.frame[-1:].assign(time=log.frame["time"].max() + wait * MINUTE)
        return model.predict_proba(replace(log, frame=pd.concat([log.frame, last])).in_memory())[-1]

    np.testing.assert_array_equal(last_prediction(1), last_prediction(500))


def repairs_and_states():
    rng = np.random.default_rng(0)
    minutes = np.flatnonzero(rng.random(2_000) < 0.4)
    states = pd.DataFrame({"case": minutes // 500, "time": ORIGIN + pd.to_timedelta(minutes, "min")})
    states["state"] = rng.choice(["ok", "fail"], len(states), p=[0.8, 0.2])
    repairs = states.loc[states["state"] == "fail", ["case", "time"]].assign(repair="fan")
    return [repairs, states]


@pytest.mark.parametrize("order", [1, -1], ids=["repairs first", "failures first"])
@pytest.mark.parametrize(("step", "horizon"), [("1min", 5), (None, 5), (None, "5min"), ("1min", "5min")])
def test_a_failure_that_is_also_logged_as_a_repair_makes_no_rule(step, horizon, order, monkeypatch):
    monkeypatch.setattr(chunk, "SHARD_STEPS", 512)
    history = pulse.History(repairs_and_states()[::order], "case", "time", step=step)
    assert pulse.CRF("state=fail", horizon).fit(history).features_ == []


def test_in_one_table_the_order_of_tied_rows_counts(monkeypatch):
    monkeypatch.setattr(chunk, "SHARD_STEPS", 512)
    history = pulse.History(pd.concat(repairs_and_states()), "case", "time")
    assert pulse.CRF("state=fail", 5).fit(history).features_[0].conditions == (("repair", 1, "fan"),)
