import numpy as np
import pandas as pd
import pytest
from scipy import special

import pulse
from tests.pulse.logs import ALARM_RULE, alarm_log, holds, shifted

MODES = ["significant", "cv", 1e-3, 0]


@pytest.fixture(scope="module")
def model():
    return pulse.CRF("y", 3).fit(pulse.History(alarm_log()))


def test_rules_report_support_and_rates(model):
    frame = alarm_log()
    rows = holds(frame, ALARM_RULE)
    assert model.rules().iloc[:, :5].to_dict("records") == [
        {
            "rule": "a = 2 (3 steps earlier) and b = on (1 step earlier) → y = 1 more likely",
            "weight": model.features_[0].weight,
            "support": rows.sum(),
            "rate_with": pytest.approx(frame["y"][rows].mean()),
            "rate_without": pytest.approx(frame["y"][~rows].mean()),
        }
    ]


def test_probabilities_follow_from_the_features():
    frame = alarm_log(1_000).assign(x=np.random.default_rng(1).normal(size=1_000), case=lambda f: f.index // 20)
    history = pulse.History(frame, episode="case")
    model = pulse.CRF(["y", "b"], 3, l1=0.004).fit(history)
    logits = np.tile(model.intercepts_, (len(frame), 1))
    for rule in model.features_:
        wanted = {condition.channel: condition.value for condition in rule.outcome}
        classes = [wanted.get("y", y) == y and wanted.get("b", b) == b for y, b in model.classes_]
        logits += rule.weight * np.outer(holds(frame, rule.conditions, "case"), classes)
    np.testing.assert_allclose(model.predict_proba(history), special.softmax(logits, axis=1))
    strengths = [rule.strength for rule in model.features_]
    assert strengths == sorted(strengths, reverse=True)


def test_of_two_named_classes_rules_speak_of_the_rare_one():
    frame = alarm_log().assign(y=lambda f: np.where(f["y"], "fail", "ok"))
    (rule,) = pulse.CRF("y", 3).fit(pulse.History(frame)).features_
    assert (rule.outcome, rule.weight > 0) == ((("y", 0, "fail"),), True)


@pytest.mark.parametrize("l1", MODES)
def test_a_perfect_predictor_and_a_constant_channel_give_finite_weights(l1):
    x = np.random.default_rng(0).integers(2, size=1_000)
    history = pulse.History({"x": x, "same": np.ones(1_000), "y": shifted(x, 1)})
    model = pulse.CRF("y", 2, l1=l1).fit(history)
    assert np.isfinite([rule.weight for rule in model.features_]).all()
    assert 0 <= model.log_loss(history) < 0.02
    assert np.isfinite(model.log_loss(pulse.History({"x": x, "same": np.ones(1_000), "y": 1 - shifted(x, 1)})))


@pytest.mark.parametrize("l1", MODES)
def test_a_constant_target_is_certain(l1):
    history = pulse.History(alarm_log(50).assign(y="ok"))
    model = pulse.CRF("y", 2, l1=l1).fit(history)
    assert model.predict_proba(history).tolist() == [[1.0]] * 50
    assert (model.log_loss(history), model.transform(history).shape, len(model.rules())) == (0, (50, 0), 0)


@pytest.mark.parametrize("l1", MODES)
@pytest.mark.parametrize("episodes", [np.arange(40), np.arange(40) // 2])
def test_a_horizon_beyond_every_episode_gives_the_base_rate(l1, episodes):
    history = pulse.History({"case": episodes, "y": [0, 0, 1, 1, 0, 1, 1, 0] * 5}, episode="case")
    np.testing.assert_allclose(pulse.CRF("y", 100, l1=l1).fit(history).predict_proba(history), 0.5, atol=1e-3)


def test_one_row_fits_and_predicts(model):
    history = pulse.History({"a": [2], "b": ["on"], "y": [1]})
    assert pulse.CRF("y", 5).fit(history).predict_proba(history).tolist() == [[1.0]]
    assert model.predict_proba(history)[0, 1] == pytest.approx(0.1, abs=0.02)


def test_an_unseen_symbol_satisfies_no_condition(model):
    history = pulse.History({"a": [2, 2, 9, 2, 2, 2, 2], "b": ["on", "on", "on", "new", "on", "on", "on"]})
    assert model.transform(history).toarray()[:, 0].tolist() == [0, 0, 0, 1, 0, 0, 1]


def test_an_unseen_target_has_a_stated_cost(model):
    history = pulse.History({"a": [0, 0], "b": ["on", "on"], "y": [0, 5]})
    with pytest.warns(UserWarning, match="1 rows have a target value that the fit never saw"):
        loss = model.log_loss(history)
    assert loss == pytest.approx((np.log(4_001) - np.log(model.predict_proba(history)[0, 0])) / 2)


def test_an_unseen_combination_of_targets_is_unseen():
    model = pulse.CRF(["p", "q"], 1).fit(pulse.History({"p": [0, 1], "q": [0, 1]}))
    with pytest.warns(UserWarning, match="3 rows"):
        loss = model.log_loss(pulse.History({"p": [0, 1, 7, 1, None], "q": [1, 0, 0, 1, 1]}))
    assert loss == pytest.approx((3 * np.log(3) + np.log(2)) / 4)


def test_prediction_names_a_channel_that_is_absent_or_retyped(model):
    with pytest.raises(ValueError, match="no column 'b'"):
        model.predict_proba(pulse.History({"a": [1]}))
    with pytest.raises(ValueError, match="'a' held values like 0 at the fit, but now like '2'"):
        model.predict_proba(pulse.History({"a": ["2"], "b": ["on"]}))


def test_an_unfitted_model_says_so():
    model = pulse.CRF("y", 3)
    assert not hasattr(model, "features_")
    with pytest.raises(ValueError, match="not fitted"):
        model.predict_proba(pulse.History(alarm_log(10)))


@pytest.mark.parametrize(
    "setting",
    [{"horizon": 0}, {"horizon": 4_097}, {"horizon": 2.5}, {"l1": -1}, {"l1": np.nan}, {"l1": "auto"}, {"lookahead": 3},
     {"bins": 1}, {"max_features": 10_001}],
)  # fmt: skip
def test_bad_settings_are_refused_at_once(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        pulse.CRF(**{"target": "y", "horizon": 3} | setting)


@pytest.mark.parametrize(
    ("n_symbols", "settings", "message"),
    [
        (70_000, {}, "70,000 symbols; the limit is 65,536"),
        (5_000, {"horizon": 1_000}, "limit of 4,000,000 conditions"),
        (5_000, {"horizon": 5, "lookahead": 2}, "the limit is 20,000"),
        (9_000, {"target": "x"}, "9,000 classes; the limit is 8,192"),
        (5, {"given": "Y"}, "cannot also be given"),
        (5, {"target": "blank"}, "No row has a value"),
        (5, {"target": []}, "1 to 6"),
    ],
)
def test_data_past_a_limit_is_refused(n_symbols, settings, message):
    steps = np.arange(2 * n_symbols)
    history = pulse.History(pd.DataFrame({"x": steps // 2, "y": steps % 2, "blank": np.nan}))
    with pytest.raises(ValueError, match=message):
        pulse.CRF(**{"target": "y", "horizon": 1} | settings).fit(history)


def test_the_search_stops_at_max_features():
    with pytest.warns(UserWarning, match="max_features=5"):
        model = pulse.CRF("y", 3, l1=1e-4, max_features=5).fit(pulse.History(alarm_log()))
    assert len(model.features_) == 5


def test_prediction_needs_the_episodes_that_the_fit_had():
    frame = alarm_log(100).assign(case=lambda f: f.index // 10)
    with pytest.raises(ValueError, match="fitted with episode='case'"):
        pulse.CRF("y", 3).fit(pulse.History(frame, "case")).predict_proba(pulse.History(frame))


def test_float32_symbols_match_after_widening():
    frame = alarm_log().assign(a=lambda f: (f["a"] / 10).astype(np.float32))
    model = pulse.CRF("y", 3).fit(pulse.History(frame))
    assert model.transform(pulse.History(frame.astype({"a": float}))).sum() == model.features_[0].support
