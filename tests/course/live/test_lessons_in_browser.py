"""The lessons in JupyterLite, in Chromium, from a static host on loopback."""

import contextlib
import re

import pytest

import collviz as cv
from collviz.course.cells import code_cells
from collviz.course.live.build import build_live_site
from tests.support import hangs
from tests.support.browser import browser_page
from tests.support.gpu_traces import GpuJob
from tests.support.hosting import hosted
from tests.support.pyodide import full_runtime
from tests.support.pyodide_lessons import PATIENCE, PLAYER, errors, open_lesson, run_lesson, set_cells, shown

pytestmark = pytest.mark.browser
WHOLE = ("00", "01", "02", "03", "04", "05", "07", "09")
IN_PART = ("08", "12", "13", "14", "15", "16")
CELLS = {
    "ring": """
import numpy as np
import collviz as cv
from collviz.course import load_lesson

lesson = load_lesson("02_build_the_ring")
world = cv.World(3)
given = np.random.default_rng(0).integers(1, 9, (3, 7))
for dtype in ["float32", "float64", "int8", "uint32", "int64"]:
    for op in ["sum", "prod", "min", "max"]:
        run = world.run("allreduce/rabenseifner", given.astype(dtype), op=op)
        assert (run.outputs == getattr(given, op)(axis=0).astype(dtype)).all(), (dtype, op)
run""",
    "half": 'world.run("allreduce/ring", given.astype("float16"))',
    "player": "cv.animate(run)",
    "call": 'cv.World(2).call(lambda rank: rank.run("allreduce/ring", np.full(2, rank.rank + 1)).tolist())',
    "torch": "decoder = cv.Decoder()",
    "after torch": "decoder.generate('a')",
    "magic": "%%ranks 2\nrank",
    "estimate": 'cv.estimate_training("llama-3-8b", ranks=16, pipeline=2, zero=1, global_batch=16)',
    "plan": 'cv.plan("llama-3-8b", ranks=8, global_batch=8)',
    "explorer": "cv.explore_training()",
    "box": "cv.log_box()",
    "slip": "decodr",
}


@contextlib.contextmanager
def published(folder):
    """Yields the address of each notebook that the front page offers."""
    links = re.findall(
        r'href="(lessons/lab/[^"=]*=(\w+)\.ipynb)"', (folder / "index.html").read_text("utf-8")
    )
    with hosted(folder) as server:
        yield {name: server.address + path for path, name in links}


@contextlib.contextmanager
def visited(address):
    """A lesson in a new profile, which may ask no other host."""
    outside, home = [], address.partition("lessons/")[0]
    with browser_page() as page:
        page.context.route(
            lambda url: not url.startswith(home), lambda route: outside.append(route) or route.abort()
        )
        open_lesson(page, address)
        yield page
    assert not outside


@pytest.fixture(scope="class")
def notebook(live_site):
    """The page after CELLS have run with NumPy alone, what each showed, and the lessons' addresses."""
    with published(live_site) as lessons, visited(lessons["02_build_the_ring"]) as page:
        set_cells(page, CELLS.values())
        yield page, dict(zip(CELLS, map(shown, run_lesson(page)), strict=True)), lessons


