"""The order of all columns, and a budget."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import RidgeClassifierCV

import swar

BRIEF = swar.FastRecipe(steps=40)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def best(X, y, n_columns, estimator=swar.InvaseRegressor):
    selector = estimator(BRIEF, n_features_to_select=n_columns, random_state=0).fit(X, y)
    return selector.get_support(indices=True).tolist()


@pytest.fixture
def graded(rng):
    """Columns 3, 1 and 5 matter, in that order. Column 0 is constant."""
    X = rng.normal(size=(600, 8))
    X[:, 0] = 2
    return X, 4 * X[:, 3] + 2 * X[:, 1] + X[:, 5] + rng.normal(size=600)


@pytest.mark.parametrize("budget", [None, 2, 8])
def test_every_column_has_a_place_and_an_importance(graded, brief_recipe, budget):
    selector = swar.InvaseRegressor(brief_recipe, n_features_to_select=budget, random_state=0).fit(*graded)
    order = np.argsort(selector.ranking_)
    assert sorted(selector.ranking_) == list(range(1, 9))
    assert order[-1] == 0
    assert selector.feature_importances_[0] == 0
    assert selector.feature_importances_.sum() == pytest.approx(1)
    assert (np.diff(selector.feature_importances_[order]) < 0).all()
    n_kept = budget or selector.get_support().sum()
    assert selector.get_support(indices=True).tolist() == sorted(order[:n_kept])
    assert not selector.select(graded[0])[:, order[n_kept:]].any() or budget is None


def test_importances_are_shares_of_the_explained_variance(graded):
    selector = swar.InvaseRegressor(BRIEF, random_state=0).fit(*graded)
    assert selector.ranking_[[3, 1, 5]].tolist() == [1, 2, 3]
    assert selector.feature_importances_[[3, 1, 5]] == pytest.approx(np.array([16, 4, 1]) / 21, abs=0.06)


def test_select_from_model_follows_the_ranking(graded):
    estimator = swar.InvaseRegressor(BRIEF, random_state=0)
    for size in (2, 6):
        chosen = SelectFromModel(estimator, max_features=size, threshold=-np.inf).fit(*graded)
        np.testing.assert_array_equal(chosen.get_support(), chosen.estimator_.ranking_ <= size)
    assert SelectFromModel(estimator).fit(*graded).get_support(indices=True).tolist() == [1, 3]


def test_a_budget_is_not_spent_on_copies(rng):
    X = rng.normal(size=(2_000, 20))
    y = 3 * X[:, 0] + 0.3 * X[:, 19] + rng.normal(size=2_000)
    X[:, 1:6] = X[:, :1] + [0, 0.01, 0.03, 0.1, 0.2] * X[:, 1:6]
    kept = best(X, y, 2)
    assert kept[0] <= 3
    assert kept[1] == 19


@pytest.mark.parametrize(
    ("effect", "columns"),
    [
        (lambda x: x[7] ** 2 + (x[9] > 1), [7, 9]),
        (lambda x: x[7] * x[9], [7, 9]),
        (lambda x: x[7] * x[9] * x[30], [7, 9, 30]),
        (lambda x: np.where(x[7] > 0, x[9], x[30]), [7, 9, 30]),
    ],
    ids=["curves", "pair", "triple", "switch"],
)
def test_effects_that_are_not_linear_come_first(rng, effect, columns):
    X = rng.normal(size=(2_000, 60))
    assert best(X, effect(X.T) + rng.normal(size=2_000), len(columns)) == columns


def test_many_categories_do_not_beat_a_weak_effect_by_chance(rng):
    X = pd.DataFrame(rng.integers(80, size=(3_000, 10))).astype("category")
    X[10] = rng.normal(size=3_000)
    assert best(X, 0.1 * X[10] + rng.normal(size=3_000), 1) == [10]


def test_each_of_many_classes_gets_its_column(rng):
    y = rng.integers(12, size=1_200)
    X = rng.normal(size=(1_200, 100))
    X[np.arange(1_200), y] += 2
    assert best(X, y, 12, swar.InvaseClassifier) == list(range(12))


def test_without_a_budget_many_weak_columns_are_kept_together(rng):
    y = rng.random(1_200) < 0.5
    X = rng.normal(size=(1_200, 600))
    X[:, :100] += 0.35 * y[:, None]
    kept = swar.InvaseClassifier(BRIEF, random_state=0).fit(X[:200], y[:200]).get_support()

    def accuracy(columns):
        return RidgeClassifierCV([1, 100, 1e4]).fit(columns[:200], y[:200]).score(columns[200:], y[200:])

    assert accuracy(X[:, kept]) > accuracy(X) - 0.03


def test_repeated_rows_do_not_make_every_column_look_useful(rng):
    X = rng.normal(size=(150, 300))
    y = 2 * X[:, 0] + rng.normal(size=150)
    rows = np.r_[0:150, 0:75]
    assert swar.InvaseRegressor(BRIEF, random_state=0).fit(X[rows], y[rows]).get_support().sum() <= 3


def test_the_ranking_does_not_depend_on_the_seed(orders):
    X, hours, _ = orders
    first, second = (swar.InvaseRegressor(BRIEF, n_features_to_select=3, random_state=s).fit(X, hours) for s in (1, 2))
    np.testing.assert_array_equal(first.feature_importances_, second.feature_importances_)


def test_regimes_say_when_they_were_not_sought(rng):
    selector = swar.InvaseRegressor(BRIEF, n_features_to_select=129).fit(rng.normal(size=(60, 130)), rng.random(60))
    assert selector.regimes()["when"].tolist() == ["always (regimes are not sought among more than 128 columns)"]


def test_noise_that_fills_a_budget_makes_no_regimes_of_its_own():
    X, y, _ = swar.datasets.make_syn("syn4", 20_000, 20, random_state=1)
    regimes = swar.InvaseClassifier(n_features_to_select=20, random_state=1).fit(X, y).regimes()
    assert sorted(regimes["when"]) == ["x10 < 0", "x10 ≥ 0"]


def test_a_budget_keeps_the_regimes(orders):
    X, hours, _ = orders
    regimes = swar.InvaseRegressor(n_features_to_select=3, random_state=0).fit(X, hours).regimes()
    assert dict(zip(regimes["when"], regimes["columns"], strict=True)) == {
        "mode is 'road'": ("distance", "mode"),
        "mode is 'air'": ("mode", "wait"),
    }


@pytest.mark.parametrize(
    ("budget", "message"),
    [(9, "is 9, but X has only 8"), (0, "whole number from 1"), (0.5, "whole number"), (True, "whole number")],
)
def test_an_impossible_budget_is_refused(graded, budget, message):
    with pytest.raises(ValueError, match=message):
        swar.InvaseRegressor(n_features_to_select=budget).fit(*graded)


def test_copies_and_stability_name_the_columns(graded):
    X = pd.DataFrame(graded[0], columns=list("abcdefgh"))
    selector = swar.InvaseRegressor(BRIEF, n_features_to_select=2, random_state=0)
    shares = selector.stability(X, graded[1], n_resamples=3)
    assert shares[shares > 0].to_dict() == {"b": 1, "d": 1}
    assert not hasattr(selector, "n_features_in_")

    X["h"] = -(X["d"] ** 3)
    (row,) = selector.fit(X, graded[1]).copies(X).to_dict("records")
    assert ({row["column"], row["copy"]}, row["similarity"]) == ({"d", "h"}, 1)
