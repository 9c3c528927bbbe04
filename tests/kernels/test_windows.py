import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from swar._kernels.windows import best_lags, best_windows, split_sums, tail_sums
from tests.strategies import seeds


def random_sums(rng, with_variances):
    shape = n_lags, n_events, n_terms = rng.integers(1, [14, 80, 4])
    sums = rng.normal(size=shape)
    return np.concatenate([sums, rng.random((n_lags, n_events, 2 * n_terms))], axis=2) if with_variances else sums


def scores(totals, n_parts, with_variances):
    """Of each event's best term."""
    if not with_variances:
        return (totals**2 / n_parts).max(axis=1)
    gradient, variance, share = np.hsplit(totals, 3)
    factor = 1 / np.maximum(1 - share, 1e-3) if n_parts == 1 else share / np.expm1(share)
    return (gradient**2 / (variance + 1) * factor).max(axis=1)


@given(seeds, st.booleans(), st.sampled_from([0, 2]))
def test_each_events_best_lag_matches_numpy(rng, with_variances, bar):
    sums = random_sums(rng, with_variances)
    n_parts = rng.integers(1, 3, len(sums))
    expected = np.array([scores(*each, with_variances) for each in zip(sums, n_parts, strict=True)])
    best, lags = best_lags(sums, n_parts, with_variances, bar)
    assert best == pytest.approx(np.where(expected > bar, expected, 0).max(axis=0))
    assert (lags == expected.argmax(axis=0))[best > 0].all()


@given(seeds, st.booleans(), st.sampled_from([0, 2]), st.sampled_from([1, 3, 100]))
def test_the_leading_events_best_windows_match_numpy(rng, with_variances, bar, n_wanted):
    sums = random_sums(rng, with_variances)
    widths = np.array([2, 3, 6])
    of_windows = {
        (width, nearest): scores(sums[nearest : nearest + width].sum(axis=0), width, with_variances)
        for width in widths
        for nearest in range(1, len(sums) - width + 1)
    }
    expected = np.max([np.zeros(sums.shape[1]), *of_windows.values()], axis=0)
    expected[expected <= bar] = 0
    best, found_widths, nearest = best_windows(sums, widths, with_variances, bar, n_wanted)
    leaders = np.argsort(-expected)[:n_wanted]
    assert best[leaders] == pytest.approx(expected[leaders])
    for event in np.flatnonzero(best):
        assert best[event] == pytest.approx(expected[event])
        assert best[event] == pytest.approx(of_windows[found_widths[event], nearest[event]][event])


@given(seeds)
def test_the_sums_of_tails_match_numpy(rng):
    sums = random_sums(rng, False)
    running = sums.cumsum(axis=1)
    np.testing.assert_array_equal(tail_sums(sums), np.hstack([running[:, :-1], running[:, -1:] - running[:, :-1]]))


@given(seeds, st.booleans())
def test_the_sums_of_splits_match_numpy(rng, with_variances):
    slots = np.flatnonzero(rng.random(20) < 0.5).astype(np.int32)
    table = rng.random((1 + len(slots), 4))
    gradient, variance = np.hsplit(table, 2)
    share = variance / variance[0]
    splits = np.hstack([gradient - share * gradient[0], variance, share]) if with_variances else table
    expected = np.zeros((20, splits.shape[1]))
    expected[slots] = splits[1:]
    np.testing.assert_allclose(split_sums(table, slots, 15, with_variances), expected[:15])
