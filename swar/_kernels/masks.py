"""Bernoulli masks from a counter-based generator.

An element's random number is a hash of the seed, the call and its position. No state passes from one element to the
next, so the loop vectorises.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic, is_jitted

BLOCK = 1 << 16  # elements under one key: so few of the 2³² counters that the hash's lack of repeats cannot show
_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_TRIPLE32 = ((17, 0xED5AD4BB), (11, 0xAC4C1B51), (15, 0x31848BAB))  # Chris Wellons's constants, public domain


@numba.njit(inline="always")
def _splitmix64(state: np.uint64, index: np.uint64) -> np.uint64:
    """Output number `index` of the SplitMix64 stream that starts at `state`."""
    z = state + (index + np.uint64(1)) * _GOLDEN_GAMMA
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@intrinsic
def _hash32(_: Any, counter: Any, low: Any, high: Any) -> tuple[Any, Callable[..., Any]]:
    """Keyed rounds of `x = (x ^ x >> shift) * multiplier`, as LLVM code because Numba's own arithmetic is 64-bit."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        counter, low, high = arguments
        # On Intel's AVX-512 cores LLVM keeps to half the width unless asked. llvmlite's own `add` lacks this name.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')
        x = builder.add(counter, low)
        for index, (shift, multiplier) in enumerate(_TRIPLE32):
            x = builder.mul(builder.xor(x, builder.lshr(x, x.type(shift))), x.type(multiplier))
            if index == 0:
                x = builder.xor(x, high)
        return x

    return numba.uint32(numba.uint32, numba.uint32, numba.uint32), generate


@numba.njit(inline="always")
def _fill_block(probabilities: np.ndarray, key: np.uint64, out: np.ndarray) -> None:
    low = np.uint32(key)
    high = np.uint32(key >> np.uint64(32))
    for i in range(probabilities.size):
        x: np.uint32 = _hash32(np.uint32(i), low, high)  # type: ignore[call-arg]  # Numba passes the first
        uniform = np.float32(np.int32(x >> np.uint32(8))) * np.float32(2.0**-24)
        out[i] = np.float32(1) if uniform < probabilities[i] else np.float32(0)


def _fill_block_in_numpy(probabilities: np.ndarray, key: np.uint64, out: np.ndarray) -> None:
    """The same numbers under NUMBA_DISABLE_JIT=1, where no LLVM code can run."""
    high, low = map(np.uint32, divmod(int(key), 2**32))
    x = np.arange(probabilities.size, dtype=np.uint32) + low
    for index, (shift, multiplier) in enumerate(_TRIPLE32):
        x = (x ^ (x >> shift)) * np.uint32(multiplier)
        if index == 0:
            x ^= high
    out[:] = (x >> 8) * 2.0**-24 < probabilities


@numba.njit(nogil=True)
def draw_masks(probabilities: np.ndarray, seed: np.uint64, call: np.uint64, out: np.ndarray) -> None:
    """`out[:] = uniform(size=out.shape) < probabilities`, for float32 arrays of shapes (n,) and (draws, n)."""
    call_key = _splitmix64(_splitmix64(seed, np.uint64(0)), call)
    block = 0
    for draw in range(out.shape[0]):
        for start in range(0, probabilities.size, BLOCK):
            key = _splitmix64(call_key, np.uint64(block))
            _fill_block(probabilities[start : start + BLOCK], key, out[draw, start : start + BLOCK])
            block += 1


if is_jitted(draw_masks):
    with contextlib.suppress(RuntimeError):  # Numba's, when neither the install nor the home folder can be written
        draw_masks.enable_caching()
else:
    _fill_block = _fill_block_in_numpy
    _splitmix64 = np.errstate(over="ignore")(_splitmix64)  # it wraps around on purpose
