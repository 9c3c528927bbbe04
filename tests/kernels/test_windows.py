import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from swar._kernels.windows import best_windows
from tests.strategies import seeds


def score(sums, nearest, width, with_variances):
    """Of one event."""
    total = sums[nearest : nearest + width].sum(axis=0)
    if not with_variances:
        return (total**2 / width).max()
    gradient, variance, share = np.split(total, 3)
    return (gradient**2 / (variance + 1) * share / np.expm1(share)).max()


@given(seeds, st.booleans())
def test_each_events_best_window_matches_numpy(rng, with_variances):
    n_lags, n_events, n_terms = rng.integers(1, [14, 5, 4])
    sums = rng.normal(size=(n_lags, n_events, n_terms))
    if with_variances:
        sums = np.concatenate([sums, rng.random((n_lags, n_events, 2 * n_terms))], axis=2)
    widths = np.array([2, 3, 6])
    windows = [(nearest, width) for width in widths for nearest in range(1, n_lags - width + 1)]
    for event, (best, width, nearest) in enumerate(zip(*best_windows(sums, widths, with_variances), strict=True)):
        assert best == pytest.approx(max((score(sums[:, event], *each, with_variances) for each in windows), default=0))
        assert not windows or best == pytest.approx(score(sums[:, event], nearest, width, with_variances))
