import shutil

import pytest

from collviz.course.folder import SOURCE
from tests.support.browser import browser_page, jupyterlab, open_notebook, run_all

pytestmark = [pytest.mark.browser, pytest.mark.lesson]


def test_lesson_2_as_a_learner_meets_it(tmp_path):
    from playwright.sync_api import expect

    shutil.copy(SOURCE / "02_build_the_ring.ipynb", tmp_path)
    with browser_page() as page, jupyterlab(tmp_path) as address:
        open_notebook(page, address("02_build_the_ring.ipynb"))
        run_all(page)
        expect(page.locator(".cv-player")).to_have_count(3, timeout=60_000)
        expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)

        explanation = page.get_by_text("Rank 0 waits for rank 1 to receive. But")
        expect(explanation).to_be_hidden()
        page.get_by_text("Nothing, forever.").last.click()
        expect(explanation).to_be_visible()

        deadlock, _, ring = page.locator(".cv-player").all()
        expect(deadlock).to_contain_text("waits for rank 1")
        expect(ring).to_have_attribute("data-step", "0")
        picture = "canvases => canvases.map(canvas => canvas.toDataURL())"
        at_the_start = ring.locator("canvas").evaluate_all(picture)
        for step in range(1, 4):
            ring.get_by_label("Next step").click()
            expect(ring).to_have_attribute("data-step", str(step))
        expect(ring).to_have_attribute("data-moving", "false")
        expect(ring).to_contain_text("4 of 16 chunks finished")
        assert ring.locator("canvas").evaluate_all(picture) != at_the_start
        page.keyboard.press("ArrowLeft")
        expect(ring).to_have_attribute("data-step", "2")
    # Nothing is solved, so that ring is the stand-in, and not the learner's to export.
    assert not (tmp_path / "my_ring.html").exists()
