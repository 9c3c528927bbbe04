"""What the default finds where the answer is known."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

import swar


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def regress(X, y):
    return swar.InvaseRegressor(random_state=0).fit(X, y)


def support(selector):
    return selector.get_support(indices=True).tolist()


def assert_masks(selector, X, regimes):
    truth = np.zeros(X.shape, bool)
    for rows, columns in regimes:
        truth[np.ix_(rows, columns)] = True
    tpr, fdr = swar.metrics.tpr_fdr(truth, selector.select(X))
    assert tpr > 97
    assert fdr < 3


@pytest.mark.parametrize("number", range(1, 7))
@pytest.mark.no_cover
def test_one_default_serves_syn1_to_syn6(number):
    X, y, truth = swar.datasets.make_syn(f"syn{number}", 12_000, 30, random_state=0)
    selector = swar.InvaseClassifier(random_state=0).fit(X[:10_000], y[:10_000])
    tpr, fdr = swar.metrics.tpr_fdr(truth[10_000:], selector.select(X[10_000:]))
    assert tpr >= 99
    assert fdr <= (0.5 if number <= 3 else 2)


def test_correlated_columns_and_copies_are_not_taken_for_causes(rng):
    X = 0.5 * rng.standard_normal((2_000, 30)) + rng.standard_normal((2_000, 1))
    X[:, 20] = X[:, 3]
    selector = regress(X, X[:, 3] - np.abs(X[:, 7]) + 0.3 * rng.standard_normal(2_000))
    assert support(selector) in ([3, 7], [7, 20])


def test_a_product_of_three_is_found_and_kept_on_every_row(rng):
    X = rng.standard_normal((3_000, 60))
    selector = swar.InvaseClassifier(random_state=0).fit(X, 3 * X[:, [5, 25, 45]].prod(1) > rng.logistic(size=3_000))
    assert_masks(selector, X, [(np.ones(3_000, bool), [5, 25, 45])])


def test_an_interaction_beyond_the_scans_is_found(rng):
    X = rng.choice([-1, 1], (2_000, 9))
    assert support(swar.InvaseClassifier(random_state=0).fit(X, X[:, :4].prod(1))) == [0, 1, 2, 3]


def test_a_slanted_boundary(rng):
    x = (X := rng.standard_normal((4_000, 8))).T
    side = x[0] + x[1] > 0
    selector = regress(X, np.where(side, x[2] + x[3], x[4] - x[5]) + 0.3 * rng.standard_normal(4_000))
    assert_masks(selector, X, [(side, [0, 1, 2, 3]), (~side, [0, 1, 4, 5])])


def test_a_gradual_boundary_across_two_columns_does_not_hide_a_plain_regime(rng):
    x = (X := rng.standard_normal((5_000, 6))).T
    X[:, 0] = x[0] > 1
    ramp = np.maximum(x[1], 0) + np.maximum(x[2] - 1, 0)
    y = 2 * x[0] * (x[3] + 1) + ramp * (1 + x[4] + x[5]) + rng.standard_normal(5_000)
    for seed in range(2):
        regimes = swar.InvaseRegressor(random_state=seed).fit(X, y).regimes()
        assert regimes["when"].tolist() == ["x0 is 0", "x0 is 1"]


def test_categories_that_share_columns(rng):
    X = pd.DataFrame(rng.standard_normal((3_000, 4)), columns=list("abcd")).assign(kind=rng.choice(list("pqr"), 3_000))
    regimes = [(X["kind"] == kind, [i, (i + 1) % 3, 4]) for i, kind in enumerate("pqr")]
    y = sum(rows * X.iloc[:, columns[:2]].sum(axis=1) for rows, columns in regimes)
    assert_masks(regress(X, y), X, regimes)


@pytest.fixture(scope="module")
def nested():
    rng = np.random.default_rng(0)
    x = (X := rng.standard_normal((4_000, 9))).T
    regimes = [(x[0] < 0, [0, 2]), ((x[0] >= 0) & (x[1] < 0), [0, 1, 3, 4]), ((x[0] >= 0) & (x[1] >= 0), [0, 1, 5, 6])]
    y = np.select([rows for rows, _ in regimes], [x[2], x[3] + x[4], x[5] - x[6]]) + 0.3 * rng.standard_normal(4_000)
    return regress(X, y), X, regimes


def test_a_switch_inside_a_regime_is_selected_only_there(nested):
    assert_masks(*nested)


def test_unselected_values_change_neither_the_mask_nor_the_prediction(nested, rng):
    selector, X, _ = nested
    masks = selector.select(X)
    scrambled = np.where(masks, X, 3 * rng.standard_normal(X.shape))
    np.testing.assert_array_equal(selector.select(scrambled), masks)
    np.testing.assert_array_equal(selector.predict(scrambled), selector.predict(X))
    np.testing.assert_array_equal(selector.select(X, iterations=3), masks)


def test_several_outputs_count_equally_whatever_their_scale(rng):
    X = rng.standard_normal((1_000, 8))
    y = (np.c_[X[:, 1], X[:, 4] ** 2, np.zeros(1_000)] + 0.1 * rng.standard_normal((1_000, 3)) * [1, 1, 0]) * [
        1e6,
        1e-6,
        1,
    ]
    selector = regress(X, y)
    assert support(selector) == [1, 4]
    assert selector.score(X, y) > 0.95


@pytest.mark.parametrize("shape", [(60, 5), (1_000, 40)])
def test_pure_noise_selects_nothing(rng, shape):
    X = rng.standard_normal(shape)
    y = rng.random(shape[0]) < 0.3
    selector = swar.InvaseClassifier(random_state=0).fit(X, y)
    assert not selector.select(X).any()
    assert selector.predict_proba(X)[:, 1] == pytest.approx(y.mean())
    with pytest.warns(UserWarning, match="No features were selected"):
        assert selector.transform(X).shape == (len(X), 0)


def test_when_every_column_matters_all_are_selected(rng):
    X = rng.standard_normal((1_500, 20))
    selector = regress(X, X @ rng.uniform(0.5, 2, 20) + rng.standard_normal(1_500))
    assert selector.select(X).all()
    np.testing.assert_array_equal(selector.transform(X), X)


@pytest.mark.no_cover
def test_far_more_columns_than_rows(rng):
    X = rng.standard_normal((200, 10_000))
    assert support(regress(X, X[:, 17] - X[:, 9_000] + 0.3 * rng.standard_normal(200))) == [17, 9_000]


def test_a_real_table_keeps_its_accuracy_with_fewer_columns():
    X, X_test, y, y_test = train_test_split(*load_wine(return_X_y=True), random_state=0)
    selector = swar.InvaseClassifier(random_state=0).fit(X, y)
    assert len(support(selector)) <= 8
    assert selector.score(X_test, y_test) > 0.9


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_on_cuda(orders):
    X, hours, truth = orders
    selector = swar.InvaseRegressor(random_state=0, device="cuda").fit(X, hours)
    np.testing.assert_array_equal(selector.select(X), truth)
