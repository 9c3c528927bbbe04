import numpy as np
import pytest
import sklearn
import torch
from sklearn.linear_model import LinearRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline

import swar
from swar._selection.dependence import discount_groups
from swar._selection.fast.folds import by_member, into_folds
from swar._selection.problem import Problem

BRIEF = swar.FastRecipe(steps=60)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def support(X, y, **row_parameters):
    selector = swar.InvaseRegressor(BRIEF, random_state=0).fit(X, y, **row_parameters)
    return selector.get_support(indices=True).tolist()


@pytest.fixture
def panel(rng):
    """Column 0 is real and constant within a person, 1 to 10 are noise of that kind, and 11 is real and varies."""
    person = np.repeat(np.arange(120), 15)
    X = np.c_[rng.normal(size=(120, 11))[person], rng.normal(size=1_800)]
    return X, X[:, 0] + 0.3 * X[:, 11] + rng.normal(size=120)[person] + 0.3 * rng.normal(size=1_800), person


def test_noise_that_is_constant_within_groups_is_not_kept(panel):
    X, y, person = panel
    assert len(support(X, y)) > 4
    assert support(X, y, groups=[f"person {each}" for each in person]) == [0, 11]


def test_such_noise_ranks_below_a_weak_real_column(panel):
    X, y, person = panel
    selector = swar.InvaseRegressor(BRIEF, n_features_to_select=2, random_state=0)
    assert selector.fit(X, y - 0.15 * X[:, 11], groups=person).get_support(indices=True).tolist() == [0, 11]


def test_no_group_is_in_two_folds(rng):
    groups = torch.from_numpy(rng.integers(9, size=500))
    problem = Problem(torch.zeros(500, 1), torch.zeros(500, 1), [1], False, groups)
    folds = by_member(into_folds(problem, torch.Generator()).groups)
    assert sum(len(fold.unique()) for fold in folds) == 9


def test_discounted_groups_vary_as_independent_rows_do(rng):
    groups = np.repeat(np.arange(4_000), 10)
    residuals = (rng.normal(size=4_000)[groups] + rng.normal(size=40_000))[:, None]
    sums = discount_groups(residuals - residuals.mean(), groups).reshape(4_000, 10).sum(axis=1)
    assert sums.var() == pytest.approx(10 * residuals.var(), rel=0.01)


@pytest.mark.parametrize("light", [0, 0.001])
def test_weights_decide_which_rows_are_explained(rng, light):
    X = rng.normal(size=(1_000, 5))
    first = np.arange(1_000) < 400
    y = np.where(first, X[:, 1], X[:, 3]) + 0.3 * rng.normal(size=1_000)
    selector = swar.InvaseRegressor(BRIEF, random_state=0).fit(X, y, sample_weight=np.where(first, 1, light))
    assert selector.get_support(indices=True).tolist() == [1]
    assert selector.feature_importances_[1] > 0.9
    assert selector.score(X[first], y[first]) > 0.85


def test_weights_move_the_probabilities(rng, brief_recipe):
    y = np.arange(2_000) % 10 == 0
    selector = swar.InvaseClassifier(brief_recipe, random_state=0)
    X = rng.normal(size=(2_000, 2))
    assert selector.fit(X, y, np.where(y, 9, 1)).predict_proba(X)[:, 1].mean() == pytest.approx(0.5, abs=0.05)


def test_large_and_uneven_weights_are_no_evidence(rng):
    X = rng.normal(size=(1_000, 20))
    assert support(X, rng.normal(size=1_000), sample_weight=1e6 * rng.lognormal(0, 2, 1_000)) == []


@pytest.mark.parametrize("seed", [4, 21, 22])
def test_balancing_a_rare_class_keeps_no_noise(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 60))
    y = rng.random(400) < 0.05
    assert not swar.InvaseClassifier(random_state=seed).fit(X, y, np.where(y, 19, 1)).get_support().any()


def test_rows_of_no_weight_do_not_set_the_targets_scale(rng):
    X = rng.normal(size=(400, 3))
    wrong = np.arange(400) < 5
    assert support(X, np.where(wrong, 1e9, X[:, 1]), sample_weight=~wrong) == [1]


@pytest.mark.parametrize("sizes", [[15] * 8, [700, 700, 700, 3], [1_900, 60, 25, 15]])
def test_few_or_uneven_groups_hide_no_strong_column(rng, sizes):
    X = rng.normal(size=(sum(sizes), 5))
    y = X[:, 0] + X[:, 1] + 0.3 * rng.normal(size=len(X))
    assert support(X, y, groups=np.repeat(np.arange(len(sizes)), sizes)) == [0, 1]


def test_rare_flags_do_not_explain_a_rare_class(rng):
    X = rng.random((10_000, 30)) < 0.005
    assert not swar.InvaseClassifier(random_state=0).fit(X, rng.random(10_000) < 0.05).get_support().any()


def test_metadata_routing(panel):
    X, y, person = panel
    with sklearn.config_context(enable_metadata_routing=True):
        selector = swar.InvaseRegressor(BRIEF, random_state=0).set_fit_request(groups=True, sample_weight=True)
        model = LinearRegression().set_fit_request(sample_weight=False)
        # scikit-learn 1.6 cannot route weights to a pipeline's own score.
        scorer = get_scorer("r2").set_score_request(sample_weight=True)
        routed = {"groups": person, "sample_weight": 1 + person % 2}
        results = cross_validate(
            make_pipeline(selector, model), X, y, cv=GroupKFold(3), scoring=scorer, params=routed, return_estimator=True
        )
    assert [pipeline[0].get_support(indices=True).tolist() for pipeline in results["estimator"]] == [[0, 11]] * 3


@pytest.mark.parametrize(
    ("row_parameters", "message"),
    [
        ({"sample_weight": np.r_[1, -2, np.ones(98)]}, "must not be negative, but row 1 has -2"),
        ({"sample_weight": np.zeros(100)}, "all zero"),
        ({"sample_weight": np.r_[np.nan, np.ones(99)]}, "sample_weight contains NaN"),
        ({"sample_weight": np.ones(99)}, "one value for each of the 100 rows"),
        ({"sample_weight": np.r_[1e9, np.ones(99)]}, "Nearly all of sample_weight is on 1 row"),
        ({"groups": np.arange(100) % 3}, "too few groups: 3.*at least 4"),
        ({"groups": np.arange(100) % 5, "sample_weight": np.arange(100) % 5 > 1}, "too few groups: 3"),
        ({"groups": ["a", "b", "c", None] * 25}, "no value for row 3"),
        ({"groups": np.zeros((100, 2))}, "groups must have one value for each"),
    ],
)
def test_mistakes_are_named(rng, row_parameters, message):
    with pytest.raises(ValueError, match=message):
        support(rng.normal(size=(100, 3)), rng.normal(size=100), **row_parameters)
