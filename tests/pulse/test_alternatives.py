"""A rule that the data cannot tell from another names it."""

import numpy as np
import pandas as pd
import pytest
from distributed import Client

import pulse
from pulse import Absent, AtLeast, Condition, Ever, Last, OneOf, Window
from pulse._data import chunk
from pulse._model.estimator import task_of
from pulse._model.preparing import search_for
from pulse._model.run import Run
from pulse._search.alternatives import MAX_ALTERNATIVES, alternatives
from pulse.datasets import planted_log
from tests.pulse.logs import ALARM_RULE, alarm_log, chance_target, local_cluster, shifted, write_parquet

N = 6_000


def finished(model, log):
    task = task_of(model, log)
    search = search_for(task.problem())
    search.run(task.expansion)
    return search


def wordings(search):
    """Of the strongest rule: its own conditions, and then its alternatives."""
    strongest = int(search.loss().strengths(search.fit.x).argmax())
    own = search.translator.conjunction(search.fit.keys[strongest][0])
    return [frozenset(each) for each in (own, *alternatives(search)[strongest])]


def assert_worded(search, *expected):
    found = wordings(search)
    assert len(found) == len(expected)
    assert set(found) == set(map(frozenset, expected))


def alarm_with(condition):
    return {condition, ("b", 1, "on")}


@pytest.mark.parametrize("settings", [{}, {"conditions": "rich"}], ids=["bits", "intervals"])
@pytest.mark.parametrize(
    ("copy", "condition"),
    [
        (lambda a: a, ("copy", 3, 2)),
        (lambda a: np.array(list("zyxw"))[a], ("copy", 3, "x")),
        (lambda a: shifted(a, 2, 0), ("copy", 1, 2)),
        (lambda a: np.roll(a, -1), ("copy", 4, 2)),
    ],
    ids=["exact", "renamed", "later", "earlier"],
)
def test_a_copy_of_a_channel_is_named(copy, condition, settings):
    log = alarm_log()
    log["copy"] = copy(log["a"].to_numpy())
    assert_worded(finished(pulse.CRF("y", 4, **settings), log), ALARM_RULE, alarm_with(condition))


@pytest.mark.parametrize("is_numeric", [False, True])
@pytest.mark.parametrize(("n_changed", "is_named"), [(1, True), (40, False)])
def test_a_near_copy_is_named_only_while_the_data_cannot_tell(n_changed, is_named, is_numeric):
    rng = np.random.default_rng(0)
    a = rng.integers(4, size=N)
    cause = shifted(a == 2, 1)
    y = 1_000 * rng.normal(1.5 * cause) if is_numeric else chance_target(rng, cause, 0.7, 0.2)
    copy = a.copy()
    copy[np.flatnonzero(a == 2)[:n_changed]] = 0
    model = (pulse.Regressor if is_numeric else pulse.CRF)("y", 2)
    assert len(wordings(finished(model, {"a": a, "copy": copy, "y": y}))) == 1 + is_named


def test_independent_channels_have_none():
    search = finished(pulse.CRF("y", 16), planted_log(30_000).columns())
    assert search.fit.keys
    assert alternatives(search) == [()] * len(search.fit.keys)


def test_a_fit_without_rules_has_none():
    assert alternatives(finished(pulse.CRF("y", 2), alarm_log()[["y"]])) == []


def test_an_excluded_copy_is_not_named():
    log = alarm_log().assign(copy=lambda frame: frame["a"])
    assert_worded(finished(pulse.CRF("y", 4, exclude="copy"), log), ALARM_RULE)


@pytest.mark.parametrize(("given", "others"), [((), []), ("copy", [alarm_with(("copy", 0, 2))])])
def test_the_present_step_is_named_only_if_given(given, others):
    log = alarm_log().assign(copy=lambda frame: shifted(frame["a"], 3, 0))
    assert_worded(finished(pulse.CRF("y", 4, given=given), log), ALARM_RULE, *others)


