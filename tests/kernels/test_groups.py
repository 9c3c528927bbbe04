import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from pulse._shards.parts import indicator
from swar._kernels.groups import count_codes, look_up, merge_rows
from tests.strategies import seeds


@given(seeds)
def test_merged_rows_match_numpy_unique(rng):
    labels = rng.integers(-1, 3, size=rng.integers(1, 200), dtype=np.int32)
    kept = labels >= 0
    dense = (rng.random((len(labels), rng.integers(8))) < rng.random()) & kept[:, None]
    matrix = sparse.csc_array(dense)

    group, first_rows, starts, rows = merge_rows(
        matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), labels, 3
    )

    _, expected = np.unique(np.column_stack([labels, dense])[kept], axis=0, return_index=True)
    np.testing.assert_array_equal(first_rows, np.sort(np.flatnonzero(kept)[expected]))
    np.testing.assert_array_equal(indicator(starts, rows, len(first_rows)).toarray()[group[kept]], dense[kept])
    np.testing.assert_array_equal(labels[first_rows][group[kept]], labels[kept])
    assert (group[~kept] == -1).all()


@given(seeds, st.sampled_from([np.int8, np.int16, np.int32]), st.sampled_from([0, 1, 16, 128]))
def test_counts_and_look_ups_match_numpy(rng, dtype, n_codes):
    codes = rng.integers(-1, n_codes, size=rng.integers(1_000)).astype(dtype)
    np.testing.assert_array_equal(count_codes(codes, n_codes), np.bincount(codes[codes >= 0], minlength=n_codes))
    table = rng.integers(-9, 9, size=129, dtype=np.int32)
    np.testing.assert_array_equal(look_up(table, codes), table[codes.astype(int) + 1])
