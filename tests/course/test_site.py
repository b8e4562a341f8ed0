import re

import nbformat
import pytest

from collviz.course.folder import notebooks
from collviz.course.site.page import _prose
from collviz.course.site.wording import IN_THE_NOTEBOOK, for_reading
from tests.course.test_lessons import text_of
from tests.support import needs
from tests.support.browser import browser_page
from tests.support.cli import collviz


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Built a lesson at a time."""
    needs.chromium()
    folder = tmp_path_factory.mktemp("site")
    for lesson in ("2", "3"):
        assert collviz("site", "-o", folder, "--lesson", lesson).status == 0
    return folder


def unfold(page):
    page.evaluate("document.querySelectorAll('details.output').forEach(fold => fold.open = true)")


@pytest.mark.browser
@pytest.mark.lesson
def test_the_site_works_with_the_network_blocked(site):
    from playwright.sync_api import expect

    with browser_page(offline=True) as page:
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", errors.append)
        page.goto((site / "index.html").as_uri())
        page.get_by_role("main").get_by_text("Build the ring").click()
        page.wait_for_url("**/02_build_the_ring.html")
        # The earlier page has learnt of the later one, and links to none that is missing.
        assert page.get_by_role("main").get_by_role("link", name="Why allreduce?").count() == 0
        assert page.get_by_role("main").get_by_role("link", name="Trees and butterflies").count() > 0
        page.get_by_role("navigation").get_by_text("Trees and butterflies").click()
        page.wait_for_url("**/03_trees_and_butterflies.html")
        unfold(page)

        player = page.locator(".cv-player").first
        player.get_by_label("Next step").click()
        expect(player).to_have_attribute("data-step", "1")
        assert page.locator("main img").first.evaluate("picture => picture.naturalWidth") > 500

        above, below = (part.bounding_box() for part in page.locator("mfrac").first.locator("> *").all())
        assert above["y"] < below["y"]
        assert "\\alpha" not in page.inner_text("main")

        card = page.locator(".collviz-card", has_text="peer = comm.rank ^ distance").first
        solution = card.get_by_text("peer = comm.rank ^ distance").first
        expect(solution).to_be_hidden()
        for summary in card.locator("summary").all():
            summary.click()
        expect(solution).to_be_visible()
    assert errors == []
    assert [url for url in requests if not url.startswith(("file:", "data:"))] == []


@pytest.mark.browser
@pytest.mark.lesson
def test_nothing_is_given_away_or_asked_of_a_kernel(site):
    from playwright.sync_api import expect

    with browser_page() as page:
        page.goto((site / "02_build_the_ring.html").as_uri())
        text = page.inner_text("main")
        assert [
            words
            for words in (
                "(r - k - 1) % p",
                "one_send fails",
                "This is a deadlock",
                "run the cell",
                "file list",
            )
            if words in text
        ] == []
        expect(page.locator(".cv-player:visible")).to_have_count(0)
        page.get_by_text("Nothing, forever.").click()
        expect(page.locator(".cv-player:visible")).to_have_count(1)
        assert "(r - k - 1) % p" not in page.inner_text("main")
        unfold(page)
        expect(page.locator("main")).to_contain_text("one_send fails", use_inner_text=True)


@pytest.mark.browser
@pytest.mark.lesson
def test_a_phone_shows_whole_tables_and_legible_figures(site):
    with browser_page(375, 700) as page:
        for name in ("02_build_the_ring", "03_trees_and_butterflies"):
            page.goto((site / f"{name}.html").as_uri())
            unfold(page)
            page.wait_for_function(
                "[...document.querySelectorAll('td[data-label]')]"
                ".every(cell => !cell.checkVisibility() || cell.getBoundingClientRect().right <= innerWidth)"
            )
            assert page.locator(".stacked").count() > 0
            assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert page.locator("main img").first.bounding_box()["width"] > 600


@pytest.mark.parametrize("path", notebooks(), ids=lambda path: path.stem)
def test_what_needs_a_kernel_is_left_out_or_says_so(path):
    cells = for_reading(nbformat.read(path, 4).cells)
    for paragraph in "\n\n".join(c.source for c in cells if c.cell_type == "markdown").split("\n\n"):
        plain = " ".join(paragraph.partition(IN_THE_NOTEBOOK)[0].split())
        assert not re.search(r"(?i)\brun (\w+ )?cells?\b|Shift</kbd>|Run All|file list|Then change", plain)


@pytest.mark.parametrize("name", [path.stem for path in notebooks()])
def test_every_formula_in_the_course_converts(name):
    page = _prose(text_of(name, "markdown"))
    assert "\\" not in page.replace("\\\n", "")


def test_an_unknown_lesson_is_refused_before_anything_is_made(tmp_path):
    assert collviz("site", "-o", tmp_path / "site", "--lesson", "rings").status == 2
    assert list(tmp_path.iterdir()) == []
