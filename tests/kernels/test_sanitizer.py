"""`make sanitize` proves nothing unless the kernels that it loads are the checked ones."""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from swar._kernels.groups import look_up

pytestmark = pytest.mark.skipif(os.environ.get("SWAR_SANITIZE") != "1", reason="only for `make sanitize`")
SOURCES = Path(__file__).parents[2] / "swar/_kernels"


def test_every_kernel_is_instrumented():
    for source in SOURCES.glob("*.pyx"):
        loaded = Path(import_module(f"swar._kernels.{source.stem}").__file__)
        assert b"__asan_init" in loaded.read_bytes(), loaded


def test_an_index_out_of_bounds_is_caught():
    with pytest.raises(IndexError):
        look_up(np.zeros(2, np.int32), np.array([5], np.int8))


def test_a_read_past_an_allocation_is_caught():
    script = (
        "import numpy as np; from swar._kernels.groups import look_up; "
        "overlong = np.lib.stride_tricks.as_strided(np.zeros(1000, np.int32), [1001]); "
        "look_up(overlong, np.array([999], np.int32))"
    )
    assert (
        "heap-buffer-overflow" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )
