import pytest

from collviz.course.folder import notebooks
from collviz.course.site.page import _prose
from tests.course.test_lessons import text_of
from tests.support import needs
from tests.support.browser import browser_page
from tests.support.cli import collviz


@pytest.mark.browser
@pytest.mark.lesson
def test_the_site_works_with_the_network_blocked(tmp_path):
    from playwright.sync_api import expect

    needs.chromium()
    assert collviz("site", "-o", tmp_path, "--lesson", "2", "--lesson", "3").status == 0
    with browser_page(offline=True) as page:
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", errors.append)
        page.goto((tmp_path / "index.html").as_uri())
        page.get_by_role("navigation").get_by_text("Trees and butterflies").click()

        player = page.locator(".cv-player").first
        player.get_by_label("Next step").click()
        expect(player).to_have_attribute("data-step", "1")
        assert page.locator("main img").first.evaluate("picture => picture.naturalWidth") > 500

        above, below = (part.bounding_box() for part in page.locator("mfrac").first.locator("> *").all())
        assert above["y"] < below["y"]
        assert "\\alpha" not in page.inner_text("main")

        solution = page.get_by_text("peer = comm.rank ^ distance").first
        expect(solution).to_be_hidden()
        for summary in ["Hint 1 of 3", "Hint 2 of 3", "Hint 3 of 3", "Show the solution"]:
            page.get_by_text(summary).first.click()
        expect(solution).to_be_visible()
    assert errors == []
    assert [url for url in requests if not url.startswith(("file:", "data:"))] == []


@pytest.mark.parametrize("name", [path.stem for path in notebooks()])
def test_every_formula_in_the_course_converts(name):
    page = _prose(text_of(name, "markdown"), {})
    assert "\\" not in page.replace("\\\n", "")


def test_an_unknown_lesson_is_refused_before_anything_is_made(tmp_path):
    assert collviz("site", "-o", tmp_path / "site", "--lesson", "rings").status == 2
    assert list(tmp_path.iterdir()) == []
