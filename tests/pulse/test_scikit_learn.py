import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline

import pulse
from tests.pulse.logs import ALARM_RULE, alarm_log, found, mixed_log

LAYOUT = {"episode": "case", "time": "time"}


@pytest.fixture(scope="module")
def shuffled():
    """The cause is three steps back. The rows are in no order."""
    return mixed_log().sample(frac=1, random_state=0)


@pytest.mark.parametrize("kind", [pulse.CRF, pulse.Regressor])
def test_a_clone_has_the_parameters_and_no_fit(kind):
    model = kind("y", 3, given=["a"], episode="case", expansion=pulse.Gradual(2)).fit(alarm_log().assign(case=0))
    twin = clone(model)
    assert twin.get_params() == model.get_params()
    assert (is_classifier(twin), is_regressor(twin)) == (kind is pulse.CRF, kind is pulse.Regressor)
    with pytest.raises(NotFittedError):
        twin.predict(alarm_log())


def test_set_params_counts_from_the_next_fit():
    frame = alarm_log()
    model = pulse.CRF("y", 3).fit(frame)
    before = model.predict_proba(frame)
    model.set_params(horizon=1)
    np.testing.assert_array_equal(model.predict_proba(frame), before)
    assert ALARM_RULE not in found(model.fit(frame))
    with pytest.raises(ValueError, match="no parameter 'horizn'"):
        model.set_params(horizn=2)
    with pytest.raises(ValueError, match="horizon"):
        model.set_params(horizon=-1).fit(frame)


@pytest.mark.parametrize("step", [None, "1min"])
def test_a_frame_gives_the_model_of_its_history_and_results_in_its_own_order(shuffled, step):
    history = pulse.History(shuffled.sort_index(), **LAYOUT, step=step)
    expected = pulse.CRF("y", 3).fit(history)
    model = pulse.CRF("y", 3, **LAYOUT, step=step).fit(shuffled)
    assert found(model) == found(expected)
    np.testing.assert_allclose(model.predict_proba(shuffled), expected.predict_proba(history)[shuffled.index])


def test_scores_are_accuracy_and_r2(shuffled):
    classifier = pulse.CRF("y", 3, **LAYOUT).fit(shuffled)
    regressor = pulse.Regressor("amount", 3, **LAYOUT).fit(shuffled)
    assert classifier.score(shuffled) == accuracy_score(shuffled["y"], classifier.predict(shuffled))
    assert regressor.score(shuffled) == pytest.approx(r2_score(shuffled["amount"], regressor.predict(shuffled)))


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (pulse.CRF("y", 1, **LAYOUT), None),
        (pulse.CRF("y", 1, **LAYOUT), "neg_log_loss"),
        (pulse.Regressor("amount", 1, **LAYOUT), None),
    ],
)
def test_a_grid_search_over_cases_finds_the_horizon(shuffled, model, scoring):
    search = GridSearchCV(model, {"horizon": [1, 2, 3]}, cv=GroupKFold(3), scoring=scoring, error_score="raise")
    search.fit(shuffled, shuffled[model.target], groups=shuffled["case"])
    assert search.best_params_ == {"horizon": 3}


def test_a_grid_search_needs_no_y(shuffled):
    search = GridSearchCV(pulse.CRF("y", 1, **LAYOUT), {"horizon": [1, 3]}, cv=GroupKFold(3), error_score="raise")
    assert search.fit(shuffled, groups=shuffled["case"]).best_params_ == {"horizon": 3}


def test_held_out_predictions_line_up_with_text_classes(shuffled):
    frame = shuffled.assign(y=shuffled["y"].map({0: "quiet", 1: "alarm"}))
    model = pulse.CRF("y", 3, **LAYOUT)
    predicted = cross_val_predict(model, frame, frame["y"], groups=frame["case"], cv=GroupKFold(3))
    assert accuracy_score(frame["y"], predicted) > 0.87


@pytest.mark.parametrize(
    ("first", "last", "least"),
    [
        (pulse.CRF("y", 3, **LAYOUT), LogisticRegression(), 0.87),
        (pulse.Regressor("amount", 3, **LAYOUT), LinearRegression(), 0.25),
    ],
)
@pytest.mark.parametrize("has_target", [True, False])
def test_rules_feed_a_pipeline(shuffled, first, last, least, has_target):
    y = shuffled[first.target]
    X = shuffled if has_target else shuffled.drop(columns=first.target)
    training = shuffled["case"] % 2 == 0
    pipeline = pickle.loads(pickle.dumps(make_pipeline(first, last).fit(X[training], y[training])))
    assert pipeline.score(X[~training], y[~training]) > least
    assert pipeline[:-1].get_feature_names_out().tolist() == pipeline[0].rules()["rule"].tolist()


