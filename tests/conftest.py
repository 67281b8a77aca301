"""Tests that need the network run only on request, and those that need ARM only where it is installed."""

import pytest
from support.runtimes import runtime_named


def pytest_addoption(parser):
    parser.addoption("--downloads", action="store_true", help="also run the tests that download models")


def pytest_runtest_setup(item):
    if item.get_closest_marker("downloads") and not item.config.getoption("downloads"):
        pytest.skip("it downloads a model; pass --downloads")


@pytest.fixture
def arm():
    """ncnn as on a phone: `arm.check(model)`."""
    return runtime_named("arm")
