import re

import pytest

import collviz as cv
from tests.measurements.logs.writers import imb_log, nccl_log


def upload(box, name, content):
    for half in (content[:101], content[101:]):
        box.upload._take(None, {"id": name, "name": name, "size": len(content)}, [memoryview(half)])


def test_the_box_asks_for_what_is_missing_then_fits():
    box = cv.log_box(imb_log())
    assert (box.fit, len(box.logs)) == (None, 1)
    assert "how many nodes" in box.report.value and "--nodes" not in box.report.value
    box.nodes.value = "2"
    assert box.fit.ranks_per_node == 32
    box.target.value = 64
    assert "2,048 ranks on 64 nodes" in box.forecast.value
    box.clear.click()
    assert (box.fit, box.logs, box.report.value, box.forecast.value) == (None, None, "", "")


def test_the_box_names_its_own_fields_for_an_unclear_table():
    assert cv.log_box().table_row.layout.display == "none"
    box = cv.log_box("n,cpu_us,gpu_us\n256,3,20\n262144,3,45\n")
    assert "Fill in “Size column” and “Time column”." in box.report.value
    assert box.table_row.layout.display is None
    box.table["size_column"].value, box.table["time_column"].value = "n", "3"
    assert "“Size unit”" in box.report.value and "read_logs" not in box.report.value
    box.table["size_unit"].value = "float32"
    assert list(box.logs[0].sizes) == [1024, 2**20]
    assert list(box.logs[0].seconds) == pytest.approx([20e-6, 45e-6])


def test_an_upload_is_decoded_and_its_text_stays_text():
    box = cv.log_box()
    content = nccl_log().replace("# Out of", "8 2 float <img/src=x> $a$\n# Out of").encode("utf-16")
    upload(box, "<b>$x$.log", content)
    assert box.fit.curves[0].ranks == 8
    assert "&lt;img/src=x&gt;" in box.report.value
    assert "<b>$x$" not in box.report.value


def test_uploads_add_up_but_the_same_file_counts_once():
    box = cv.log_box()
    for text in (nccl_log(), nccl_log(), nccl_log() + "\n"):
        upload(box, "out.log", text.encode())
    assert [run.source for run in box.logs] == ["out.log", "out.log (2)"]


def test_removing_the_last_log_empties_the_fields():
    box = cv.log_box(imb_log())
    box.ranks.value = "many"
    box.listed.children[0].children[0].click()
    assert (box.text.value, box.ranks.value, box.listed.children) == ("", "", ())


def test_one_node_says_why_there_is_no_prediction():
    box = cv.log_box(imb_log())
    box.nodes.value = "1"
    assert "Add a log from two or more nodes" in box.forecast.value
    assert not re.search(r" --[a-z]|in Python", box.report.value + box.forecast.value)
