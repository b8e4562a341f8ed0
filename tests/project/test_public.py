"""The public interface: editors see it, the wheel ships it, and it is enough for the films, lessons and manual."""

import ast
import json
import re
import subprocess
import sys
import zipfile
from importlib import import_module

import pytest

import collviz
from collviz.moved import MOVED
from tests.support import needs
from tests.support.needs import ROOT

SCRIPT = """\
import collviz as cv
from collviz.course import load_lesson
from collviz.film import Board

@cv.algorithm("allreduce")
def mine(comm: cv.Comm, data: cv.Piece) -> None:
    comm.send(data, to=1)
    comm.send(data, destination=1)  # "destination"

reveal_type(cv.check(mine, 2).ok)  # bool
reveal_type(cv.simulate(mine, ranks=2, size="1MiB", network="tcp-25g"))  # .Simulation"
reveal_type(cv.load_fit("fit.json").predict(nodes=8))  # .Forecast"
reveal_type(cv.tune("gpt-2", ranks=8, network="tcp-25g").best_seconds)  # float
reveal_type(load_lesson("01_why_allreduce"))  # .Lesson"
cv.simulat(mine)  # maybe "simulate"
cv.simulate(mine, bandwith="1GB/s")  # "bandwith"
cv.animate(mine, bandwith="1GB/s")  # "bandwith"
cv.World("four")  # expected "int"
Board(cv.check(mine), "circle")  # expected "Simulation"
"""


def test_a_type_checker_sees_real_types_and_finds_slips(tmp_path):
    (tmp_path / "mine.py").write_text(SCRIPT)
    # Reading these libraries would take a minute.
    skipped = "torch.*,manim.*,matplotlib.*,scipy.*,IPython.*,pydantic.*,rich.*,PIL.*,av.*,nbclient.*,jupyter_client.*"
    settings = (
        f"[mypy]\nmypy_path = {ROOT}\nfollow_imports = silent\n[mypy-{skipped}]\nfollow_imports = skip\n"
    )
    (tmp_path / "mypy.ini").write_text(settings + "follow_imports_for_stubs = True\n")
    said = subprocess.run(
        [sys.executable, "-m", "mypy", "mine.py"], cwd=tmp_path, capture_output=True, text=True
    )
    for number, line in enumerate(SCRIPT.splitlines(), 1):
        messages = "".join(re.findall(rf"^mine.py:{number}: (.*)", said.stdout, re.MULTILINE))
        expected = line.partition("  # ")[2]
        assert expected in messages if expected else not messages, f"{line}\n{said.stdout}{said.stderr}"


def test_the_wheel_works_away_from_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
        assert {"collviz/__init__.pyi", "collviz/py.typed"} <= set(wheel.namelist())
    code = """
import collviz as cv
from collviz.course import load_lesson
from collviz.views.film.catalogue import SOURCE
assert cv.check("allreduce/ring", 2) and cv.sample_log("alps-2") and load_lesson("01_why_allreduce")
assert (SOURCE / "ring.py").exists() and cv.export("allreduce/ring", "ring.html")
print(cv.__file__)
"""
    home = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert (tmp_path / "collviz/__init__.py").samefile(home.strip())


@pytest.mark.parametrize("name", collviz.__all__)
def test_public_names_exist_and_are_documented(name):
    assert not getattr(collviz, name).__doc__.startswith(f"{name}(")


def test_the_manual_describes_all_that_films_are_given_and_its_film_plays():
    needs.manim()
    page, example = (ROOT / "docs/films.md").read_text(encoding="utf-8"), {}
    assert set(import_module("collviz.film").__all__) <= set(re.findall(r"`(\w+)", page))
    exec(re.findall(r"needs manim -->\n```python\n(.*?)```", page, re.DOTALL)[0], example)
    assert "The root has sent 4 numbers." in [shot.caption for shot in example["Tree"].shots()]


@pytest.mark.parametrize("old", MOVED)
def test_an_old_path_gives_the_same_module(old):
    assert import_module(old) is import_module(MOVED[old])


def exported_by(path):
    (names,) = re.findall(r"__all__ = (\[.*?\])", (ROOT / path).read_text(encoding="utf-8"), re.DOTALL)
    return ast.literal_eval(names)


def code_in(path):
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".ipynb":
        return "\n".join("".join(cell["source"]) for cell in json.loads(text)["cells"])
    return "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)) if path.suffix == ".md" else text


def test_films_lessons_and_the_manual_use_only_public_names():
    public = {
        "collviz": [*collviz.__all__, "__version__"],
        "collviz.course": exported_by("collviz/course/__init__.py"),
        "collviz.film": exported_by("collviz/film.py"),
        "collviz.runtime.launcher": ["join"],
    }
    patterns = ["animations/*.py", "lessons/*.ipynb", "lessons/solutions/*.py", "docs/*.md", "README.md"]
    used = set()
    for path in (path for pattern in patterns for path in ROOT.glob(pattern)):
        code = code_in(path)
        for module, names in re.findall(r"from (collviz[\w.]*) import (\([^)]*|.*)", code):
            used |= {(path.name, module, name) for name in re.findall(r"(?<!as )\b(?!as )\w+", names)}
        used |= {(path.name, "collviz", name) for name in re.findall(r"(?:\bcv|import collviz)\.(\w+)", code)}
    assert {module for _, module, _ in used} >= set(public)
    assert [(file, module, name) for file, module, name in used if name not in public.get(module, ())] == []
