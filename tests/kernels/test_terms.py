import numpy as np
from hypothesis import given
from scipy import sparse

from swar._kernels.terms import SparseTable, likeliest_terms, steepest_terms
from tests.kernels.reference import signed_gains
from tests.strategies import seeds


@given(seeds)
def test_steepest_terms_match_numpy(rng):
    table = rng.normal(size=rng.integers(1, 20, size=2))
    terms, slopes = steepest_terms(table)
    np.testing.assert_array_equal(terms, np.abs(table).argmax(axis=1))
    np.testing.assert_array_equal(slopes, table[np.arange(len(table)), terms])


@given(seeds)
def test_likeliest_terms_match_numpy(rng):
    n_terms = rng.integers(1, 6)
    table = np.hstack([rng.normal(0, 10, (12, n_terms)), rng.uniform(0.01, 20, (12, n_terms))])
    table[[0, 5], n_terms:] = 25
    fitted = rng.integers(2, size=(2, n_terms), dtype=np.uint8)
    variances = rng.uniform(30, 90, n_terms)
    terms, gains = likeliest_terms(table, np.array([0, 5, 12]), fitted, variances)
    expected = np.vstack(
        [
            signed_gains(table[:5], table[0], fitted[0], variances),
            signed_gains(table[5:], table[5], fitted[1], variances),
        ]
    )
    np.testing.assert_array_equal(terms, np.abs(expected).argmax(axis=1))
    np.testing.assert_allclose(gains, expected[np.arange(12), terms], atol=1e-9)


@given(seeds)
def test_a_sparse_table_matches_the_dense_one_that_it_stands_for(rng):
    n_terms = rng.integers(1, 30)
    rates = rng.dirichlet(np.ones(n_terms + 3))[:n_terms] / 2
    scales = rng.uniform(1, 50, (12, 1)) * [1, 0.3]
    scales[[0, 5]] = 90, 27
    fitted = (rng.random((2, n_terms)) < 0.2).astype(np.uint8)
    has_entry = (rng.random((12, n_terms)) < rng.random()) | np.repeat(fitted, [5, 7], axis=0)
    expected = scales[:, :1] * rates
    rest = np.hstack([rng.normal(0, 3, has_entry.shape) * has_entry, 0.1 * expected * has_entry])
    table = np.hstack([expected, expected - scales[:, 1:] * rates**2]) + rest
    variances = 1_000 * (rates - 0.3 * rates**2)

    def compiled(matrix):
        matrix = sparse.csr_array(matrix)
        return SparseTable(rates, scales, matrix.indptr.astype(np.int64), matrix.indices, matrix.data)

    terms, gains = compiled(rest).likeliest_terms(np.array([0, 5, 12]), fitted, variances)
    halves = np.split(table, [5])
    all_gains = np.vstack(
        [signed_gains(half, half[0], own, variances) for half, own in zip(halves, fitted, strict=True)]
    )
    np.testing.assert_allclose(gains, all_gains[np.arange(12), terms], atol=1e-9)
    np.testing.assert_allclose(np.abs(gains), np.abs(all_gains).max(axis=1), atol=1e-9)

    terms, slopes = compiled(rest[:, :n_terms]).steepest_terms()
    np.testing.assert_array_equal(terms, np.abs(table[:, :n_terms]).argmax(axis=1))
    np.testing.assert_allclose(slopes, table[np.arange(12), terms])
