import json
import re

import pytest

from collviz.course import folder
from tests.support.cli import collviz

SWAP = """\
import collviz as cv

print("loading")  # café


@cv.algorithm("allreduce")
def swap(comm, data, *, adds=True):
    with comm.step():
        comm.send(data, to=1 - comm.rank)
        comm.recv(data, source=1 - comm.rank, reduce=adds)


def undecorated(comm, data):
    pass
"""


@pytest.fixture
def mine(tmp_path):
    path = tmp_path / "my [red] file.py"
    path.write_text(SWAP, encoding="utf-8")
    return path


def test_list():
    assert {"allreduce/ring", "alltoall/bruck"} <= {
        row["algorithm"] for row in collviz("list", "--json").json
    }
    assert "allreduce/ring" not in collviz("list", "reduce").out
    ideas = [row["idea"] for row in collviz("list", "allreduce", "--json").json]
    printed = " ".join(collviz("list", "allreduce").out.split())
    assert all(idea in printed for idea in ideas)


def test_check_prints_only_json_and_sets_the_status(mine):
    good = collviz("check", f"{mine}:swap", "--ranks", 2, "--json")
    assert (good.status, good.json["ok"], good.json["problems"]) == (0, True, [])
    bad = collviz("check", f"{mine}:swap", "--ranks", 2, "--option", "adds=false", "--json")
    assert (bad.status, bad.json["problems"][0]["kind"]) == (1, "overwritten")
    assert "my [red] file.py, line 10, in swap: comm.recv(" in bad.json["problems"][0]["message"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows(mine, encoding):
    mine.write_bytes(SWAP.replace("\n", "\r\n").encode(encoding))
    said = collviz("check", f"{mine}:swap").out
    assert re.search(r"▶  9 +comm.send\(", said) and "line 9, in swap" in said


def test_trace_with_an_option():
    result = collviz(
        "trace", "broadcast/binomial", "--ranks", 4, "--size", "1KiB", "--option", "root=2", "--json"
    )
    messages = [(m["src"], m["dst"], m["bytes"]) for m in result.json["messages"]]
    assert messages == [(2, 0, 1024), (0, 1, 1024), (2, 3, 1024)]


def test_score_gives_an_option_to_those_that_have_it():
    arguments = ["allreduce/ring", "allreduce/torus", "--ranks", 6, "--option", "ranks_per_node=2", "--json"]
    assert [card["rounds"] for card in collviz("score", *arguments).json] == [10, 6]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["check", "allreduce/rnig"], "Did you mean 'allreduce/ring'"),
        (["check", "missing.py:f"], "Cannot read missing.py"),
        (["check", "{mine}"], "Name a function"),
        (["check", "{mine}:swop"], "Did you mean 'swap'"),
        (["check", "{mine}:undecorated"], "@cv.algorithm"),
        (["check", "allreduce/ring", "--option", "root"], "NAME=VALUE"),
        (["check", "allgather/recursive_doubling", "--ranks", "6"], "allgather/bruck"),
        (["trace", "allreduce/ring", "--ranks", "4", "--size", "lots"], "'lots'"),
        (["trace", "allreduce/ring", "--ranks", "-1", "--size", "4"], "at least 1"),
        (["trace", "allreduce/ring", "--ranks", "9000", "--size", "4"], "too large"),
        (["lab", "{mine}"], "it is a file"),
    ],
)
def test_bad_input(mine, arguments, words):
    result = collviz(*(argument.format(mine=mine) for argument in arguments))
    assert result.status == 2
    assert words in result.err


@pytest.mark.parametrize(("text", "words"), [("def f(:\n", "line 1"), ("\nimport nothing_such\n", "line 2")])
def test_a_file_that_does_not_import(mine, text, words):
    mine.write_text(text)
    result = collviz("check", f"{mine}:f")
    assert result.status == 2
    assert words in result.err


def test_lab_updates_untouched_lessons_and_never_edited_ones(tmp_path, monkeypatch):
    source, copies = tmp_path / "source", tmp_path / "my lessons"
    source.mkdir()
    monkeypatch.setattr(folder, "SOURCE", source)

    def release(text):
        for name in "abc":
            (source / f"{name}.ipynb").write_text(text)
        return collviz("lab", copies, "--copy-only")

    release("first")
    (copies / "a.ipynb").write_text("mine")
    (copies / "c.ipynb").unlink()
    assert "Kept your edited a.ipynb" in release("second").out
    assert [(copies / f"{name}.ipynb").read_text() for name in "abc"] == ["mine", "second", "second"]
    (copies / ".collviz-copied.json").write_text(json.dumps([]))
    release("third")
    assert (copies / "a.ipynb").read_text() == "mine"


def test_doctor_really_runs_ranks():
    result = collviz("doctor", "--json")
    assert result.status == 0
    assert next(f for f in result.json["findings"] if f["feature"] == "Real ranks")["ok"]
