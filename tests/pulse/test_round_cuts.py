"""A cut, a window's end or an age has only the digits that the data supports."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pulse
from pulse._data.alphabet import Alphabet
from pulse._data.round_numbers import roundest, unit_of

DRAWS = {
    1.5: lambda rng, n: rng.normal(size=n),
    0: lambda rng, n: rng.normal(size=n),
    180: lambda rng, n: rng.normal(170, 10, n),
    1_000_003.5: lambda rng, n: rng.normal(1_000_003.2, 1, n),
    4e-9: lambda rng, n: rng.normal(3e-9, 1e-9, n),
    0.2: lambda rng, n: rng.lognormal(2, 3, n),
    200: lambda rng, n: rng.lognormal(2, 3, n),
}


def cuts(model):
    ranges = [condition.value for rule in model.features_ for condition in rule.conditions]
    return [end for each in ranges for end in (each.left, each.right) if math.isfinite(end)]


def fitted(rng, x, cut):
    y = rng.random(len(x)) < np.where(np.roll(x >= cut, 1), 0.6, 0.1)
    return pulse.CRF("y", 2, thresholds=True).fit({"x": x, "y": y})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("cut", DRAWS)
def test_a_round_cut_comes_back_round(cut, seed):
    rng = np.random.default_rng(seed)
    assert cuts(fitted(rng, DRAWS[cut](rng, 3_000), cut)) == [cut]


def test_much_data_supports_a_fine_cut():
    rng = np.random.default_rng(0)
    assert cuts(fitted(rng, rng.normal(size=200_000), 1.537)) == [1.537]


def test_a_regressors_cut_is_round_too():
    x, noise = np.random.default_rng(0).normal(size=(2, 3_000))
    model = pulse.Regressor("y", 2, thresholds=True).fit({"x": x, "y": np.roll(x >= 0.5, 1) + noise})
    assert cuts(model) == [0.5]


def test_plain_bins_are_round_and_about_equally_full():
    rng = np.random.default_rng(0)
    x = rng.normal(size=50_000)
    bins = pulse.CRF("y", 1).fit({"x": x, "y": rng.random(len(x)) < 0.5}).channels_["x"]
    edges = [each.left for each in bins[1:]]
    assert edges == [round(edge, 1) for edge in edges]
    np.testing.assert_allclose(np.bincount(np.searchsorted(edges, x)) / len(x), 0.2, rtol=0.2)


def test_round_cuts_cost_less_and_all_together_no_less():
    precisions = Alphabet.from_edges([150, 175, 178, 178.43, 200]).precisions
    assert precisions[0] < precisions[1] < precisions[2] < precisions[3]
    assert np.exp(np.negative(precisions)).mean() == pytest.approx(1)


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ((178.43, 176, 181), 180),
        ((-1.47, -1.6, -1.41), -1.5),
        ((0.3, -0.1, 2), 0),
        ((4, 3, 4), 4),
        ((98, 97, 120), 100),
    ],
)
def test_the_roundest_number_of_a_range(numbers, expected):
    assert roundest(*numbers) == expected


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=3, max_size=3, unique=True).map(sorted))
def test_it_lies_in_the_range_whatever_the_size(numbers):
    below, near, above = numbers
    number = roundest(near, below, above)
    assert below < number <= above
    assert unit_of(number) >= 0


def window_found(seed, nearest, furthest, rates):
    rng = np.random.default_rng(seed)
    fault = rng.random(40_000) < 0.003
    due = np.any([np.roll(fault, lag) for lag in range(nearest, furthest + 1)], axis=0)
    log = {"fault": np.where(fault, "on", None), "y": rng.random(len(due)) < np.where(due, *rates)}
    (rule,) = pulse.CRF("y", 200, windows=True).fit(log).features_
    return rule.conditions[0].lag


@pytest.mark.parametrize("seed", range(3))
def test_a_long_window_in_steps_has_round_ends(seed):
    assert window_found(seed, 50, 100, (0.04, 0.01)) == (50, 100)


def test_strong_evidence_gives_its_exact_ends():
    assert window_found(0, 37, 93, (0.9, 0.01)) == (37, 93)


@pytest.mark.parametrize("seed", range(4))
def test_an_age_in_steps_is_round(seed):
    episode, age = np.divmod(np.arange(20_000), 1_000)
    y = np.random.default_rng(seed).random(len(age)) < np.where(age >= 500, 0.06, 0.02)
    model = pulse.CRF("y", 3, conditions="rich").fit(pulse.History({"episode": episode, "y": y}, "episode"))
    assert [rule.conditions for rule in model.features_] == [(("episode", 500, pulse.Age()),)]
