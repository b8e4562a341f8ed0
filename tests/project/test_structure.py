"""Rules about the package as a whole."""

import ast
import re
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter

import pytest

from tests.support.needs import ROOT

# Each package imports only from those before it.
PACKAGES = [
    "basics",
    "schedule",
    "algorithms",
    "hardware",
    "models",
    "simulator",
    "costs",
    "measurements",
    "runtime",
    "training",
    "inference",
    "views",
    "film",
    "course",
    "cli",
]
# The deliberate upward imports, each made by name at the moment of use.
LATE_BINDINGS = {
    # A result shows itself in a notebook.
    ("collviz.basics.report", "collviz.views.card"),
    # The path of a saved fit stands wherever a network does.
    ("collviz.hardware.presets", "collviz.measurements.fitting"),
}
HEAVY = {"torch", "manim", "matplotlib", "IPython", "ipywidgets", "jupyterlab", "scipy", "pydantic"}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "collviz").rglob("*.py")
}


def names_imported(node):
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        assert not node.level, f"{ast.unparse(node)} is a relative import"
        return [f"{node.module}.{alias.name}" for alias in node.names]
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
        return re.findall(r"collviz(?:\.\w+)+", ast.unparse(node.args[0]))
    return []


def module_of(name):
    return name if name in MODULES else module_of(name.rpartition(".")[0])


@pytest.fixture(scope="module")
def imports():
    """Pairs of importer and imported, wherever in a file the import stands."""
    return {
        (module, module_of(name))
        for module, path in MODULES.items()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        for name in names_imported(node)
        if name.partition(".")[0] == "collviz" and name != "collviz.__version__"
    }


def level(module):
    """The top-level files, which hold the public names, come after every package."""
    package = [*module.split("."), ""][1]
    return PACKAGES.index(package) if package in PACKAGES else len(PACKAGES)


def test_every_package_has_its_place():
    assert {path.parent.name for path in ROOT.glob("collviz/*/__init__.py")} <= set(PACKAGES)


def test_imports_point_one_way(imports):
    assert {pair for pair in imports if level(pair[1]) > level(pair[0])} == LATE_BINDINGS


def test_no_files_import_one_another_in_a_circle(imports):
    graph, circles = {module: set() for module in MODULES}, []
    for importer, imported in imports - LATE_BINDINGS:
        graph[importer] |= {imported} - {importer}
    while True:
        try:
            TopologicalSorter(graph).prepare()
            break
        except CycleError as error:
            circle = error.args[1][::-1]
            circles.append(" -> ".join(circle))
            graph[circle[0]].remove(circle[1])
    assert not circles, "\n".join(circles)


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import collviz as cv; cv.check('allreduce/ring', 2); cv.World", HEAVY),
        ("import collviz", HEAVY | {"numpy"}),
        ("from collviz.cli import build_app; build_app()", HEAVY | {"numpy"}),
    ],
)
def test_heavy_libraries_load_only_when_used(code, absent):
    listing = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert absent & set(listing.split()) == set()
