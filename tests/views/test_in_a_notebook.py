"""Players and widgets in one real JupyterLab, at 1280 × 720 and in the dark theme. The tests share one page."""

import io

import nbformat
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import collviz as cv
from tests.measurements.logs.writers import imb_log, nccl_log
from tests.support.browser import browser_page, jupyterlab, open_notebook, run_all

pytestmark = pytest.mark.browser
expect.set_options(timeout=90_000)

CELLS = {
    "imports": "import collviz as cv\nfrom collviz.course import Prediction, right, wrong\nranks = 4",
    "player": "cv.animate('allreduce/ring', ranks)",
    "prediction": "Prediction('Which?', right('This.', 'Because.'), wrong('That.', 'No.'))",
    "chart": "cv.incast(senders=8)",
    "networks": "cv.explore_networks()",
    "buckets": "cv.explore_buckets('resnet-50', network='tcp-25g')",
    "inference": "cv.explore_inference()",
    "training": "cv.explore_training()",
    "box": "cv.log_box()",
    "later": "ranks + 1",
    "spare": "",
}
NOTEBOOK = "jupyterapp.shell.currentWidget"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("notebook")


@pytest.fixture(scope="module")
def page(folder):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS.values())))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "a.ipynb")
    cv.export("allreduce/ring", folder / "ring.html")
    with jupyterlab(folder, dark=True) as address, browser_page(1280, 720) as page:
        page.set_default_timeout(90_000)
        open_notebook(page, address("a.ipynb"))
        run_all(page)
        yield page


def cell(page, name):
    return page.locator(".jp-Notebook .jp-CodeCell").nth(list(CELLS).index(name))


def start(page, name, source=None):
    page.evaluate(f"{NOTEBOOK}.content.activeCellIndex = {list(CELLS).index(name)}")
    if source:
        page.evaluate(f"source => {NOTEBOOK}.content.activeCell.model.sharedModel.setSource(source)", source)
    page.evaluate("void jupyterapp.commands.execute('notebook:run-cell')")


def lightness(locator):
    return np.asarray(Image.open(io.BytesIO(locator.screenshot())).convert("L")).mean()


def test_the_player_keeps_its_own_keys_and_leaves_the_notebook_its_shortcuts(page):
    root = cell(page, "player").locator(".cv-player")
    root.locator("canvas").click(position={"x": 5, "y": 5})
    page.keyboard.press("x")
    for key, attribute, value in [("ArrowRight", "at", "1"), ("l", "layout", "rows"), ("End", "at", "6")]:
        page.keyboard.press(key)
        expect(root).to_have_attribute(f"data-{attribute}", value)
    expect(root).to_have_attribute("data-theme", "dark")
    with page.expect_request(
        lambda request: request.method == "PUT" and "a.ipynb" in request.url, timeout=20_000
    ):
        page.keyboard.press("Control+s")
    root.get_by_label("Previous step").click()
    page.keyboard.press("Shift+Enter")
    expect(cell(page, "player").locator(".jp-InputPrompt")).to_have_text("[11]:")
    expect(root).to_have_attribute("data-at", "0")
    expect(page.get_by_text("Saved from an earlier run").locator("visible=true")).to_have_count(0)


def test_charts_follow_the_theme(page):
    assert lightness(cell(page, "chart").locator("img")) < 64


def test_an_explorer_follows_the_theme_and_the_newest_value_wins(page):
    explorer = cell(page, "networks")
    explorer.locator(".noUi-handle").first.focus()
    for _ in range(20):
        page.keyboard.press("ArrowRight")
    expect(explorer.locator(".collviz-caption")).to_contain_text("100,000 ranks")
    assert lightness(explorer.locator("img.collviz-picture")) < 64


@pytest.mark.parametrize("name", ["networks", "buckets", "inference"])
def test_controls_and_picture_fit_the_screen_together(page, name):
    picture = cell(page, name).locator("img.collviz-picture")
    picture.scroll_into_view_if_needed()
    expect(picture).not_to_have_js_property("naturalHeight", 0)
    top, shown = cell(page, name).locator(".widget-box").first.bounding_box()["y"], picture.bounding_box()
    assert shown["y"] + shown["height"] - top <= page.locator(".jp-Notebook").bounding_box()["height"]


def test_the_training_explorer_fits_opens_a_collective_and_explains_an_impossible_layout(page):
    explorer = cell(page, "training")
    root = explorer.locator(".cv-live .cv-player:visible")
    expect(root).to_have_attribute("data-theme", "dark")
    height = explorer.locator(".widget-vbox").bounding_box()["height"]
    assert height <= page.locator(".jp-Notebook").bounding_box()["height"]
    root.press("]")
    root.press("Enter")
    expect(root.locator(".cv-title")).to_contain_text("NCCL's")
    for _ in range(3):
        explorer.locator(".noUi-handle").nth(1).press("ArrowRight")
    expect(explorer.get_by_role("alert")).to_contain_text("does not divide 16 ranks")


