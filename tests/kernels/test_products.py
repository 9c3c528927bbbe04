import numpy as np
from hypothesis import given

from swar._kernels import simd
from swar._kernels.products import event_sums, power_sums
from tests.kernels.reference import random_log
from tests.strategies import seeds


def random_parent(rng, log):
    """Its rows, their weights, and the nearest and furthest lag."""
    rows = np.flatnonzero(rng.random(len(log.depth)) < rng.choice([0, 0.05, 0.6, 1])).astype(np.int32)
    weights = rng.normal(size=(len(rows), rng.choice([1, 3, 6])))
    return rows, weights, *np.sort(rng.integers(log.horizon + 1, size=2)).tolist()


def lagged(log, by_step, rows, lag):
    """rows x columns, with 0 before the episode."""
    return by_step[log.horizon + rows - lag] * (log.depth[rows, None] >= lag)


def on_the_portable_path(kernel, *arguments):
    chosen = simd.current()
    simd.use("portable")
    result = kernel(*arguments)
    simd.use(chosen)
    return result


@given(seeds)
def test_sums_of_powers_match_numpy(simd_path, rng):
    log = random_log(rng)
    rows, weights, nearest, furthest = random_parent(rng, log)
    values = rng.normal(size=(len(log.events), rng.choice([1, 5])))
    powers = rng.integers(1, 5, weights.shape[1], dtype=np.int32)
    arguments = values, log.depth, rows, weights, powers, nearest, furthest

    sums = power_sums(*arguments)

    of_lags = (lagged(log, values, rows, lag)[:, :, None] ** powers for lag in range(nearest, furthest + 1))
    np.testing.assert_allclose(sums, [(each * weights[:, None]).sum(axis=0) for each in of_lags], atol=1e-8)
    np.testing.assert_array_equal(sums, on_the_portable_path(power_sums, *arguments))


@given(seeds)
def test_sums_over_events_match_numpy(simd_path, rng):
    log = random_log(rng)
    rows, weights, nearest, furthest = random_parent(rng, log)
    n_atoms = log.events.shape[1]
    atoms = rng.permutation(n_atoms)[: rng.integers(1, n_atoms + 1)]
    arguments = log.shard(rng), atoms, rows, weights, nearest, furthest

    sums = event_sums(*arguments)

    expected = [lagged(log, log.events[:, atoms], rows, lag).T @ weights for lag in range(nearest, furthest + 1)]
    np.testing.assert_allclose(sums, expected, atol=1e-9)
    np.testing.assert_array_equal(sums, on_the_portable_path(event_sums, *arguments))
