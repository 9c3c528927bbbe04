"""Targets with many classes, whose likelihood and search keep no number for each class of each row."""

import numpy as np
import pandas as pd
import pytest

import pulse
from pulse._crf import elimination, sparse_softmax
from pulse._crf.likelihood import Likelihood
from pulse._data import chunk
from pulse._dependence.fitted_axes import axes_for
from pulse._dependence.sums import Contrast, contrast_sums
from pulse._model.estimator import task_of
from pulse._search.candidates import Candidates
from tests.pulse.logs import alarm_log

N_KINDS = 120


@pytest.fixture(scope="module")
def successors():
    return np.random.default_rng(1).permutation(N_KINDS)


@pytest.fixture(scope="module")
def log(successors):
    """Kinds follow Zipf's law, and each has a usual successor."""
    rng = np.random.default_rng(0)
    chances = 1 / np.arange(5, N_KINDS + 5)
    event = rng.choice(N_KINDS, 5_000, p=chances / chances.sum())
    for row in np.flatnonzero(rng.random(len(event)) < 0.3):
        event[row] = successors[event[row - 1]]
    return pd.DataFrame({"event": event, "load": rng.normal(size=len(event))})


@pytest.fixture(scope="module")
def model(log):
    return pulse.CRF("event", 2).fit(log)


@pytest.fixture
def densely(monkeypatch):
    return lambda: monkeypatch.setattr(sparse_softmax, "MIN_CLASSES", 10**6)


def weights_of(model):
    return {(rule.conditions, rule.outcome): rule.weight for rule in model.features_}


def some_features(problem):
    """They overlap, and share conjunctions and classes."""
    rng = np.random.default_rng(0)
    conditions = np.r_[problem.basis[:4], problem.basis[-8:]]
    keys = {(tuple(sorted(rng.choice(conditions, 1 + n % 2, replace=False).tolist())), n % 7) for n in range(40)}
    return sorted(keys), np.r_[problem.intercepts(), rng.normal(0, 2, len(keys))]


@pytest.mark.parametrize("scalars", [(), "load"])
def test_the_sparse_likelihood_is_the_dense_one(log, densely, scalars):
    problem = task_of(pulse.CRF("event", 2, scalars=scalars), log).problem()
    keys, x = some_features(problem)

    def figures():
        loss = problem.loss(keys, ridge=0.1)
        covariance, _ = loss.covariance(x, np.arange(len(x)) % 5 > 0, exact=True)
        return (
            *loss(x),
            loss.total(lambda softmax: softmax.curvature(x)),
            covariance,
            loss.strengths(x),
            loss.squared_error(x),
        )

    sparse = figures()
    densely()
    for found, expected in zip(sparse, figures(), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-8)


def test_sparse_sums_over_candidates_and_blocks_are_the_dense_ones(log, densely, monkeypatch):
    monkeypatch.setattr(chunk, "SHARD_STEPS", 1_024)
    problem = task_of(pulse.CRF("event", 2), log).problem().held_out(inside=False)
    keys, x = some_features(problem)
    offers = {(): problem.basis, keys[0][0]: problem.basis}
    contrasts = [Contrast(ids, ids[1:], term) for ids, term in [*keys, (keys[0][0], N_KINDS - 1)]]

    def figures():
        errors = problem.loss(keys).errors(x)
        tables = [table[np.arange(len(batch.added))] for batch, table in Candidates(problem).tables(offers, errors)]
        (sums,) = contrast_sums(problem.labels, errors, contrasts, axes_for(problem.labels, errors, [0]))
        return errors.is_sparse, np.vstack(tables), *sums

    is_sparse, *sparse = figures()
    densely()
    is_still_sparse, *dense = figures()
    assert (is_sparse, is_still_sparse) == (True, False)
    for found, expected in zip(sparse, dense, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-8)


def test_the_rules_are_the_usual_successors(model, successors):
    rules = {
        (each.lag, successors[each.value] == rule.outcome[0].value)
        for rule in model.features_
        for each in rule.conditions
    }
    assert rules == {(1, True)}
    assert len(model.features_) > N_KINDS / 3


def test_the_lasso_ends_at_the_dense_optimum(log, densely):
    sparse = pulse.CRF("event", 1, l1=2e-3).fit(log)
    densely()
    dense = pulse.CRF("event", 1, l1=2e-3).fit(log)
    assert sparse.features_
    assert weights_of(sparse) == pytest.approx(weights_of(dense), abs=1e-4)


def test_suspects_that_are_tried_together_fare_as_they_would_alone(log, monkeypatch):
    evaluations = []
    evaluate = Likelihood.__call__
    monkeypatch.setattr(Likelihood, "__call__", lambda self, x: evaluations.append(1) or evaluate(self, x))
    problem = task_of(pulse.CRF("event", 1), log[["event"]]).problem()
    pairs = list(dict.fromkeys(zip(log["event"][:300], log["event"][1:301], strict=True)))
    keys = [(problem.vocabulary.ids([("event", 1, before)]), after) for before, after in pairs]

    def eliminated():
        evaluations.clear()
        start = np.r_[problem.intercepts(), np.zeros(len(keys))]
        x, _ = problem.loss(keys, ridge=0.1).eliminate(start, np.full(len(keys), 15.0), {})
        return x != 0, len(evaluations)

    together, n_together = eliminated()
    monkeypatch.setattr(elimination, "MIN_BATCH", 10**6)
    alone, n_alone = eliminated()
    assert np.count_nonzero(together != alone) <= 1
    assert n_together < 0.7 * n_alone


def test_a_search_that_needs_a_number_for_each_class_warns_at_once():
    log = {"event": np.arange(1_200) % 600}
    with pytest.warns(UserWarning, match="With 600 classes, this fit may take hours"):
        task_of(pulse.CRF("event", 2, windows=True), log).problem()


class TestLikeliestClasses:
    def test_they_are_the_head_of_the_sorted_probabilities(self, model, log):
        probabilities = model.predict_proba(log)
        order = np.argsort(-probabilities, axis=1, kind="stable")[:, :3]
        classes, chances = model.predict_top(log, 3)
        np.testing.assert_array_equal(classes, model.classes_[order])
        np.testing.assert_array_equal(classes[:, 0], model.predict(log))
        np.testing.assert_allclose(chances, np.take_along_axis(probabilities, order, axis=1))

    def test_a_target_with_fewer_gives_all_of_them(self):
        frame = alarm_log()
        joint = pulse.CRF(["y", "b"], 1).fit(frame)
        classes, chances = joint.predict_top(frame, 50_000)
        assert classes.shape == (len(frame), len(joint.classes_))
        assert set(classes[0]) == set(joint.classes_)
        np.testing.assert_allclose(chances.sum(axis=1), 1)

    @pytest.mark.parametrize("k", [0, -1, 2.5, True, None])
    def test_their_number_is_checked(self, model, log, k):
        with pytest.raises(ValueError, match="k, the number of classes, must be a whole number from 1"):
            model.predict_top(log, k)
