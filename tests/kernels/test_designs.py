import numpy as np
from hypothesis import given
from scipy import sparse

from swar._kernels.designs import column_sums, cross_products, row_sums
from tests.strategies import seeds


@given(seeds)
def test_products_match_numpy(rng):
    n_rows = rng.choice([0, 1, 7, 2_500])
    n_columns = rng.integers(1, 9)
    design = 1.0 * (rng.random((n_rows, n_columns)) < 1.2 * rng.random(n_columns))
    valued = rng.random() < 0.5
    design = design * rng.normal(size=design.shape) if valued else design
    matrix = sparse.csc_array(design)
    lists = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data if valued else None
    of_rows = rng.normal(size=n_rows)
    of_columns = rng.normal(size=n_columns) * (rng.random(n_columns) < 0.8)

    np.testing.assert_allclose(column_sums(*lists, of_rows), of_rows @ design, atol=1e-10)
    np.testing.assert_allclose(row_sums(*lists, n_rows, of_columns), design @ of_columns, atol=1e-10)
    np.testing.assert_allclose(cross_products(*lists, of_rows), design.T * of_rows @ design, atol=1e-10)