class TestWithNumPyAlone:
    def test_lessons_built_on_torch_are_not_offered(self, notebook):
        numbers = {name[:2] for name in notebook[2]}
        assert numbers >= {*WHOLE, "08"} and not numbers & {"06", "10", "11"}

    def test_ranks_are_web_workers(self, notebook):
        assert "3 Web Workers" in notebook[1]["ring"]
        assert notebook[1]["call"] == "[[3, 3], [3, 3]]"

    def test_a_run_that_workers_cannot_do_says_that_it_took_turns(self, notebook):
        assert "in turn" in notebook[1]["half"] and "measured" not in notebook[1]["half"]

    def test_the_player_shows(self, notebook):
        notebook[0].locator(PLAYER).first.wait_for(state="attached")

    def test_a_cell_that_needs_torch_links_to_where_it_runs(self, notebook):
        for name in ["torch", "after torch", "magic"]:
            assert (
                "needs PyTorch" in notebook[1][name] and "colab/02_build_the_ring.ipynb" in notebook[1][name]
            )
        assert "NameError" in notebook[1]["slip"]

    def test_training_is_estimated_and_planned_as_on_any_machine(self, notebook):
        for name in ["estimate", "plan"]:
            assert notebook[1][name] == repr(eval(CELLS[name], {"cv": cv})).strip()

    def test_the_training_explorer_follows_its_slider(self, notebook):
        explorer = notebook[0].locator(".widget-vbox", has=notebook[0].locator(".cv-sliders"))
        explorer.locator(".noUi-handle").first.press("ArrowRight", timeout=PATIENCE)
        explorer.get_by_text("data 8").first.wait_for(state="attached", timeout=PATIENCE)

    def test_the_front_page_leads_to_a_box_that_reads_a_job_in_the_tab(self, notebook, tmp_path):
        page, (home, _, path) = notebook[0], notebook[2]["your_own_job"].partition("lessons/")
        assert f'href="lessons/{path}">Open your own job' in page.request.get(home).text()
        assert "cv.log_box()" in page.request.get(f"{home}lessons/files/your_own_job.ipynb").text()
        programs = dict.fromkeys(range(3), (hangs.Op("0", "all_reduce"),))
        folder = hangs.write(hangs.dumps(programs, hangs.mesh(1, 3), "nccl"), tmp_path)
        box, sent = page.locator(".widget-vbox", has_text="never leave this computer"), []
        page.context.on("request", lambda request: sent.extend([request.url] * (request.method != "GET")))
        box.locator("input[type=file]").set_input_files(sorted(folder.iterdir()), timeout=PATIENCE)
        box.get_by_text("Read 3 dumps").first.wait_for(state="attached", timeout=PATIENCE)
        traces = GpuJob(ranks=2, steps=2).write(tmp_path, ".json.gz")
        box.locator("input[type=file]").set_input_files(traces, timeout=PATIENCE)
        box.get_by_text("90% computing").first.wait_for(state="attached", timeout=PATIENCE)
        assert "The picture is missing: No module named 'matplotlib'" in box.text_content()
        assert not sent

    def test_work_survives_a_reload_and_can_be_downloaded(self, notebook):
        page = notebook[0]
        page.wait_for_function("!jupyterapp.shell.currentWidget.context.model.dirty")
        open_lesson(page, notebook[2]["02_build_the_ring"])
        with page.expect_download() as download:
            page.evaluate("jupyterapp.commands.execute('docmanager:download')")
        assert [cell.code for cell in code_cells(download.value.path())] == list(CELLS.values())


def test_both_page_and_kernel_write_an_answers_first_word_last(live_site):
    scripts = live_site.glob("lessons/extensions/@jupyterlite/pyodide-kernel-extension/static/*.js")
    waiting = [text for script in scripts if "waitAsync" in (text := script.read_text("utf-8"))]
    assert [text.count("Atomics.store(") for text in waiting] == [1, 1]


@pytest.fixture(scope="module")
def full_lessons(tmp_path_factory):
    with published(build_live_site(tmp_path_factory.mktemp("site"), full_runtime(), None, print)) as lessons:
        yield lessons


@pytest.mark.full_pyodide
@pytest.mark.parametrize("number", [*WHOLE, *IN_PART])
def test_a_lesson_runs_to_its_end(full_lessons, number):
    (address,) = (address for name, address in full_lessons.items() if name.startswith(number))
    with visited(address) as page:
        cells = run_lesson(page)
    assert not errors(cells) and cells[-1]["execution_count"]
    assert number in IN_PART or not any("needs PyTorch" in shown(cell) for cell in cells)