def test_the_closest_few_are_named():
    log = alarm_log()
    near = log["a"].copy()
    near[np.flatnonzero(log["a"] == 2)[:3]] = 0
    copies = {f"copy {number}": log["a"] for number in range(5)}
    found = wordings(finished(pulse.CRF("y", 4), log.assign(near=near, **copies)))
    assert len(set(found)) == 1 + MAX_ALTERNATIVES
    assert len({"near" in {channel for channel, _, _ in each} for each in found[1:]}) == 1


@pytest.mark.parametrize("slope", [1.8, -1.8])
@pytest.mark.parametrize("settings", [{"thresholds": True}, {"conditions": "rich"}], ids=["bits", "intervals"])
def test_a_threshold_is_named_in_other_units_although_only_one_channel_has_finer_bins(settings, slope):
    rng = np.random.default_rng(0)
    celsius = rng.normal(20, 5, N).round(2)
    log = pd.DataFrame({"celsius": celsius, "other": slope * celsius + 32})
    log["y"] = chance_target(rng, shifted(celsius >= 26.3, 2))
    search = Run(task_of(pulse.CRF("y", 3, **settings), log)).search()
    (own,), (other,) = wordings(search)
    assert {own.channel, other.channel} == {"celsius", "other"}
    assert own.lag == other.lag == 2
    rows = [log[each.channel].between(each.value.left, each.value.right, "left") for each in (own, other)]
    assert rows[0].equals(rows[1])


def test_two_events_that_always_come_together_on_a_clock():
    rng = np.random.default_rng(0)
    occurs = {"open": rng.random(N) < 0.1, "noise": rng.random(N) < 0.3}
    occurs["beep"] = occurs["open"]
    occurs["fault"] = rng.random(N) < np.where(shifted(occurs["open"], 2), 0.8, 0.05)
    event, step = np.nonzero(list(occurs.values()))
    history = pulse.History({"time": step, "event": np.array(list(occurs))[event]}, time="time", step=1)
    assert_worded(finished(pulse.CRF("event=fault", 3), history), {("event", 2, "open")}, {("event", 2, "beep")})


