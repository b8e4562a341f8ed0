import os

import pytest


def pytest_ignore_collect(collection_path, config):
    """A GPU machine may have only torch and NumPy, so `-m gpu` must not import the other tests."""
    if config.option.markexpr == "gpu" and collection_path.name.startswith("test_"):
        in_backend_suite = collection_path.parent.name == "runtime"
        return not (in_backend_suite or "mark.gpu" in collection_path.read_text(encoding="utf-8")) or None
    return None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """In CI everything is installed, so only a GPU or optional reference data may be missing."""
    report = yield
    excused = item.get_closest_marker("gpu") or item.get_closest_marker("reference_data")
    if report.skipped and os.environ.get("CI") and not excused:
        report.outcome, report.longrepr = "failed", f"CI does not allow this skip: {report.longrepr[-1]}"
    return report
