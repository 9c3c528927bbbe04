import pytest

from swar._io.extras import needs_extra


def pytest_configure(config):
    if not config.pluginmanager.hasplugin("benchmark"):
        raise pytest.UsageError(needs_extra("Timing the kernels", "bench"))
