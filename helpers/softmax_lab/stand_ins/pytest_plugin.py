"""Gives pytest's own processes, such as xdist's workers, the stand-ins. Without them they would skip the tests."""

import pytest

from .installing import install

install()


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    if hasattr(config.option, "benchmark_disable"):  # pytest-benchmark then calls each function once, untimed
        config.option.benchmark_disable, config.option.benchmark_enable = True, False
