"""The planner's regression tree, against one that tries every split."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from swar._kernels.bit_trees import grow_tree, leaves_of
from tests.strategies import seeds


def squares(targets):
    return np.square(targets - targets.mean()).sum()


def leaves_by_trial(bits, targets, rows, min_leaf, min_gain):
    best_gain, best_split = min_gain, None
    for column in bits[rows].T:
        sides = rows[~column], rows[column]
        if min(map(len, sides)) >= min_leaf:
            gain = squares(targets[rows]) - sum(squares(targets[side]) for side in sides)
            if gain > best_gain * (1 + 1e-9):
                best_gain, best_split = gain, sides
    if best_split is None:
        return [rows.tolist()]
    return [leaf for side in best_split for leaf in leaves_by_trial(bits, targets, side, min_leaf, min_gain)]


@given(seeds, st.integers(1, 30), st.integers(1, 2), st.integers(1, 4), st.sampled_from([1e-6, 1]))
def test_the_leaves_are_those_of_the_best_splits(rng, n_rows, n_words, min_leaf, min_gain):
    bits = rng.random((n_rows, 64 * n_words)) < rng.choice([0.02, 0.5])
    targets = rng.normal(size=n_rows)
    rows = np.packbits(bits, axis=1, bitorder="little").view(np.uint64)
    leaves = leaves_of(grow_tree(rows, targets, min_leaf, min_gain), rows)
    found = [np.flatnonzero(leaves == leaf).tolist() for leaf in range(leaves.max() + 1)]
    assert sorted(found) == sorted(leaves_by_trial(bits, targets, np.arange(n_rows), min_leaf, min_gain))
