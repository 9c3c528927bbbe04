import numpy as np
from hypothesis import given

from pulse._shards.parts import indicator
from swar._kernels.shard import ANY_OF, NONE_OF, Shard
from tests.kernels.reference import pack, random_conjunctions, random_log
from tests.strategies import seeds


@given(seeds)
def test_evaluation_matches_numpy(simd_path, rng):
    log = random_log(rng)
    conjunctions = random_conjunctions(rng, log, 25)
    found = indicator(*log.shard(rng).evaluate(*pack(conjunctions), log.row_set()), len(log.depth))
    np.testing.assert_array_equal(found.toarray(), np.column_stack([log.holds(slots) for slots in conjunctions]))


@given(seeds)
def test_a_clause_holds_where_any_or_none_of_its_members_does(simd_path, rng):
    log = random_log(rng)
    n_atoms = log.events.shape[1]
    (other,) = random_conjunctions(rng, log, 1)
    nearest = rng.integers(log.horizon + 1)
    lags = range(nearest, rng.integers(nearest, log.horizon + 1) + 1)
    atoms = rng.permutation(n_atoms)[: rng.integers(1, 6)].tolist()
    occurred = np.any([log.holds([lag * n_atoms + atom]) for lag in lags for atom in atoms], axis=0)
    for mark, expected in [(ANY_OF, occurred), (NONE_OF, ~occurred)]:
        items = [*other[:1], mark, nearest, len(lags), len(atoms), *atoms, *other[1:]]
        _, rows = log.shard(rng).evaluate(*pack([items]), log.row_set())
        np.testing.assert_array_equal(rows, np.flatnonzero(expected & log.holds(other)))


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
