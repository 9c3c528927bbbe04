import runpy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba.core.caching import CacheImpl
from scipy import stats

from swar._kernels import masks
from swar._kernels.masks import BLOCK, draw_masks


def draw(probabilities, seed=0, call=0, draws=1):
    out = np.full((draws, len(probabilities)), np.nan, np.float32)
    draw_masks(np.asarray(probabilities, np.float32), np.uint64(seed), np.uint64(call), out)
    return out


def splitmix64(state, index):
    z = (state + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def reference(probabilities, seed, call, draws):
    call_key = splitmix64(splitmix64(seed, 0), call)
    block, position = np.divmod(np.arange(len(probabilities)), BLOCK)
    n_blocks = -(-len(probabilities) // BLOCK)
    keys = np.array([splitmix64(call_key, i) for i in range(draws * n_blocks)], np.uint64)
    keys = keys.reshape(draws, n_blocks)[:, block]
    x = position.astype(np.uint32) + keys.astype(np.uint32)
    x = (x ^ x >> 17) * np.uint32(0xED5AD4BB) ^ (keys >> 32).astype(np.uint32)
    x = (x ^ x >> 11) * np.uint32(0xAC4C1B51)
    x = (x ^ x >> 15) * np.uint32(0x31848BAB)
    return (x >> 8) / 2**24 < probabilities


def coins(n, **key):
    """Fair coins as ±1."""
    return 2 * draw(np.full(n, 0.5), **key).astype(float) - 1


def assert_standard_normal(scores):
    scores = np.ravel(scores)
    assert np.abs(scores).max() < stats.norm.isf(1e-4 / len(scores))
    assert stats.chi2.sf((scores**2).sum(), len(scores)) == pytest.approx(0.5, abs=0.4999)


def test_the_reference_has_splitmix64s_published_first_output():
    assert splitmix64(0, 0) == 0xE220A8397B1DCDAF


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    size=st.integers(0, 200) | st.sampled_from([BLOCK - 1, BLOCK, BLOCK + 1, 2 * BLOCK + 17]),
    seed=st.integers(0, 2**64 - 1),
    call=st.integers(0, 2**64 - 1),
    draws=st.integers(0, 3),
)
def test_matches_numpy(size, seed, call, draws):
    probabilities = np.random.default_rng(seed).random(size, np.float32)
    np.testing.assert_array_equal(draw(probabilities, seed, call, draws), reference(probabilities, seed, call, draws))


def test_certain_probabilities_are_certain():
    assert draw(np.ones(1 << 20), draws=4).all()
    assert not draw(np.zeros(1 << 20), draws=4).any()


def test_marginals_of_each_element():
    probabilities = np.linspace(0.01, 0.99, 500)
    draws = 10_000
    rates = draw(probabilities, draws=draws).mean(axis=0, dtype=float)
    assert_standard_normal((rates - probabilities) / np.sqrt(probabilities * (1 - probabilities) / draws))


@pytest.mark.parametrize("probability", [1e-5, 1e-3, 1 - 1e-4])
def test_marginals_in_the_tails(probability):
    masks = draw(np.full(1 << 20, probability), draws=8)
    assert stats.binomtest(np.count_nonzero(masks), masks.size, probability).pvalue > 1e-4


def test_elements_are_uncorrelated_at_every_distance():
    n = 4 * BLOCK
    correlations = np.fft.irfft(np.abs(np.fft.rfft(coins(n)[0])) ** 2)
    assert_standard_normal(correlations[1 : n // 2] / np.sqrt(n))


@pytest.mark.parametrize("stride", [1, 2, 100, 256])
def test_every_pattern_of_ten_elements_is_equally_common(stride):
    bits = draw(np.full(2_560_000, 0.5), seed=stride)[0].reshape(-1, 10, stride).transpose(0, 2, 1).reshape(-1, 10)
    patterns = (bits @ 2 ** np.arange(10)).astype(int)
    assert stats.chisquare(np.bincount(patterns, minlength=1024)).pvalue == pytest.approx(0.5, abs=0.4999)


@pytest.mark.parametrize(
    "streams",
    [
        lambda n: np.vstack([coins(n, call=call) for call in range(100)]),
        lambda n: np.vstack([coins(n, seed=seed) for seed in range(100)]),
        lambda n: np.vstack([coins(n, seed=1 << bit) for bit in range(64)]),
        lambda n: np.vstack([coins(n, seed=seed, call=call) for seed in range(10) for call in range(10)]),
        lambda n: coins(n, draws=100),
    ],
    ids=["calls", "seeds", "seed bits", "seeds and calls", "draws"],
)
def test_streams_are_uncorrelated(streams):
    rows = streams(10_000)
    assert_standard_normal((rows @ rows.T)[np.triu_indices(len(rows), 1)] / np.sqrt(10_000))


@pytest.mark.parametrize("other", [{"seed": 1}, {"call": 1}])
def test_no_stream_is_a_shift_of_its_neighbour(other):
    first, second = (np.fft.rfft(coins(BLOCK, **key)[0]) for key in ({}, other))
    assert_standard_normal(np.fft.irfft(first * second.conj()) / np.sqrt(BLOCK))


def test_the_kernel_works_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    uncached = runpy.run_path(masks.__file__)["draw_masks"]
    out = np.empty((1, 64), np.float32)
    uncached(np.full(64, 0.5, np.float32), np.uint64(0), np.uint64(0), out)
    np.testing.assert_array_equal(out, draw([0.5] * 64))
