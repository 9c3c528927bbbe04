import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pulse._data.parts import indicator
from pulse._data.vocabulary import pack
from swar._kernels.shard import Shard
from tests.kernels.reference import random_conjunctions, random_log

seeds = st.integers(0, 2**32).map(np.random.default_rng)


@given(seeds)
def test_evaluation_matches_numpy(simd_path, rng):
    log = random_log(rng)
    conjunctions = random_conjunctions(rng, log, 25)
    found = indicator(*log.shard(rng).evaluate(*pack(conjunctions), log.row_set()), len(log.depth))
    np.testing.assert_array_equal(found.toarray(), np.column_stack([log.holds(slots) for slots in conjunctions]))


@given(seeds)
def test_a_union_holds_where_any_member_does(simd_path, rng):
    log = random_log(rng)
    n_atoms, (other,) = log.events.shape[1], random_conjunctions(rng, log, 1)
    lag, atom = rng.integers([log.horizon + 1, n_atoms])
    n_lags, n_values = rng.integers(1, [log.horizon + 2 - lag, min(n_atoms - atom, 5) + 1])
    slots = np.array([*other[:1], -1, lag * n_atoms + atom, n_lags, n_values, *other[1:]], np.int32)
    _, rows = log.shard(rng).evaluate(np.array([0, len(slots)]), slots, log.row_set())
    members = [log.holds([(lag + i) * n_atoms + atom + j]) for i in range(n_lags) for j in range(n_values)]
    np.testing.assert_array_equal(rows, np.flatnonzero(np.any(members, axis=0) & log.holds(other)))


@given(seeds)
def test_fingerprints_are_equal_exactly_when_rows_are(simd_path, rng):
    log = random_log(rng)
    conjunctions = random_conjunctions(rng, log, 25)
    prints = log.shard(rng).fingerprint(*pack(conjunctions), log.row_set(), 0)
    rows = np.array([log.holds(slots) for slots in conjunctions])
    np.testing.assert_array_equal(prints[:, 0], rows.sum(axis=1))
    np.testing.assert_array_equal((prints[:, None] == prints).all(axis=2), (rows[:, None] == rows).all(axis=2))


def test_a_code_per_row_needs_no_list_of_rows():
    shard = Shard(np.array([1, 1, 1, 1], np.uint16), 1, np.arange(2, dtype=np.int32), 2)
    shard.add_dense(np.array([1, -1, 0, 1], np.int8), np.array([-1, 0, 1], np.int32), 1)
    shard.finish()
    starts, rows = shard.evaluate(*pack([(1,), (3,)]), np.array([0b1111], np.uint64))
    assert (starts.tolist(), rows.tolist()) == ([0, 2, 3], [0, 3, 1])
