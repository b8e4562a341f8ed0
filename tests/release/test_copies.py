"""A student's saved notebook, and a film copied from animations/, still run."""

import runpy
import shutil
import subprocess

import nbformat
import pytest

from tests.support import needs
from tests.support.notebooks import faults_in_running

RELEASE = "7a2c4a5"
FILMS = ["ring", "halving", "buckets", "networks", "inference"]


def git(*arguments):
    """What git prints, or nothing where there is no git or no history."""
    if not shutil.which("git"):
        return ""
    return subprocess.run(["git", *arguments], cwd=needs.ROOT, capture_output=True, encoding="utf-8").stdout


def saved_notebook(path):
    return nbformat.reads(git("show", f"{RELEASE}:{path}"), 4)


def code_of(notebook):
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


def differs(path):
    """The course's tests run today's lesson. That covers the saved one, if it has all its cells in order."""
    todays = iter(code_of(nbformat.read(needs.ROOT / path, 4)))
    return not all(cell in todays for cell in code_of(saved_notebook(path)))


NOTEBOOKS = [path for path in git("ls-tree", "--name-only", RELEASE, "lessons/").split() if ".ipynb" in path]
pytestmark = [
    pytest.mark.history,
    pytest.mark.skipif(not NOTEBOOKS, reason=f"needs git and commit {RELEASE}: git fetch --unshallow"),
]


@pytest.mark.lesson
@pytest.mark.parametrize("path", list(filter(differs, NOTEBOOKS)))
def test_a_saved_notebook(path, tmp_path):
    assert faults_in_running(saved_notebook(path), tmp_path) == []


@pytest.mark.parametrize("name", FILMS)
def test_a_copied_film(name, tmp_path):
    needs.manim()
    (tmp_path / "film.py").write_text(git("show", f"{RELEASE}:animations/{name}.py"), encoding="utf-8")
    shots = runpy.run_path(str(tmp_path / "film.py"))[name.capitalize()].shots()
    assert shots and all(shot.draw(1) for shot in shots)
