import copy

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import swar

BRIEF = swar.FastRecipe(steps=20)
BRIEF_PAPER = swar.InvaseRecipe(
    penalty=0.01, steps=40, batch_size=64, learning_rate=0.02, selector_hidden=(8,), predictor_hidden=(16,)
)
ESTIMATORS = [swar.InvaseClassifier(BRIEF), swar.InvaseRegressor(BRIEF), swar.InvaseClassifier(BRIEF_PAPER)]

# Many checks fit pure noise, of which the right selection is empty.
pytestmark = pytest.mark.filterwarnings("ignore:No features were selected")


def expected_failures(estimator):
    reason = "As for scikit-learn's forests, random folds and batches differ; and a weight is not repeated evidence."
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@estimator_checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
@pytest.mark.no_cover
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")  # the checks mix frames and arrays
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=["classifier", "regressor", "paper"])
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
    ],
)
@pytest.mark.no_cover
def test_the_checks_that_check_estimator_omits(estimator, check):
    check(type(estimator).__name__, clone(estimator))


def test_pandas_output_keeps_the_index_and_the_types(orders, order_regressor):
    X = orders[0]
    selector = copy.deepcopy(order_regressor).set_output(transform="pandas")
    pd.testing.assert_frame_equal(selector.transform(X), X[["distance", "mode", "wait"]])
    selector.set_params(min_selection_rate=0.9)
    pd.testing.assert_frame_equal(selector.transform(X), X[["mode"]])


def test_transform_takes_columns_that_have_no_common_type(orders, order_regressor):
    X = orders[0].assign(price=pd.Timestamp("2020-01-01"), payment=0, mode=1)
    np.testing.assert_array_equal(order_regressor.transform(X), X[["distance", "mode", "wait"]])


def test_a_grid_search_over_a_pipeline():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((400, 4)), columns=list("abcd"))
    y = 2 * X["a"] + 0.5 * X["c"] + 0.3 * rng.standard_normal(400)
    pipeline = make_pipeline(swar.InvaseRegressor(random_state=0), LinearRegression()).set_output(transform="pandas")
    strict = swar.FastRecipe(steps=20, min_gain=0.5)
    search = GridSearchCV(pipeline, {"invaseregressor__recipe": [strict, BRIEF]}, cv=2, error_score="raise").fit(X, y)
    assert search.best_estimator_[-1].feature_names_in_.tolist() == ["a", "c"]
    assert search.best_score_ > 0.95
