import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from swar._kernels.blocks import block_sums
from tests.strategies import seeds


def shares(position, extent, n_blocks):
    """Of one run, in each block."""
    if extent is None:
        return np.arange(n_blocks) == position // 1 % n_blocks
    edges = np.arange(int(position) - 1, int(position + extent) + 2)
    overlaps = np.diff(edges.clip(position, position + extent))
    return np.bincount(edges[:-1] % n_blocks, overlaps, n_blocks) / extent


@given(seeds, st.booleans(), st.booleans(), st.booleans())
def test_block_sums_match_numpy(rng, has_values, has_lengths, is_spread):
    width = 5
    n_runs, n_cells, n_blocks = rng.integers(1, [30, 5, 9])
    runs = np.flatnonzero(rng.random(n_runs) < 0.7).astype(np.int32)
    values = rng.normal(size=len(runs)) if has_values else np.ones(len(runs))
    lengths = rng.uniform(1, 9, n_runs) if has_lengths else np.ones(n_runs)
    cells = rng.integers(-1, n_cells, n_runs, np.int32)
    vectors = rng.normal(size=(n_cells, width))
    positions = rng.integers(-40, 80, size=n_runs) / 4  # so that many begin or end just where a block does
    extents = rng.choice([0.25, 0.5, 1, 2.75, 8, 31.1], n_runs) if is_spread else None
    expected = np.zeros((n_blocks, width + 1))
    for run, value in zip(runs, values, strict=True):
        if cells[run] >= 0:
            in_blocks = shares(positions[run], extents[run] if is_spread else None, n_blocks)
            vector = value * lengths[run] * vectors[cells[run]]
            expected += np.outer(in_blocks, np.r_[vector, value * vector[0]])
    factors = values if has_values else None, lengths if has_lengths else None
    sums = block_sums(runs, *factors, cells, vectors, positions, extents, n_blocks)
    np.testing.assert_allclose(sums, expected, atol=1e-9)
    of_runs = np.vstack([vectors, np.zeros(width)])[cells[runs]]
    sums = block_sums(runs, *factors, None, of_runs, positions, extents, n_blocks)
    np.testing.assert_allclose(sums, expected, atol=1e-9)
