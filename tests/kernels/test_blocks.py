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


@given(seeds, st.booleans(), st.booleans())
def test_block_sums_match_numpy(rng, is_scaled, is_spread):
    width = 5
    n_runs, n_cells, n_blocks = rng.integers(1, [30, 5, 9])
    runs = np.flatnonzero(rng.random(n_runs) < 0.7).astype(np.int32)
    scales = rng.normal(size=len(runs)) if is_scaled else np.ones(len(runs))
    cells = rng.integers(-1, n_cells, n_runs, np.int32)
    vectors = rng.normal(size=(n_cells, width))
    positions = rng.integers(-40, 80, size=n_runs) / 4  # so that many begin or end just where a block does
    extents = rng.choice([0.25, 0.5, 1, 2.75, 8, 31.1], n_runs) if is_spread else None
    expected = np.zeros((n_blocks, width))
    for run, scale in zip(runs, scales, strict=True):
        if cells[run] >= 0:
            in_blocks = shares(positions[run], extents[run] if is_spread else None, n_blocks)
            expected += np.outer(in_blocks, scale * vectors[cells[run]])
    sums = block_sums(runs, scales if is_scaled else None, cells, vectors, positions, extents, n_blocks)
    np.testing.assert_allclose(sums, expected, atol=1e-9)
