"""Tests that need the network run only on request, and those that need ARM only where it is installed."""

import pytest
from support.runtimes import runtime_named


def pytest_addoption(parser):
    parser.addoption("--downloads", action="store_true", help="also run the tests that download models")
    parser.addoption("--last-skipped", action="store_true", help="run only the tests that the last run skipped")
    parser.addoption("--every-example", action="store_true", help="run all the rules' examples on the other runtimes")


def pytest_terminal_summary(terminalreporter, config):
    if hasattr(config, "cache"):
        config.cache.set("tests/skipped", [report.nodeid for report in terminalreporter.stats.get("skipped", [])])


def pytest_collection_modifyitems(config, items):
    if config.getoption("last_skipped"):
        skipped = set(config.cache.get("tests/skipped", []))  # tests, and whole files
        items[:] = [item for item in items if skipped & {item.nodeid, item.nodeid.partition("::")[0]}]


def pytest_runtest_setup(item):
    if item.get_closest_marker("downloads") and not item.config.getoption("downloads"):
        pytest.skip("it downloads a model; pass --downloads")


@pytest.fixture
def arm():
    """ncnn as on a phone: `arm.check(model)`."""
    return runtime_named("arm")
