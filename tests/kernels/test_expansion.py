import numpy as np
import pytest
from hypothesis import given

from swar._kernels.expansion import candidate_rows, candidate_sums
from swar._kernels.shard import Shard
from tests.kernels.reference import Log, pack, random_conjunctions, random_log
from tests.strategies import seeds


@given(seeds)
def test_sums_match_numpy(simd_path, rng):
    log = random_log(rng)
    parents = [(), *random_conjunctions(rng, log, 3)]
    offered = [(-1, *rng.permutation(rng.integers(log.n_slots + 1))[:600].tolist()) for _ in parents]
    n_cells = rng.choice([1, 3, 500])  # large cells are counted, small ones listed
    width = rng.choice([1, 2, 19])
    cell_of_row = rng.integers(n_cells, size=len(log.depth), dtype=np.int32)
    cell_group, cell_class = rng.integers(4, size=(2, n_cells), dtype=np.int32)
    expected = rng.random((4, width))
    observed = rng.integers(-1, width, size=(4, 1), dtype=np.int32)
    cell_weight = rng.random(n_cells) if rng.random() < 0.5 else None

    table = candidate_sums(
        log.shard(rng),
        log.row_set(),
        *pack(parents),
        *pack(offered),
        cell_of_row,
        cell_group,
        cell_class,
        cell_weight,
        expected,
        observed,
    )

    vectors = (expected[cell_group] - (observed[cell_class] == np.arange(width)))[cell_of_row]
    vectors *= 1 if cell_weight is None else cell_weight[cell_of_row, None]
    candidates = [p + (slot,) * (slot >= 0) for p, slots in zip(parents, offered, strict=True) for slot in slots]
    np.testing.assert_allclose(table, np.array([log.holds(slots) for slots in candidates]) @ vectors, atol=1e-9)


@pytest.mark.parametrize("n_rows", [4_080, 4_081, 9_000])
def test_counts_stay_exact_in_full_batches_of_wide_windows(simd_path, n_rows):
    horizon = 40
    n_atoms = 130  # a window is then wider than a tile
    rng = np.random.default_rng(0)
    events = rng.random((horizon + n_rows, n_atoms)) < rng.choice([0.5, 1.0], n_atoms)
    log = Log(events, np.full(n_rows, horizon, np.uint16), horizon, np.ones(n_rows, bool))
    shard = Shard(log.depth, horizon, np.arange(n_atoms, dtype=np.int32), n_atoms)
    rows, atoms = np.nonzero(events)
    shard.add_dense(atoms.astype(np.int16), np.arange(-1, n_atoms, dtype=np.int32), 0, rows.astype(np.int32))
    shard.finish()
    one_cell = np.zeros(n_rows, np.int32), np.zeros(1, np.int32), np.zeros(1, np.int32), None
    vector_of_one = np.ones((1, 1)), np.full((1, 1), -1, np.int32)

    table = candidate_sums(shard, log.row_set(), *pack([()]), *pack([range(log.n_slots)]), *one_cell, *vector_of_one)

    assert table.ravel().tolist() == [log.holds([slot]).sum() for slot in range(log.n_slots)]


@given(seeds)
def test_rows_of_candidates_match_numpy(simd_path, rng):
    log = random_log(rng)
    parents = [(), *random_conjunctions(rng, log, 3)]
    offered = [(-1, *rng.permutation(rng.integers(log.n_slots + 1))[:200].tolist()) for _ in parents]

    pairs = candidate_rows(log.shard(rng), log.row_set(), *pack(parents), *pack(offered))

    candidates = [p + (slot,) * (slot >= 0) for p, slots in zip(parents, offered, strict=True) for slot in slots]
    counts = np.zeros((len(candidates), len(log.depth)))
    np.add.at(counts, tuple(pairs), 1)
    np.testing.assert_array_equal(counts, [log.holds(slots) for slots in candidates])
