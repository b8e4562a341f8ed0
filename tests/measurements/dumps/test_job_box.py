"""The log box takes a job's files too."""

import json
import pickle

import pytest

import collviz as cv
from collviz.views.widgets import job_list
from tests.support import hangs

SUM = hangs.Op("0", "all_reduce")


def upload(box, files):
    for left, (name, content) in enumerate(files.items(), 1 - len(files)):
        piece = {"id": name, "name": name, "size": len(content), "more": left < 0}
        box.upload._take(None, piece, [memoryview(content)])


def dumps(ranks, stopped):
    programs = {rank: [SUM] * (2 - (rank == stopped)) for rank in range(ranks)}
    contents = hangs.dumps(programs, hangs.mesh(1, ranks), "gloo")
    return {f"../rank_{rank}": pickle.dumps(content) for rank, content in contents.items()}


def trace():
    kernel = {"ph": "X", "cat": "kernel", "pid": 0, "tid": 7, "args": {"stream": 7}, "dur": 100}
    events = [
        kernel | {"name": "gemm", "ts": 0},
        kernel | {"name": "ncclKernel_AllReduce", "ts": 75, "tid": 8},
    ]
    return json.dumps({"distributedInfo": {"rank": 0, "world_size": 2}, "traceEvents": events}).encode()


def test_files_chosen_together_are_read_once_and_a_new_job_replaces_the_last(monkeypatch):
    box, reads = cv.log_box(), []
    monkeypatch.setattr(
        job_list, "diagnose", lambda files, **given: reads.append(1) or cv.diagnose(files, **given)
    )
    upload(box, dumps(5, stopped=1))
    assert (box.dumps.culprits, len(reads), box.logs) == ([1], 1, None)
    assert "Rank 1 never issued" in box._saved_html() and "<img" in box._saved_html()
    upload(box, dumps(3, stopped=2))
    assert (box.dumps.culprits, box.dumps.ranks) == ([2], 3)
    box.clear.click()
    assert box.dumps is None and not box._saved_html()


def test_traces_dumps_and_logs_can_lie_side_by_side():
    box = cv.log_box()
    upload(box, {"<b>.json": trace(), **dumps(3, stopped=0), "notes.txt": b"Nothing of use"})
    assert (box.traces.ranks[0].overlap, box.dumps.culprits) == (pytest.approx(0.25), [0])
    assert "&lt;b&gt;.json" in box.jobs["trace"].children[0].children[1].value
    assert "notes.txt" in box.report.value
    upload(box, {"rank_3": dumps(3, stopped=0)["../rank_1"][:-9]})
    assert box.dumps is None and ">rank_3 is cut off" in box.jobs["dump"].report.value
