"""With defaults, the rules found are the true ones."""

import numpy as np
import pandas as pd
import pytest

import pulse
from pulse.datasets import planted_log
from tests.pulse.logs import ALARM_RULE, alarm_log, chance_target, found, shifted


def fit(columns, horizon, target="y", **settings):
    return pulse.CRF(target, horizon, **settings).fit(pulse.History(columns))


@pytest.mark.parametrize("seed", range(3))
def test_planted_rules_are_found_exactly(seed):
    log = planted_log(200_000, seed=seed)
    model = fit(log.columns(), 16)
    assert found(model) == log.rules
    assert np.diff([result.objective for result in model.rounds_]).max() <= 0


@pytest.mark.parametrize("rate", [0.5, 0.02, 0.0005])
@pytest.mark.parametrize("seed", range(4))
def test_noise_gives_no_rules(rate, seed):
    rng = np.random.default_rng(seed)
    columns = {f"c{n}": rng.integers(n, size=20_000) for n in (2, 8, 30, 1_000)} | {"x": rng.normal(size=20_000)}
    model = fit(columns | {"y": rng.random(20_000) < rate}, 8)
    assert model.features_ == []


def test_noise_of_many_classes_gives_no_rules():
    assert fit({"y": np.random.default_rng(0).zipf(1.5, 10_000) % 300}, 3).features_ == []


def test_a_rare_cause_of_a_rare_event_is_found():
    rng = np.random.default_rng(0)
    code = rng.integers(2_000, size=100_000)
    assert found(fit({"code": code, "y": chance_target(rng, shifted(code == 77, 5), 0.3, 0.0005)}, 8)) == {
        frozenset({("code", 5, 77)})
    }


def test_only_all_lags_reaches_a_lone_far_cause():
    rng = np.random.default_rng(0)
    x = rng.integers(4, size=5_000)
    columns = {"x": x, "y": chance_target(rng, shifted(x == 1, 40))}
    assert found(fit(columns, 50)) == {frozenset({("x", 40, 1)})}
    assert found(fit(columns, 50, expansion=pulse.Gradual())) == set()
    assert found(fit(columns, 50, expansion=pulse.Gradual(stride=40))) == {frozenset({("x", 40, 1)})}


def test_gradual_follows_a_chain_of_lags():
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=20_000)
    y = chance_target(rng, np.all([shifted(x == 1, lag) for lag in (1, 2, 3, 4)], axis=0))
    assert found(fit({"x": x, "y": y}, 6, expansion=pulse.Gradual())) == {
        frozenset(("x", lag, 1) for lag in (1, 2, 3, 4))
    }


@pytest.mark.parametrize("l1", ["significant", 0.02])
def test_lookahead_finds_conditions_that_only_matter_together(l1):
    rng = np.random.default_rng(0)
    columns = {f"c{n}": rng.integers(2, size=3_000) for n in range(6)}
    columns["y"] = shifted(columns["c0"], 2) ^ shifted(columns["c1"], 5)
    model = fit(columns, 6, l1=l1, lookahead=2)
    assert {(channel, lag) for rule in found(model) for channel, lag, _ in rule} == {("c0", 2), ("c1", 5)}
    assert model.log_loss(pulse.History(columns)) < 0.3


@pytest.mark.parametrize("l1", ["significant", "cv", 0.01])
def test_forty_events_that_always_occur_together_give_one_rule(l1):
    rng = np.random.default_rng(0)
    burst = rng.random(5_000) < 0.1
    columns = {f"e{n}": np.where(burst, "x", None) for n in range(40)} | {"y": chance_target(rng, shifted(burst, 2))}
    assert found(fit(columns, 3, l1=l1)) == {frozenset({("e0", 2, "x")})}


def test_a_flag_is_named_by_its_rare_side():
    rng = np.random.default_rng(0)
    flags = {name: rng.random(20_000) < 0.2 for name in ("raises", "lowers")}
    logits = 2 * shifted(flags["raises"], 1) - 2 * shifted(flags["lowers"], 2)
    model = fit(flags | {"y": rng.logistic(size=20_000) < logits}, 3)
    assert found(model) == {frozenset({("raises", 1, True)}), frozenset({("lowers", 2, True)})}


def test_a_slow_channel_is_blamed_at_its_true_lag_only():
    rng = np.random.default_rng(0)
    state = rng.integers(4, size=30_000)[np.cumsum(rng.random(30_000) < 0.1)]
    assert found(fit({"state": state, "y": chance_target(rng, shifted(state == 3, 6), 0.6)}, 12)) == {
        frozenset({("state", 6, 3)})
    }


def test_joint_targets_get_rules_on_the_channel_that_moves():
    model = fit(alarm_log(), 3, target=["y", "b"])
    assert found(model) == {ALARM_RULE}
    assert [condition.channel for condition in model.features_[0].outcome] == ["y"]
    assert model.classes_.tolist() == [(y, b) for y in (0, 1) for b in ("idle", "off", "on")]


def test_given_channels_count_at_lag_zero_and_no_others_do():
    frame = alarm_log().assign(y=lambda f: f["a"] == 1)
    assert found(fit(frame, 2)) == set()
    assert found(fit(frame, 2, given=["a"])) == {frozenset({("a", 0, 1)})}


def test_cv_predicts_many_weak_effects_better_than_significance():
    rng = np.random.default_rng(0)
    x = rng.integers(12, size=12_000)
    logits = sum(rng.normal(0, 0.3, 12)[shifted(x, lag, 0)] for lag in (7, 8, 9))
    frame = pd.DataFrame({"x": x, "y": rng.logistic(size=len(x)) < logits})
    significant, validated = (fit(frame[:3_000], 10, l1=l1) for l1 in ("significant", "cv"))
    held_out = pulse.History(frame[3_000:])
    assert validated.log_loss(held_out) < significant.log_loss(held_out) - 0.005
    assert validated.l1_ > 0


def test_cv_keeps_clean_rules_where_they_predict_best():
    model = fit(alarm_log(), 3, l1="cv")
    assert (model.l1_, found(model)) == ("significant", {ALARM_RULE})


def test_effects_that_add_up_are_not_mistaken_for_a_conjunction():
    log = planted_log(40_000, channels=6, symbols=2, horizon=4, rules=9, seed=1)
    lagged_channels = [
        {frozenset(condition[:2] for condition in rule) for rule in rules}
        for rules in (log.rules, found(fit(log.columns(), 4)))
    ]
    assert lagged_channels[0] == lagged_channels[1]


def test_cv_keeps_what_lookahead_found():
    rng = np.random.default_rng(0)
    columns = {f"c{n}": rng.integers(2, size=2_000) for n in range(4)}
    columns["y"] = chance_target(rng, shifted(columns["c0"], 2) != shifted(columns["c1"], 3))
    assert fit(columns, 4, l1="cv", lookahead=2).log_loss(pulse.History(columns)) < 0.36
