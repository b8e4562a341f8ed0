import functools
import os

import pytest

import collviz as cv

WITH_GPU_TESTS = {f"test_{name}.py" for name in ("backends", "family", "lossy", "mutations", "on_gpu")}


@pytest.fixture(scope="session")
def shared_world():
    """Worlds that tests share, since starting one with torch takes seconds. "cuda-nccl" forces that route."""
    made = []

    @functools.cache
    def get(ranks, backend="shm", distributed=False):
        backend, _, route = backend.partition("-")
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("COLLVIZ_PORTABLE", str(int(backend == "portable")))
            patch.setenv("COLLVIZ_GPU_ROUTE", route)
            backend = backend.replace("portable", "shm")
            made.append(cv.World(ranks, backend=backend, distributed=distributed, timeout=120))
        return made[-1]

    yield get
    for world in made:
        world.close()


def pytest_ignore_collect(collection_path, config):
    """A GPU machine may have only torch and NumPy, so `-m gpu` must not import the other tests."""
    if config.option.markexpr == "gpu" and collection_path.name.startswith("test_"):
        return collection_path.name not in WITH_GPU_TESTS or None
    return None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """In CI everything is installed, so only what these marks name may be missing."""
    report = yield
    excused = any(map(item.get_closest_marker, ["gpu", "reference_data", "history", "full_pyodide"]))
    if report.skipped and os.environ.get("CI") and not excused:
        report.outcome, report.longrepr = "failed", f"CI does not allow this skip: {report.longrepr[-1]}"
    return report
