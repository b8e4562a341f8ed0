"""Rules about the package as a whole."""

import ast
import subprocess
import sys

import pytest

import collviz
from tests.support.needs import ROOT

LAYERS = [
    ["schedule"],
    ["algorithms"],
    ["network"],
    ["runtime"],
    ["training", "inference"],
    ["views"],
    ["course"],
    ["cli"],
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
HEAVY = {"torch", "manim", "matplotlib", "IPython", "ipywidgets", "jupyterlab", "scipy"}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    upward = []
    for path in (ROOT / "collviz").glob("*/**/*.py"):
        own = path.relative_to(ROOT / "collviz").parts[0]
        for name in imported_by(path):
            package, other, *_ = [*name.split("."), ""]
            if package != "collviz" or other in (own, "display", "__version__"):
                continue
            if LEVEL.get(other, len(LAYERS)) >= LEVEL[own]:
                upward.append(f"{path.relative_to(ROOT)} imports {name}")
    assert upward == []


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import collviz as cv; cv.check('allreduce/ring', 2); cv.World", HEAVY),
        ("from collviz.cli import build_app; build_app()", HEAVY | {"numpy"}),
    ],
)
def test_heavy_libraries_load_only_when_used(code, absent):
    listing = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert absent & set(listing.split()) == set()


@pytest.mark.parametrize("name", collviz.__all__)
def test_public_names_exist_and_are_documented(name):
    assert getattr(collviz, name).__doc__
