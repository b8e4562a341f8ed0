"""Things outside the package that some tests need. Each skips the test, saying what to install."""

import importlib.util
import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def program(name, install):
    return shutil.which(name) or pytest.skip(f"needs {name}: {install}")


def chromium():
    names = [os.environ.get("COLLVIZ_BROWSER"), "chromium", "chromium-browser", "google-chrome", "msedge"]
    found = next((path for name in names if name and (path := shutil.which(name))), None)
    return found or pytest.skip("needs Chromium: apt install chromium, or name a browser in COLLVIZ_BROWSER")


def manim():
    if importlib.util.find_spec("manim") is None:
        pytest.skip("needs manim: put micromamba on PATH and call ./run again, or pip install '.[video]'")


def reference_data(name):
    """A file or folder of outside measurements. Mark the test with `reference_data`."""
    path = Path(os.environ.get("COLLVIZ_REFERENCE_DATA", ROOT.parent / "shared")) / name
    if not path.exists():
        pytest.skip(f"needs {name} in the folder that COLLVIZ_REFERENCE_DATA names")
    return path
