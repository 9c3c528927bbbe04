from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from swar._kernels.intervals import FIRST, FOREVER, LAST
from swar._kernels.ladders import best_cuts, histograms
from tests.kernels.interval_reference import Timing, random_atoms, random_events
from tests.strategies import seeds


def random_ladders(rng):
    n_levels = rng.integers(3, 8, rng.integers(1, 5))
    levels = rng.integers(n_levels, size=(30, len(n_levels)))
    return levels, np.r_[0, n_levels.cumsum()], rng.normal(size=30), rng.random(30)


@given(seeds)
def test_histograms_match_numpy(rng):
    levels, offsets, gradients, variances = random_ladders(rng)
    bins = levels + offsets[:-1]
    usual = rng.integers(offsets[:-1], offsets[1:])
    is_listed = bins != usual
    rows = np.flatnonzero(rng.random(30) < rng.random())
    starts = np.r_[0, is_listed.sum(axis=1).cumsum()]
    found = histograms(starts, bins[is_listed].astype(np.int32), offsets, usual, rows, gradients, variances)
    is_in_bin = (bins[rows, :, None] == np.arange(offsets[-1])).any(axis=1)
    np.testing.assert_allclose(found, is_in_bin.T @ np.c_[gradients, variances][rows], atol=1e-12)


@given(seeds, st.sampled_from([-1, 0, 1]), st.booleans())
def test_each_ladders_best_cut_matches_numpy(rng, sign, is_normal):
    levels, offsets, gradients, variances = random_ladders(rng)
    table = ((levels + offsets[:-1])[:, :, None] == np.arange(offsets[-1])).any(axis=1).T @ np.c_[gradients, variances]
    sides = rng.integers(2, size=(levels.shape[1], 2), dtype=np.uint8)
    costs = rng.random(levels.shape[1])
    margins, cuts = best_cuts(table, offsets, sides, costs, variances.sum(), 0.5, sign, is_normal)

    def gain(own, cut):
        holds = own >= cut if cut > 0 else (own > 0) & (own < -cut)
        score = gradients @ holds
        spread = variances @ holds * (1 - variances @ holds / variances.sum()) + 0.5
        nats = (
            score**2 / (2 * spread) if is_normal else (spread + abs(score)) * np.log1p(abs(score) / spread) - abs(score)
        )
        return nats if holds.any() and sign * score <= 0 else 0

    for ladder, (first, past) in enumerate(pairwise(offsets)):
        allowed = [side * cut for cut in range(2, past - first) for side in (-1, 1) if sides[ladder, int(side > 0)]]
        best = max((gain(levels[:, ladder], cut) for cut in allowed), default=0)
        assert max(margins[ladder] + costs[ladder], 0) == pytest.approx(best, abs=1e-9)
        assert not best or gain(levels[:, ladder], cuts[ladder]) == pytest.approx(best)


@given(seeds, st.booleans())
def test_a_level_tells_which_windows_hold(rng, steps_are_times):
    events = random_events(rng, steps_are_times)
    atoms = random_atoms(rng, events)
    steps = np.flatnonzero(rng.random(events.n_steps) < 0.6)
    nearest, nth = rng.integers(1, 4, 2)
    ends = np.r_[nearest + np.sort(rng.choice(20, 4, replace=False)), FOREVER]
    expected = np.sum([events.count(atoms, nearest, end) < nth for end in ends], axis=0)
    found = events.shard().recency_levels(np.array(atoms), steps, nearest, nth, ends)
    np.testing.assert_array_equal(found, expected[steps])


@given(seeds, st.booleans(), st.sampled_from([FIRST, LAST]))
def test_first_and_last_atoms_match_numpy(rng, steps_are_times, among):
    events = random_events(rng, steps_are_times)
    channel = rng.choice(events.channel_of_atom)
    steps = np.flatnonzero(rng.random(events.n_steps) < 0.6)
    expected = np.full(events.n_steps, -1)
    for atom in np.flatnonzero(events.channel_of_atom == channel):
        expected[events.occurs(Timing(1, FOREVER - 1, among=among), [atom])] = atom
    np.testing.assert_array_equal(events.shard().outermost_atoms(channel, steps, 1, among), expected[steps])
