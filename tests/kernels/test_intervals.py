import pickle

import numpy as np
import pytest
from hypothesis import given

from swar._kernels.interval_sums import interval_sums
from swar._kernels.intervals import FOREVER, EventShard
from tests.kernels.interval_reference import (
    Clause,
    Timing,
    as_intervals,
    pack,
    random_atoms,
    random_conjunctions,
    random_events,
    random_timings,
)
from tests.strategies import seeds

on_both_axes = pytest.mark.parametrize("steps_are_times", [True, False], ids=["clock", "between events"])


def random_edges(rng):
    edges = np.sort(rng.choice(25, rng.integers(2, 6), replace=False))
    return np.append(edges, FOREVER) if rng.random() < 0.3 else edges


def lists(arrays):
    return [each.tolist() for each in arrays]


@on_both_axes
@given(seeds)
def test_evaluation_matches_numpy(steps_are_times, rng):
    events = random_events(rng, steps_are_times)
    conjunctions = random_conjunctions(rng, events, 40)
    expected = [as_intervals(events.holds(each)) for each in conjunctions]
    assert lists(events.shard().evaluate(*pack(conjunctions))) == lists(expected)


@on_both_axes
@given(seeds)
def test_fingerprints_are_equal_exactly_when_the_counted_steps_are(steps_are_times, rng):
    events = random_events(rng, steps_are_times)
    conjunctions = random_conjunctions(rng, events, 25)
    counted = rng.random(events.n_steps) < rng.choice([0, 0.5, 0.9, 1])
    prints = events.shard().fingerprint(*pack(conjunctions), as_intervals(counted), 1_000)
    steps = np.array([events.holds(each) & counted for each in conjunctions])
    np.testing.assert_array_equal(prints[:, 0], steps.sum(axis=1))
    np.testing.assert_array_equal((prints[:, None] == prints).all(axis=2), (steps[:, None] == steps).all(axis=2))


def shard_without_events(n_steps):
    none = np.empty(0, np.int32)
    ends = np.array([n_steps])
    return EventShard(n_steps, np.empty(0, np.int64), none, none, ends, np.zeros(2, np.int32), np.zeros(1, np.int32))


def test_fingerprints_add_up_wherever_shards_are_cut():
    def fingerprint(first, past):
        return shard_without_events(past - first).fingerprint(*pack([[]]), np.array([0, past - first]), first)

    np.testing.assert_array_equal(fingerprint(0, 3) + fingerprint(3, 10), fingerprint(0, 10))
    assert fingerprint(0, 3)[0, 1] != fingerprint(3, 6)[0, 1]


def test_a_trillion_steps_without_events_are_one_interval():
    shard = shard_without_events(10**12)
    conjunctions = pack([[Clause(Timing(1, 5), negated, [0])] for negated in (False, True)])
    assert lists(shard.evaluate(*conjunctions)) == [[], [0, 10**12]]
    candidates = np.array([0, 3]), np.array([-1, 0, 1], np.int32)
    templates = np.array([Timing(1, 5)]), np.array([0, ~0], np.int32)
    runs = np.array([0, 10**12]), np.zeros(1, np.int32), np.ones((1, 1))
    assert interval_sums(shard, *pack([[]]), *candidates, *templates, *runs).tolist() == [[1e12], [0], [1e12]]


@on_both_axes
@given(seeds)
def test_counts_by_lag_are_listed_for_the_steps_that_see_an_event(steps_are_times, rng):
    events = random_events(rng, steps_are_times)
    atoms = np.array(random_atoms(rng, events))
    edges = random_edges(rng)
    steps = np.flatnonzero(rng.random(events.n_steps) < rng.choice([0, 0.3, 1, 1]))
    expected = events.counts_by_lag(atoms, edges)[steps]
    seeing, counts = events.shard().count_by_lag(atoms, steps, edges)
    np.testing.assert_array_equal(seeing, np.flatnonzero(expected.any(axis=1)))
    np.testing.assert_array_equal(counts, expected[seeing])


@on_both_axes
@given(seeds)
def test_exposure_is_the_counts_of_all_steps_added_up(steps_are_times, rng):
    events = random_events(rng, steps_are_times)
    atoms = np.array(random_atoms(rng, events))
    edges = random_edges(rng)
    expected = events.counts_by_lag(atoms, edges).sum(axis=0)
    np.testing.assert_array_equal(events.shard().exposure_by_lag(atoms, edges), expected)


@on_both_axes
@given(seeds)
def test_a_pickled_shard_works_from_read_only_memory(steps_are_times, rng):
    events = random_events(rng, steps_are_times)
    conjunctions = pack(random_conjunctions(rng, events, 10))
    shard = events.shard()
    buffers = []
    pickled = pickle.dumps(shard, protocol=5, buffer_callback=buffers.append)
    copy = pickle.loads(pickled, buffers=map(bytes, buffers))
    assert (copy.n_steps, copy.n_atoms, copy.n_events) == (events.n_steps, events.n_atoms, len(events.time))
    assert lists(copy.evaluate(*conjunctions)) == lists(shard.evaluate(*conjunctions))


@on_both_axes
@given(seeds)
def test_sums_match_those_of_each_candidate_built_alone(steps_are_times, rng):
    events = random_events(rng, steps_are_times)
    timings = random_timings(rng)
    templates = rng.permutation(np.arange(-len(timings), len(timings), dtype=np.int32))
    plain = [
        Clause(timings[max(template, ~template)], template < 0, [atom])
        for template in templates
        for atom in range(events.n_atoms)
    ]
    of_slots = np.array([*(events.holds([clause]) for clause in plain), events.holds([])])  # slot -1 is the last
    parents = [[], *random_conjunctions(rng, events, 6)]
    shares = [1, *rng.choice([0, 0.1, 1], 6)]  # with none, the parent is alone
    slots = [np.r_[-1, np.flatnonzero(rng.random(len(plain)) < share)].astype(np.int32) for share in shares]

    bounds = np.flatnonzero(np.r_[True, rng.random(events.n_steps - 1) < rng.choice([0.1, 0.5, 1]), True])
    vectors = rng.integers(-99, 100, (5, rng.integers(1, 4))).astype(float)
    cell_of_run = rng.integers(-2, len(vectors), len(bounds) - 1, np.int32)
    of_steps = np.repeat(vectors[cell_of_run] * (cell_of_run >= 0)[:, None], np.diff(bounds), axis=0)

    candidates = np.cumsum([0, *map(len, slots)]), np.concatenate(slots)
    runs = bounds, cell_of_run, vectors
    found = interval_sums(events.shard(), *pack(parents), *candidates, np.array(timings), templates, *runs)
    expected = [(of_slots[own] & events.holds(parent)) @ of_steps for parent, own in zip(parents, slots, strict=True)]
    np.testing.assert_array_equal(found, np.vstack(expected))
