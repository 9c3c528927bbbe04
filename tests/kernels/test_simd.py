import os
import subprocess
import sys

import pytest

from swar._kernels import simd


def path_chosen(name):
    script = "from swar._kernels import simd; print(simd.current())"
    return subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"SWAR_SIMD": name}, text=True
    ).strip()


def test_the_widest_path_is_the_default_and_the_environment_overrides_it():
    assert path_chosen("") == simd.available()[-1]
    assert path_chosen("portable") == "portable"


def test_an_unknown_path_is_refused():
    with pytest.raises(ValueError, match="portable"):
        simd.use("sse9")
