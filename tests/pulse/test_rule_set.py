"""The seams of the core: a source, a search and a rule set each work without the rest."""

import dataclasses
import math

import numpy as np
import pandas as pd
import pytest
from scipy import special

import pulse
from pulse._data.history import source_of
from pulse._execution.workers import Workers
from pulse._model.estimator import rule_set_of
from tests.pulse.logs import alarm_log, holds


@pytest.fixture(scope="module")
def model():
    return pulse.CRF("y", 3).fit(alarm_log())


def test_a_rule_set_scores_by_itself_and_without_the_target(model):
    frame = alarm_log(500, seed=1).drop(columns="y")
    rule_set = rule_set_of(model)
    (rule,) = rule_set.rules
    logits = rule_set.intercepts + np.outer(holds(frame, rule.conditions), [0, rule.weight])
    chances = rule_set.predict(source_of(pulse.History(frame)), Workers(1))
    np.testing.assert_allclose(chances, special.softmax(logits, axis=1))


def test_a_rule_set_cannot_be_changed(model):
    rule_set = rule_set_of(model)
    with pytest.raises(dataclasses.FrozenInstanceError):
        rule_set.rules = ()
    with pytest.raises(ValueError, match="read-only"):
        rule_set.intercepts[0] = math.nan
    model.features_.clear()
    model.intercepts_[:] = math.nan
    assert len(model.features_) == 1
    assert np.isfinite(model.predict_proba(alarm_log(10))).all()


@pytest.mark.parametrize("l1", ["significant", 0.01])
def test_screening_changes_nothing(l1):
    objective = pulse.CRFObjective("y", 3, l1=l1)
    basis = objective.prepare(pulse.History(alarm_log()))

    def n_plus(conjunctions):
        return pulse.AllLags().expand(conjunctions, basis)

    proposed = objective.screen({}, n_plus)
    assert proposed
    assert objective.screen({}, n_plus) == proposed


def test_one_event_is_scored_as_in_its_whole_log(model):
    frame = alarm_log(200, seed=2)
    one_by_one = [model.predict_proba(frame[row - 3 : row + 1])[-1] for row in range(3, 200)]
    np.testing.assert_array_equal(pd.DataFrame(one_by_one), model.predict_proba(frame)[3:])
