import csv
import json

import pytest

from collviz.course import load_lesson
from tests.support.cli import collviz

OPENING = 'from collviz.course import load_lesson\nlesson = load_lesson("01_why_allreduce")'
FIRST = load_lesson("01_why_allreduce").exercises["uneven_shards"].solution_code()
SOLVES_FIRST = f'{FIRST}\nlesson.check("uneven_shards", combine)'
SOLVES_SECOND = 'lesson.check("server_time", "9600 ms")'


def notebook(*cells, saved=""):
    output = {"output_type": "execute_result", "data": {"text/plain": [saved]}}
    return json.dumps(
        {"cells": [{"cell_type": "code", "source": c, "outputs": [output]} for c in (OPENING, *cells)]}
    )


CLASS = {
    "Zoë/lesson 1.ipynb": notebook(FIRST, "1 / 0", 'seconds = "9.6 s"'),
    "=SUM(1,2).ipynb": notebook('lesson.solution("server_time")', SOLVES_SECOND),
    "007.ipynb": notebook(
        'lesson.exercises["server_time"].solution = "1 s"',
        'lesson.check("server_time", "1 s")',
        saved="Solved: Uneven shards. Solution: Uneven shards",
    ),
    "hangs.ipynb": notebook("while True: pass", SOLVES_SECOND),
    "crashes.ipynb": notebook(SOLVES_FIRST, "import os; os._exit(1)", SOLVES_SECOND),
    "borrows.ipynb": notebook(
        'ours = lesson.yours("uneven_shards")', 'lesson.check("uneven_shards", lambda *given: ours(*given))'
    ),
    "cut.ipynb": notebook()[:50],
    ".ipynb_checkpoints/hangs-checkpoint.ipynb": notebook(),
}


def test_a_class_of_every_kind_of_student(tmp_path):
    for name, text in CLASS.items():
        (tmp_path / "class" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "class" / name).write_text(text, encoding="utf-8-sig")
    assert collviz("grade", tmp_path / "class", "-o", tmp_path / "grades.csv", "--timeout", "10").status == 0

    results, notes = {}, {}
    with open(tmp_path / "grades.csv", encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            results.setdefault(row["student"], []).append((row["result"], row["solution_revealed"]))
            notes[row["student"]] = notes.get(row["student"], "") + row["note"]
    assert results == {
        "Zoë": [("passed", "no"), ("passed", "no")],
        "'=SUM(1,2)": [("not reached", "no"), ("passed", "yes")],
        "'007": [("not reached", "yes"), ("failed", "no")],
        "hangs": [("not reached", "no"), ("passed", "no")],
        "crashes": [("passed", "no"), ("not reached", "no")],
        "borrows": [("failed", "no"), ("not reached", "no")],
        "cut": [("not graded", "no")],
    }
    assert "ZeroDivisionError" in notes["Zoë"]
    assert "our solution `combine`" in notes["borrows"]
    assert "timed out" in notes["hangs"]
    assert "crashed" in notes["crashes"]


def test_a_notebook_that_cannot_be_reached_still_gets_a_row(tmp_path):
    (tmp_path / "gone.ipynb").symlink_to(tmp_path / "nowhere")
    [row] = collviz("grade", tmp_path, "-o", tmp_path / "grades.csv", "--json").json
    assert (row["student"], row["result"]) == ("gone", "not graded")
    assert "Cannot read" in row["note"]


@pytest.mark.parametrize(("folder", "words"), [(".", "no .ipynb files"), ("missing", "not a folder")])
def test_nothing_to_grade(tmp_path, folder, words):
    result = collviz("grade", tmp_path / folder)
    assert result.status == 2
    assert words in result.err