def test_the_menus_name_the_best_cap_and_the_kind_of_attention(page):
    buckets = cell(page, "buckets")
    buckets.locator(".noUi-handle").first.press("ArrowLeft")
    expect(buckets.locator(".widget-readout").first).to_have_text("best")
    models = cell(page, "inference").locator("select").first
    expect(models).to_contain_text("ChatGLM2-6B: multi-query")
    expect(models).to_contain_text("ChatGLM-6B: multi-head")


def test_the_log_box_lists_large_bad_and_further_logs(page, folder):
    box = cell(page, "box")
    rows, report = box.locator(".collviz-log-row"), box.locator(".widget-vbox").first

    def upload(name, text):
        box.locator("input[type=file]").set_input_files(
            {"name": name, "mimeType": "", "buffer": text.encode()}
        )

    box.locator("textarea").fill(imb_log())
    box.get_by_label("Nodes", exact=True).fill("2")
    box.get_by_role("button", name="Read and fit").click()
    expect(report).to_contain_text("512 ranks on 16 nodes: modelled")
    box.get_by_role("button", name="Clear").click()
    expect(box.get_by_label("Nodes", exact=True)).to_have_value("")

    upload("large.log", f"node1:1:1 [0] NCCL INFO {'x' * 976}\n" * 12_000 + nccl_log())
    expect(report).to_contain_text("64 ranks on 16 nodes: modelled")
    upload("<b>notes.txt", "Nothing of use\n")
    expect(rows).to_contain_text(["✓ large.log", "✗ <b>notes.txt"])
    expect(report).to_contain_text("64 ranks on 16 nodes: modelled")
    with open(folder / "huge.log", "wb") as file:
        file.truncate(51_000_000)
    box.locator("input[type=file]").set_input_files(folder / "huge.log")
    expect(report).to_contain_text("huge.log: A log can have at most 50 MB")
    rows.nth(1).get_by_role("button", name="Remove").click()
    expect(rows).to_contain_text(["✓ large.log", "✗ huge.log"])
    expect(rows).to_have_count(2)

    box.locator("textarea").evaluate("""area => {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text", "%PDF" + "x".repeat(2e6));
        area.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
    }""")
    expect(rows.last).to_contain_text("long pasted text")


def test_interrupting_ranks_says_one_line(page):
    start(page, "spare", "%%ranks 1 --timeout 300s\nimport time\nprint('asle' + 'ep')\ntime.sleep(200)")
    output = cell(page, "spare").locator(".jp-OutputArea")
    expect(output).to_contain_text("asleep")
    page.evaluate("jupyterapp.commands.execute('notebook:interrupt-kernel')")
    expect(output).to_contain_text("KeyboardInterrupt")
    assert "Traceback" not in output.inner_text()


def test_a_reopened_notebook_shows_its_pictures_and_says_what_to_do(page):
    page.evaluate(f"{NOTEBOOK}.context.save()")
    page.evaluate(f"{NOTEBOOK}.sessionContext.shutdown()")
    page.evaluate(f"{NOTEBOOK}.context.save()")
    open_notebook(page, page.url)
    for name in ["player", "networks", "buckets", "inference", "box"]:
        cell(page, name).scroll_into_view_if_needed()
        expect(cell(page, name).get_by_text("Run ▸ Run All Cells")).to_be_visible()
        expect(cell(page, name).get_by_text("model not found")).to_be_hidden()
    expect(cell(page, "networks").locator("img")).to_be_visible()
    cell(page, "player").get_by_label("Next step").click()
    expect(cell(page, "player").locator(".cv-player")).to_have_attribute("data-step", "1")
    cell(page, "prediction").get_by_text("This.").last.click()
    expect(cell(page, "prediction").get_by_text("Because.").last).to_be_visible()

    start(page, "spare", "misspelt")
    expect(cell(page, "spare")).to_contain_text("NameError")
    start(page, "later")
    advice = cell(page, "later").locator("[data-collviz-advice]").get_attribute("data-collviz-advice")
    assert advice.startswith("ranks comes from an earlier cell")
    expect(page.locator("[data-collviz-advice]")).to_have_count(1)


def test_an_exported_page_shows_a_still_and_how_to_play_it(page):
    page.evaluate("jupyterapp.commands.execute('docmanager:open', {path: 'ring.html'}).then(() => null)")
    inside = page.frame_locator(".jp-HTMLViewer iframe")
    expect(inside.locator("noscript svg")).to_be_visible()
    expect(inside.locator("noscript b")).to_have_text("Trust HTML")
    page.get_by_text("Trust HTML").click()
    expect(inside.locator(".cv-player")).to_be_visible()
    page.evaluate(f"{NOTEBOOK}.close()")
