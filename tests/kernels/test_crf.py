import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from swar._kernels.crf import Normaliser, hessian
from tests.kernels import reference
from tests.strategies import seeds


@given(seeds, st.sampled_from([0.0, 1.0, 400.0]))
def test_normaliser_matches_numpy(simd_path, rng, scale):
    n_groups = rng.choice([1, 17, 700])
    n_classes = rng.choice([1, 2, 5, 130])
    design = rng.random((n_groups, 6)) < 1.2 * rng.random(6)
    size = rng.integers(1, 50, n_groups).astype(float)
    entries = rng.integers([6, n_classes, 9], size=(20, 3), dtype=np.int32)
    weights = rng.normal(0, scale, 9) * (rng.random(9) < 0.8)
    valued = rng.random() < 0.5
    design = design * rng.uniform(-1, 1, design.shape) if valued else design
    matrix = sparse.csc_array(design)
    kernel = Normaliser(
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.int32),
        size,
        *entries.T.copy(),
        n_classes,
        matrix.data if valued else None,
    )

    value, gradient, curvature, probabilities = reference.normaliser(design, size, entries, weights, n_classes)

    np.testing.assert_allclose(kernel.evaluate(weights), np.append(gradient, value), rtol=1e-12, atol=1e-9)
    np.testing.assert_allclose(kernel.curvature(weights), curvature, rtol=1e-10, atol=1e-9)
    np.testing.assert_allclose(kernel.probabilities(weights), probabilities, rtol=1e-11, atol=1e-250)
    assert (kernel.probabilities(weights) > 0).all()


@given(seeds)
def test_hessian_matches_numpy(rng):
    holds = rng.random((30, 12)) < rng.random(12)
    size = rng.uniform(1, 50, 30)
    p = rng.dirichlet(np.ones(4), 30)
    classes = rng.integers(4, size=12, dtype=np.int32)
    weights = rng.integers(7, size=12, dtype=np.int32)
    valued = rng.random() < 0.5
    holds = holds * rng.normal(size=holds.shape) if valued else holds
    rows = sparse.csr_array(holds)
    values = rows.data if valued else None
    found = hessian(rows.indptr.astype(np.int64), rows.indices.astype(np.int32), classes, weights, 7, size, p, values)
    np.testing.assert_allclose(found, reference.hessian(holds, classes, weights, 7, size, p), atol=1e-9)
