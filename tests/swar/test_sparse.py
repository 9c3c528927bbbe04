import numpy as np
import pytest
from scipy import sparse

import swar

BRIEF = swar.FastRecipe(steps=60)


@pytest.fixture(scope="module")
def words():
    rng = np.random.default_rng(0)
    X = rng.poisson(0.1, (1_500, 400))
    return X, (X[:, 5] > 0) | (X[:, 300] > 0)


def fit(X, y, **parameters):
    return swar.InvaseClassifier(BRIEF, random_state=0, **parameters).fit(X, y)


@pytest.fixture(scope="module")
def dense(words):
    return fit(*words)


def with_repeated_and_zero_entries(X):
    rows, columns = np.indices(X.shape).reshape(2, -1)
    by_row = np.argsort(np.tile(rows, 2), kind="stable")
    values = np.r_[X.ravel() + 1, -np.ones(X.size)][by_row]
    return sparse.csr_array((values, np.tile(columns, 2)[by_row], 2 * X.shape[1] * np.arange(len(X) + 1)), X.shape)


@pytest.mark.parametrize(
    "container", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, with_repeated_and_zero_entries]
)
@pytest.mark.no_cover
def test_a_sparse_table_gives_the_result_of_a_dense_one(words, dense, container):
    X, y = words
    selector = fit(container(X), y)
    assert selector.get_support(indices=True).tolist() == [5, 300]
    np.testing.assert_array_equal(selector.feature_importances_, dense.feature_importances_)
    np.testing.assert_array_equal(selector.predict_proba(container(X)), dense.predict_proba(X))
    np.testing.assert_array_equal(selector.select(container(X)).toarray(), dense.select(X))
    np.testing.assert_array_equal(selector.selection_proba(container(X)).toarray(), dense.selection_proba(X))
    np.testing.assert_array_equal(selector.transform(container(X)).toarray(), X[:, [5, 300]])


def test_sparse_masks_can_be_scored_and_drawn(words):
    X, y = words
    masks = fit(X, y, n_features_to_select=1).select(sparse.csr_array(X))
    assert swar.metrics.tpr_fdr(np.isin(np.arange(400), [5, 300]), masks) == (50, 0)
    assert swar.plot_masks(masks).axes[0].get_title("left").startswith("1 of 400 columns")


@pytest.mark.parametrize("budget", [None, 1])
@pytest.mark.no_cover
def test_a_table_that_no_memory_could_hold_dense(budget):
    rng = np.random.default_rng(0)
    y = rng.random(20_000) < 0.5
    noise = sparse.random_array((20_000, 1_000_000), density=1e-6, rng=rng)
    X = sparse.hstack([noise, sparse.csr_array(y[:, None])], format="csr")
    selector = fit(X, y, n_features_to_select=budget)
    assert selector.get_support(indices=True).tolist() == [1_000_000]
    assert selector.select(X).nnz == 20_000


def test_the_luckiest_of_many_rare_columns_are_not_kept():
    rng = np.random.default_rng(12)
    X = sparse.random_array((2_000, 3_000), density=0.005, rng=rng)
    assert not swar.InvaseClassifier(random_state=12).fit(X, rng.random(2_000) < 0.05).get_support().any()


def test_infinity_is_refused_by_column(words):
    X = sparse.lil_array(words[0].astype(float))
    X[0, 7] = np.inf
    with pytest.raises(ValueError, match="Column 7 contains infinity"):
        fit(X, words[1])


def test_the_papers_recipe_needs_a_budget(words):
    X, y = words
    paper = swar.InvaseClassifier(swar.InvaseRecipe(steps=5), random_state=0)
    with pytest.raises(TypeError, match=r"would make a sparse X dense.*n_features_to_select"):
        paper.fit(sparse.csr_array(X), y)
    paper.set_params(n_features_to_select=2).fit(sparse.csr_array(X), y)
    assert paper.get_support(indices=True).tolist() == [5, 300]
