"""NUMBA_DISABLE_JIT=1 changes no result."""

import os
import pickle
import subprocess
import sys

import numpy as np

from swar._kernels.masks import BLOCK, draw_masks


def printed_without_jit(code, given=None):
    command = [sys.executable, "-W", "error", "-c", code]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    return subprocess.run(command, input=given, env=environment, stdout=subprocess.PIPE, check=True).stdout


def test_the_masks_are_the_same():
    probabilities = np.random.default_rng(0).random(BLOCK + 17, np.float32)
    probabilities[:3] = 0, 1, np.nan
    masks = np.empty((2, len(probabilities)), np.float32)
    arguments = probabilities, np.uint64(2**64 - 1), np.uint64(2**64 - 1), masks
    code = """
import pickle, sys
from swar._kernels.masks import draw_masks
arguments = pickle.load(sys.stdin.buffer)
draw_masks(*arguments)
sys.stdout.buffer.write(arguments[-1])
"""
    interpreted = printed_without_jit(code, pickle.dumps(arguments))
    draw_masks(*arguments)
    assert interpreted == masks.tobytes()


def test_a_window_function_keeps_its_helpers_values_also_in_a_pickle():
    code = """
import pickle, numba, numpy as np
from swar._kernels.snapshots import snapshot
from swar._kernels.window_functions import over_windows
SHIFT = 10
@numba.njit
def shift(depth):
    return shift(depth - 1) if depth else SHIFT
def shifted(window):
    return window.sum() + shift(2)
taken = snapshot(shifted)
SHIFT = 20
for function in (taken, pickle.loads(pickle.dumps(taken)), snapshot(shifted)):
    print(over_windows(function, np.ones((2, 1)), np.arange(2), 1)[1])
"""
    assert printed_without_jit(code).split() == [b"11.0", b"11.0", b"21.0"]
