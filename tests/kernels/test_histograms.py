import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from swar._kernels.histograms import score_columns
from swar._selection.ranking.binning import BinnedTable

PRIOR_ROWS = 3.0
CELL_VARIANCES = np.linspace(1, 2, 16)
seeds = st.integers(0, 2**32)


def awkward_numbers(rng, n_rows):
    """Columns of every kind that the bins must suit."""
    normal = rng.normal(size=(n_rows, 5))
    chance = rng.random((n_rows, 4))
    columns = [
        normal[:, 0],
        normal[:, 1] * (chance[:, 0] < 0.2),
        np.where(chance[:, 1] < 0.3, np.nan, normal[:, 2].round(1)),
        1 + (chance[:, 2] < 0.02),
        np.where(chance[:, 3] < 0.5, np.nan, 0),
        1e200 * normal[:, 3],
        -np.abs(normal[:, 4]).round(),
        np.zeros(n_rows),
        np.full(n_rows, 7.0),
        np.full(n_rows, np.nan),
    ]
    return np.column_stack(columns)


def reference_bins(values):
    """NaN first; then runs of values that hold a 32nd of those stored, with zero and any commoner value alone."""
    target = 1 + np.count_nonzero(values) // 32
    missing = np.isnan(values)
    bins = np.zeros(len(values), int)
    number = missing.any() - 1
    filled = target
    for value, count in zip(*np.unique(values[~missing], return_counts=True), strict=True):
        if filled >= target or count >= target or value == 0:
            number += 1
            filled = 0
        filled += target if value == 0 else count
        bins[values == value] = number
    return bins


def reference_levels(values, bins):
    """For each row."""
    present = ~np.isnan(values)
    levels = np.zeros(len(values))
    if len(np.unique(bins[present])) > 1:
        scaled = pd.Series(values[present] / np.abs(values[present]).max())
        levels[present] = scaled.groupby(bins[present]).transform("mean") - scaled.mean()
        levels /= levels.std()
    return levels


@given(seeds, st.integers(1, 400), st.sampled_from([np.asarray, np.asfortranarray, sparse.csr_array, pd.DataFrame]))
def test_bins_match_numpy(simd_path, seed, n_rows, container):
    X = awkward_numbers(np.random.default_rng(seed), n_rows)
    table = BinnedTable.of(container(X))
    for j, values in enumerate(X.T):
        bins = reference_bins(values)
        np.testing.assert_array_equal(table.bins_of(j), bins)
        np.testing.assert_array_equal(table.counts[table.bin_starts[j] : table.bin_starts[j + 1]], np.bincount(bins))
        np.testing.assert_allclose(table.levels_of(j)[bins], reference_levels(values, bins), atol=1e-9)


def evidence(chi_square, freedom):
    return chi_square - freedom - freedom * np.log(chi_square / freedom) if chi_square > freedom else 0


def step_scores(bins, residuals):
    below = bins[:, None] <= np.arange(bins.max())
    return np.square(below.T @ residuals).sum(1) / (len(bins) * below.var(0) + PRIOR_ROWS)


def reference_evidence(table, j, residuals, cells):
    n_rows, freedom = residuals.shape
    bins = table.bins_of(j)
    x = table.levels_of(j)[bins]
    n_stored = table.starts[j + 1] - table.starts[j]
    if bins.max() == 0:
        return [-np.inf] * 3
    if table.is_categorical[j]:
        counts = np.bincount(bins)
        sums = np.eye(len(counts))[bins].T @ residuals
        n_means = (counts / (counts + PRIOR_ROWS) * (1 - counts / n_rows)).sum()
        return [evidence((sums**2 / (counts + PRIOR_ROWS)[:, None]).sum(), n_means * freedom), -np.inf, -np.inf]

    line = np.square(x @ residuals).sum() / n_rows * n_stored / (n_stored + PRIOR_ROWS)
    step = step_scores(bins, residuals).max()
    shifted = x - table.levels_of(j)[table.zero_bins[j]]
    prior_spread = PRIOR_ROWS * np.square(shifted).sum() / n_stored
    centred = np.array([(cells == cell) * (x - x[cells == cell].mean()) for cell in np.unique(cells)])
    spreads = np.square(centred).sum(1)
    lines = (
        np.square(centred @ residuals).sum(1) / CELL_VARIANCES[np.unique(cells)] / (spreads + prior_spread + 1e-300)
    ).sum()
    n_slopes = max((spreads / (spreads + prior_spread + 1e-300)).sum(), 1)
    in_cells = evidence(lines, n_slopes * freedom) if cells.any() else -np.inf
    return [evidence(line, freedom), evidence(step, freedom), in_cells]


@given(seeds, st.integers(30, 300), st.sampled_from([1, 2, 11]), st.sampled_from([1, 2, 16]))
def test_evidence_matches_numpy(simd_path, seed, n_rows, n_outputs, n_cells):
    rng = np.random.default_rng(seed)
    X = awkward_numbers(rng, n_rows)
    kinds = rng.integers(5, size=n_rows)
    table = BinnedTable.of(pd.DataFrame(X).assign(kind=pd.Categorical(kinds)))
    cells = rng.integers(n_cells, size=n_rows).astype(np.uint8)
    residuals = rng.normal(size=(n_rows, n_outputs)) + (X[:, 0] * (cells % 2) + X[:, 1] + kinds / 2)[:, None]
    residuals -= residuals.mean(0)
    counts = np.bincount(cells).astype(float)
    means = np.eye(len(counts))[cells].T @ residuals / np.maximum(counts, 1)[:, None]
    columns = rng.permutation(table.n_columns)

    found, cuts = score_columns(
        table, columns, residuals.astype(np.float32), n_outputs, cells, counts, means, CELL_VARIANCES, PRIOR_ROWS
    )

    for j, row, cut in zip(columns, found, cuts, strict=True):
        bins = table.bins_of(j)
        assert row == pytest.approx(reference_evidence(table, j, residuals, cells), rel=1e-3, abs=1e-2)
        if np.isfinite(row[1]):
            assert step_scores(bins, residuals)[cut] == pytest.approx(step_scores(bins, residuals).max(), rel=1e-3)
