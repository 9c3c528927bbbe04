import gc
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

import pulse._cli
import swar._cli
from swar._kernels import simd

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The libraries that the tests import live to the end, so the garbage collector need not scan them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(params=["portable", "avx2", "avx512"])
def simd_path(request):
    if request.param not in simd.available():
        pytest.skip(f"this processor has no {request.param}")
    before = simd.current()
    simd.use(request.param)
    yield request.param
    simd.use(before)


def runner(package, monkeypatch, capsys, tmp_path):
    """Runs a package's command in an empty folder, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", [package.__name__, *arguments])
        on_ctrl_c = signal.getsignal(signal.SIGINT)
        try:
            with pytest.raises(SystemExit) as stop:
                package._cli.main()
        finally:
            signal.signal(signal.SIGINT, on_ctrl_c)  # a command's own would end pytest without a report
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def run_pulse(monkeypatch, capsys, tmp_path):
    return runner(pulse, monkeypatch, capsys, tmp_path)


@pytest.fixture
def run_swar(monkeypatch, capsys, tmp_path):
    return runner(swar, monkeypatch, capsys, tmp_path)
