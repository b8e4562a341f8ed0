import os

import pytest
from filelock import FileLock

from collviz.course.live.build import build_live_site
from tests.support.pyodide import stand_in


@pytest.fixture(scope="session")
def live_site(tmp_path_factory):
    """The folder of a site with the stand-in runtime, built once for all of pytest's processes."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "live-site"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            build_live_site(folder, stand_in(), "https://github.com/someone/collviz", print)
    return folder
