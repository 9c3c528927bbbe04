"""The share of resamples in which each column is selected."""

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin

import swar
from swar._selection.stability import selection_shares


@pytest.fixture
def recorder():
    """A classifier that keeps the columns which are not all zero, and notes what it was fitted on."""

    class Recorder(ClassifierMixin, BaseEstimator):
        fits = []  # noqa: RUF012

        def __init__(self, random_state=None):
            self.random_state = random_state

        def fit(self, X, y, **parameters):
            self.X_ = X.toarray() if sparse.issparse(X) else np.asarray(X)
            self.fits.append({"rows": self.X_[:, 0], "y": np.asarray(y), "seed": self.random_state, **parameters})
            return self

        def get_support(self):
            return self.X_.any(axis=0)

    return Recorder()


@pytest.mark.parametrize("layout", [np.asarray, pd.DataFrame, sparse.csc_array])
def test_a_resample_is_half_of_each_class_without_repeats(recorder, layout):
    rows = np.arange(100)
    y = np.where(rows < 4, "rare", "common")
    shares = selection_shares(recorder, layout(np.c_[rows, rows == 50, 0 * rows]), y, None, None, 40, None, 0)
    assert shares == pytest.approx([1, 0.5, 0], abs=0.2)
    assert len({fit["seed"] for fit in recorder.fits}) == 40
    for fit in recorder.fits:
        assert fit.keys() == {"rows", "y", "seed"}
        assert len(set(fit["rows"])) == len(fit["rows"]) == 50
        assert (fit["y"] == "rare").sum() == 2


def test_groups_stay_whole_and_weights_follow_their_rows(recorder):
    rows = np.arange(120)
    groups = pd.Series(rows // 10, index=rows[::-1]).astype(str)
    weights = np.where(rows < 100, rows + 1.0, 0)
    selection_shares(recorder, rows[:, None], np.isin(rows, [3, 13]), weights, groups, 10, None, 0)
    for fit in recorder.fits:
        assert fit["groups"].value_counts().tolist() == [10] * 5
        assert fit["y"].sum() == 1
        np.testing.assert_array_equal(fit["sample_weight"], fit["rows"] + 1)


def test_the_seed_alone_fixes_the_shares(recorder):
    arguments = recorder, np.eye(20), [0, 1] * 10, None, None, 5
    with joblib.parallel_config("threading"):
        np.testing.assert_array_equal(selection_shares(*arguments, 2, 7), selection_shares(*arguments, 1, 7))
    assert (selection_shares(*arguments, 1, 7) != selection_shares(*arguments, 1, 8)).any()


def test_a_true_column_is_stable():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 4))
    y = X[:, 1] + 0.3 * rng.standard_normal(400)
    selector = swar.InvaseRegressor(swar.FastRecipe(steps=50), device="cpu")
    assert selection_shares(selector, X, y, None, None, 2, None, 0).tolist() == [0, 1, 0, 0]
