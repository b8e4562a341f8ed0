import datetime

import nbformat
import pytest

import collviz as cv
from tests.measurements.logs.writers import imb_log, nccl_log
from tests.support import browser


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
    file = {"name": "<b>$x$.log", "type": "", "size": len(content), "content": memoryview(content)}
    box.upload.value = [file | {"last_modified": datetime.datetime.now(datetime.UTC)}]
    assert box.fit.curves[0].ranks == 8
    assert "&lt;img/src=x&gt;" in box.report.value
    assert "<b>$x$" not in box.report.value


@pytest.mark.browser
def test_pasting_in_jupyterlab(tmp_path):
    cell = nbformat.v4.new_code_cell("import collviz as cv\ncv.log_box()")
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), tmp_path / "box.ipynb")
    with browser.jupyterlab(tmp_path) as address, browser.browser_page() as page:
        browser.open_notebook(page, address("box.ipynb"))
        browser.run_all(page)
        page.locator(".collviz-log-text textarea").fill(nccl_log(), timeout=120_000)
        page.get_by_role("button", name="Read and fit").click()
        page.get_by_text("64 ranks on 16 nodes: modelled").wait_for(timeout=120_000)
        assert page.locator(".collviz-card img").count() == 3
