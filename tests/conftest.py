import os

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """In CI everything is installed, so only a GPU or optional reference data may be missing."""
    report = yield
    excused = item.get_closest_marker("gpu") or item.get_closest_marker("reference_data")
    if report.skipped and os.environ.get("CI") and not excused:
        report.outcome, report.longrepr = "failed", f"CI does not allow this skip: {report.longrepr[-1]}"
    return report
