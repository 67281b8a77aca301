"""Tests that need the network run only on request."""

import pytest


def pytest_addoption(parser):
    parser.addoption("--downloads", action="store_true", help="also run the tests that download models")


def pytest_runtest_setup(item):
    if item.get_closest_marker("downloads") and not item.config.getoption("downloads"):
        pytest.skip("it downloads a model; pass --downloads")