def test_the_past_of_a_separate_y_is_no_condition():
    frame = pd.DataFrame({"x": np.random.default_rng(0).integers(3, size=1_000)})
    alternating = np.arange(1_000) % 2
    assert pulse.CRF("y", 2).fit(frame.assign(y=alternating)).features_
    assert not pulse.CRF("y", 2).fit(frame, alternating).features_


def test_a_pipeline_refuses_a_y_that_does_not_match_the_clock(shuffled):
    pipeline = make_pipeline(pulse.CRF("y", 3, **LAYOUT, step="5min"), LogisticRegression())
    with pytest.raises(ValueError, match="one row per step"):
        pipeline.fit(shuffled, shuffled["y"])


def test_a_history_of_another_layout_is_refused(shuffled):
    with pytest.raises(ValueError, match="episode"):
        pulse.CRF("y", 3, **LAYOUT).fit(pulse.History(alarm_log()))


def test_the_layout_is_saved(shuffled, tmp_path):
    model = pulse.CRF("y", 3, **LAYOUT, step="1min").fit(shuffled)
    model.save(tmp_path / "model")
    loaded = pulse.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(shuffled), model.predict_proba(shuffled))
    assert found(clone(loaded).fit(shuffled)) == found(model)


@pytest.mark.parametrize(("kind", "target"), [(pulse.CRF, "y"), (pulse.Regressor, "amount")])
def test_a_y_that_contradicts_the_target_column_is_refused(kind, target):
    frame = mixed_log(1_000)[["word", target]]
    other = frame[target].shift(-1, fill_value=0) if kind is pulse.CRF else 2 * frame[target]
    model = kind(target, 3).fit(frame, frame[target])
    for method in (model.fit, model.score):
        with pytest.raises(ValueError, match=f"y differs from the frame's column '{target}'"):
            method(frame, other)


def test_a_pipeline_may_use_the_rules_of_one_column_to_predict_another():
    frame = alarm_log()
    pipeline = make_pipeline(pulse.CRF("y", 3), LogisticRegression()).fit(frame, frame["b"])
    assert found(pipeline[0]) == {ALARM_RULE}
    assert pipeline.classes_.tolist() == ["idle", "off", "on"]


def test_the_repr_shows_what_is_not_the_default():
    assert repr(pulse.CRF("y", 1)) == "CRF(target='y', horizon=1, l1='significant')"
    assert repr(pulse.CRF("y", 3, episode="case")) == "CRF(target='y', horizon=3, l1='significant', episode='case')"


def test_a_subclass_with_other_arguments_prints():
    class Preset(pulse.CRF):
        def __init__(self, horizon=3, **settings):
            super().__init__("y", horizon, **settings)

    assert repr(Preset(bins=7)) == "Preset(target='y', horizon=3, l1='significant', bins=7)"


@pytest.mark.parametrize("target", ["y", "Y", ["y"], "y=1"])
def test_opposite_labels_are_refused_however_the_target_is_named(target):
    frame = alarm_log()
    model = pulse.CRF(target, 3).fit(frame, frame["y"])
    with pytest.raises(ValueError, match="y differs"):
        model.score(frame, 1 - frame["y"])


@pytest.mark.parametrize("in_the_frame", [True, False])
@pytest.mark.parametrize("as_flag", [True, False])
def test_an_event_takes_its_column_or_a_flag_as_y(in_the_frame, as_flag):
    frame = alarm_log()
    y = frame["b"] == "on" if as_flag else frame["b"]
    model = pulse.CRF("b=on", 2).fit(frame if in_the_frame else frame.drop(columns="b"), y)
    assert model.predict_proba(frame).mean(axis=0) == pytest.approx([2 / 3, 1 / 3], abs=0.03)


def test_a_saved_model_has_the_settings_of_its_fit(tmp_path):
    frame = mixed_log(1_000)
    model = pulse.CRF("y", 3, step=pd.offsets.Minute(1), **LAYOUT).fit(frame)
    model.set_params(horizon=1, l1="bad").save(tmp_path / "model")
    loaded = pulse.load(tmp_path / "model")
    assert (loaded.horizon, loaded.l1, loaded.step) == (3, "significant", pd.Timedelta("1min"))