def rich_log():
    """`copy` renames `a`, and `late` repeats `b` two steps later. Both are mostly missing."""
    rng = np.random.default_rng(0)
    a, b = rng.choice(np.array([*"pqrs", None]), (2, N), p=[0.06] * 4 + [0.76])
    log = pd.DataFrame({"case": np.arange(N) // 40, "a": a, "b": b})
    log.loc[np.arange(N) % 40 >= 38, "b"] = None
    return log.assign(copy=log["a"].str.upper(), late=log["b"].shift(2))


@pytest.mark.parametrize(
    ("own", "other"),
    [
        (("a", Window(3, 7), "p"), ("copy", Window(3, 7), "P")),
        (("b", Window(3, 7), "p"), ("late", Window(1, 5), "p")),
        (("late", Window(2, 6), "p"), ("b", Window(4, 8), "p")),
        (("a", Window(1, 9), AtLeast(2, "p")), ("copy", Window(1, 9), AtLeast(2, "P"))),
        (("a", Window(1, 7), Absent("p")), ("copy", Window(1, 7), Absent("P"))),
        (("a", None, Ever("p")), ("copy", None, Ever("P"))),
        (("a", None, Last("p")), ("copy", None, Last("P"))),
        (("a", 2, OneOf([*"pq"])), ("copy", 2, OneOf([*"PQ"]))),
        (("a", Window(2, 4), OneOf([*"pq"])), ("copy", Window(2, 4), OneOf([*"PQ"]))),
    ],
)
def test_a_rich_condition_is_said_of_the_copy(own, other):
    log = rich_log().assign(y=0)
    log.loc[0, "y"] = 1
    model = pulse.CRF("y", 10, conditions="rich")
    encoded = task_of(model, pulse.History(log, episode="case")).problem().labels.encoded
    holds = encoded.evaluate([encoded.vocabulary.ids([Condition(*own)])]).toarray()[:, 0]
    log["y"] = chance_target(np.random.default_rng(1), holds, 0.95, 0.02)
    found = wordings(finished(model, pulse.History(log, episode="case")))
    assert len(found) == 2
    if found[0] not in ({own}, {other}):  # an absence may be told by its complement
        own, other = ((channel, lag, value.value) for channel, lag, value in (own, other))
    assert set(found) == {frozenset([own]), frozenset([other])}


def test_a_window_in_time_is_moved_with_its_copy():
    rng = np.random.default_rng(0)
    fault = rng.random(N) < 0.02
    cause = np.any([shifted(fault, lag) for lag in range(10, 21)], axis=0)
    log = {"time": pd.date_range("2026", periods=N, freq="1h"), "y": chance_target(rng, cause, 0.9, 0.02)}
    log |= {"fault": np.where(fault, "on", None), "alarm": np.where(shifted(fault, 1), "on", None)}
    search = finished(pulse.CRF("y", "5D", exclude="y"), pulse.History(log, time="time", step="1h"))
    hour = pd.Timedelta("1h")
    assert_worded(
        search, {("fault", Window(10 * hour, 20 * hour), "on")}, {("alarm", Window(9 * hour, 19 * hour), "on")}
    )


def test_a_copy_of_an_attribute_is_named():
    rng = np.random.default_rng(0)
    model = rng.integers(4, size=150)
    cases = pd.DataFrame({"case": range(150), "model": np.array([*"abcd"])[model], "maker": np.array([*"wxyz"])[model]})
    case = np.arange(N) // 40
    log = pd.DataFrame({"case": case, "y": chance_target(rng, model[case] == 1)})
    search = finished(pulse.CRF("y", 2, exclude="y"), pulse.History(log, episode="case", attributes=cases))
    assert_worded(search, {("model", None, "b")}, {("maker", None, "x")})


def test_a_condition_beside_a_scalar_is_replaced():
    rng = np.random.default_rng(0)
    a = rng.integers(3, size=N)
    load = rng.normal(size=N)
    log = {"a": a, "copy": a, "load": load, "y": rng.normal(3 * shifted(load * (a == 1), 1, 0))}
    own, other = wordings(finished(pulse.Regressor("y", 1, scalars="load"), log))
    assert own ^ other == {("a", 1, 1), ("copy", 1, 1)}


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_threads_disk_and_cluster_agree(tmp_path, monkeypatch):
    monkeypatch.setattr(chunk, "SHARD_STEPS", 256)
    log = alarm_log().assign(copy=lambda frame: frame["a"])
    write_parquet(log, tmp_path / "log.parquet")
    stored = pulse.History.read(tmp_path / "log.parquet", in_memory=False)
    expected = ALARM_RULE, alarm_with(("copy", 3, 2))
    assert_worded(finished(pulse.CRF("y", 4, n_threads=2), log), *expected)
    assert_worded(finished(pulse.CRF("y", 4), stored), *expected)
    with local_cluster(tmp_path, n_workers=1, processes=False) as cluster, Client(cluster) as client:
        assert_worded(finished(pulse.CRF("y", 4, client=client), stored), *expected)


def test_a_copy_is_named_at_one_far_lag_of_a_long_horizon():
    rng = np.random.default_rng(0)
    event = rng.random(N) < 0.02
    time = pd.date_range("2024-01-01", periods=N, freq="h")
    log = pd.DataFrame({"time": time, "event": event, "copy": event, "y": chance_target(rng, shifted(event, 24))})
    (rule,) = pulse.CRF("y", "60D", time="time", step="1h").fit(log).features_
    assert rule.alternatives == ((("copy", pd.Timedelta("1D"), True),),)
