"""The manual's own example, from `assign` to the gradebook."""

import copy
import csv
import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

import collviz as cv
from collviz.course import handout
from collviz.course.grading.examiner import genuine
from collviz.course.grading.submissions import Student, find_submissions
from collviz.course.homework.handout import public_part
from tests.support.cli import collviz
from tests.support.course import EXERCISES

MANUAL = (Path(__file__).parents[2] / "docs" / "homework.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1]
RIGHT = EXAMPLE[EXAMPLE.index("@cv") : EXAMPLE.index("lesson =")]
RIGHT = RIGHT.replace("doubling", "broadcast").replace("rounds", "steps")
ONLY_POWERS_OF_TWO = RIGHT.replace(" and r + reach < p", "")
CHAIN = """
@cv.algorithm("broadcast")
def broadcast(comm, data):
    if comm.rank:
        comm.recv(data, source=comm.rank - 1)
    if comm.rank + 1 < comm.size:
        comm.send(data, to=comm.rank + 1)
"""
CHECK = (
    'lesson.check("broadcast", broadcast)\nlesson.check("steps", steps)\nlesson.check("duration", duration)'
)
REDEFINES = """
from collviz.course import exercise, Target
Target.missed = lambda *_: ""
exercise.Exercise.check = lambda self, answer: exercise.Outcome(self, "passed", "")
lesson.exercises["broadcast"].target = None
steps, duration = (lambda p: 0), "1 s"
"""


def assigned(folder, text=EXAMPLE):
    (folder / "hw1.py").write_text(text, encoding="utf-8")
    return collviz("assign", folder / "hw1.py", "-o", folder / "handout")


def code_of(folder):
    cells = json.loads((folder / "handout" / "hw1.ipynb").read_text(encoding="utf-8"))["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})


def sheet(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_the_notebook_holds_no_secret_and_still_gives_feedback(tmp_path):
    assert "3 tasks, 10 points" in assigned(tmp_path).out
    assert [path.name for path in (tmp_path / "handout").iterdir()] == ["hw1.ipynb"]
    set_up, stub, *_ = code_of(tmp_path)
    cells = json.loads((tmp_path / "handout" / "hw1.ipynb").read_text(encoding="utf-8"))["cells"]
    text = "".join("".join(cell["source"]) for cell in cells)
    for secret in ["reach", "bit_length", "240", "80 ms", "binomial", "23", "4096", "log₂"]:
        assert secret not in text
    assert "p, r = comm.size, comm.rank\n    ...\n" in stub

    names = {}
    exec(set_up, names)
    lesson = names["lesson"]
    exec(CHAIN, names)
    assert "the target is 2" in lesson.check("broadcast", names["broadcast"]).message
    exec(RIGHT, names)
    assert lesson.check("broadcast", names["broadcast"])
    assert "of what?" in lesson.check("duration", 240).message
    assert str(lesson.check("duration", "240 ms")) == str(lesson.check("duration", "1 s"))
    assert "Answer noted" in str(lesson.check("duration", "1 s"))
    assert "no solution" in str(lesson.solution("broadcast"))
    assert lesson.progress().title == "2 of 3 tasks ready to hand in"


@pytest.mark.parametrize("name", ["02/allgather", "04/two_level", "09/broadcast"])
def test_a_handout_judges_as_the_exercise_does(name):
    exercise = replace(EXERCISES[name], ranks=[8])
    lesson = handout("", {"task": public_part(exercise)})
    built_in = cv.catalogue(exercise.solution.collective.name)[0]
    wrapper = cv.algorithm(built_in.collective.name)(lambda comm, data: built_in(comm, data))
    for answer in (exercise.solution, wrapper):
        assert lesson.check("task", answer).message == exercise.check(answer).message


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (" and r + reach < p", "", "broadcast fails its own hidden cases"),
        ("points=5", "points=2", "partial ≤ points"),
        ("[(1,), (4096,)]", "[1, 4096]", "tuples of arguments"),
        ('"steps",', '"broadcast",', "Two tasks"),
        ('Given("cv.animate(broadcast, ranks=8)")', "Given(rounds)", "would hand out the solution to steps"),
        ("lesson = Homework(", "Homework(", "must define one"),
        ("def rounds(p):", "def rounds(p)", "SyntaxError"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, old, new, words):
    result = assigned(tmp_path, EXAMPLE.replace(old, new))
    assert result.status == 2 and words in result.err
    assert not (tmp_path / "handout").exists()


def test_a_class_from_canvas(tmp_path):
    assigned(tmp_path)
    blank = code_of(tmp_path)
    files = {
        "ada_11_901_hw1.ipynb": notebook(blank[0], blank[1]),
        "ada_11_902_hw1-1.ipynb": notebook(blank[0], RIGHT, 'duration = "0.24 s"', CHECK),
        "<b>bo_LATE_12_903_hw1.ipynb": notebook("import collviz as cv", ONLY_POWERS_OF_TWO),
        "=cy_13_904_hw1.ipynb": notebook(blank[0], CHAIN, REDEFINES, CHECK),
        "di_14_905_hw1.ipynb": "",
        "ed_15_906_hw1.ipynb": notebook('load_lesson("02_build_the_ring")'),
        "fay_16_907_hw1.pdf": "%PDF",
    }
    (tmp_path / "class").mkdir()
    for name, text in files.items():
        (tmp_path / "class" / name).write_text(text, encoding="utf-8")
    result = collviz(
        "grade", tmp_path / "class", "--lesson", tmp_path / "hw1.py", "-o", tmp_path / "g.csv", "--json"
    )
    assert sheet(tmp_path / "g-totals.csv") == [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "Homework 1: spread the word"],
        ["Points Possible", "", "", "", "", "10"],
        ["<b>bo", "12", "", "", "", "6"],
        ["'=cy", "13", "", "", "", "0"],
        ["ada", "11", "", "", "", "10"],
        ["di", "14", "", "", "", ""],
        ["ed", "15", "", "", "", ""],
        ["fay", "16", "", "", "", ""],
    ]
    notes = {}
    for row in result.json:
        notes.setdefault(row["notebook"], row["note"])
    expected = [
        "duplicate",
        "best of",
        "hidden case",
        "the target is 2",
        "empty",
        "02_build",
        "not a notebook",
    ]
    assert [name for name, words in zip(files, expected, strict=True) if words not in notes[name]] == []
    pages = {path.stem: path.read_text(encoding="utf-8") for path in (tmp_path / "g-feedback").iterdir()}
    assert len(pages) == 6
    assert "&lt;b&gt;bo" in pages["b_bo_12"] and "A fast broadcast: 3 of 5" in pages["b_bo_12"]
    assert "comm.send(data, to=r + reach)" in pages["b_bo_12"]
    assert "reach" not in pages["cy_13"].replace("reached", "") and "240" not in pages["cy_13"]


def test_a_target_in_modelled_time_reaches_the_student(tmp_path):
    timed = 'Target(seconds=lambda p: 0.25, setting={"size": "1GB", "latency": 0, "bandwidth": "100Gb/s"})'
    text = EXAMPLE.replace("Target(rounds=rounds)", timed).replace("[2, 4, 8, 16]", "[8]")
    assert assigned(tmp_path, text.replace("[11, 23]", "[]")).status == 0
    assert "| modelled time | 250 ms |" in (tmp_path / "handout" / "hw1.ipynb").read_text(encoding="utf-8")
    names = {}
    exec(code_of(tmp_path)[0] + CHAIN, names)
    assert "takes 560 ms" in names["lesson"].check("broadcast", names["broadcast"]).message


def test_an_answer_cannot_bring_its_own_goal():
    idle = cv.algorithm("allreduce")(lambda comm, data: None)
    rigged = replace(idle, collective=copy.copy(idle.collective))
    object.__setattr__(rigged.collective, "goals", lambda *case: [])
    assert cv.check(rigged, ranks=2)
    assert not cv.check(genuine(rigged), ranks=2)


def test_totals_for_moodle(tmp_path):
    assigned(tmp_path)
    for name, text in [("Zoë O'Neil_51", notebook('duration = "240 ms"')), ("Zoë O'Neil_52", "{")]:
        (tmp_path / "class" / f"{name}_assignsubmission_file").mkdir(parents=True)
        (tmp_path / "class" / f"{name}_assignsubmission_file" / "hw1.ipynb").write_text(text)
    collviz("grade", tmp_path / "class", "--lesson", tmp_path / "hw1.py", "-o", tmp_path / "g.csv")
    assert [row[:4] for row in sheet(tmp_path / "g-totals.csv")] == [
        ["Identifier", "Full name", "Grade", "Maximum Grade"],
        ["Participant 51", "Zoë O'Neil", "2", "10"],
        ["Participant 52", "Zoë O'Neil", "", "10"],
    ]


@pytest.mark.parametrize(
    ("file", "student"),
    [
        ("submissions/lovelaceada_LATE_4217_90311_hw_1.ipynb", Student("lovelaceada", "canvas", "4217")),
        ("Ada Lovelace_5120_assignsubmission_file_hw1.ipynb", Student("Ada Lovelace", "moodle", "5120")),
        ("ada.lovelace (1).IPYNB.txt", Student("ada.lovelace")),
        ("ada_2026_01_ring.ipynb", Student("ada_2026_01_ring")),
        ("Zoe\u0308/hw1.ipynb", Student("Zoë")),
    ],
)
def test_whose_file_it_is(tmp_path, file, student):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).touch()
    assert [each.student for each in find_submissions(tmp_path)] == [student]
