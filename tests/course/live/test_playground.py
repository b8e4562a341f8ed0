"""The front page and the playground in Chromium, on the stand-in runtime, from a plain host on loopback."""

from types import SimpleNamespace

import pytest

from collviz.algorithms.lookup import NAMES
from collviz.course.live.starters import RING
from tests.support.browser import browser_page
from tests.support.hosting import hosted

pytestmark = [pytest.mark.browser, pytest.mark.timeout(900)]
MARKUP = "<img src=x onerror='window.taken = 1'>"


@pytest.fixture(scope="module")
def visit(live_site):
    """One visit serves every test, since Python takes seconds to start."""
    asked, errors = [], []
    with hosted(live_site) as host, browser_page(1280, 720) as page:
        page.set_default_timeout(180_000)
        page.context.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"{host.address}playground/")
        yield SimpleNamespace(page=page, address=host.address, sent=host.sent)
    assert [address for address in asked if not address.startswith(host.address)] == []
    assert errors == []


def settled(page):
    page.wait_for_selector("body[data-state=idle]")
    return page.inner_text("#verdict")


def judged(page):
    """The first verdict, without waiting for the other numbers of ranks."""
    return page.inner_text("#results[data-stale=false] #verdict[data-ok]")


def run(page, code, until=settled):
    page.fill("textarea", code)
    page.click("#run")
    return until(page)


def marked(page):
    return page.inner_text(".marked").strip()


def test_the_ring_is_proved_shown_and_raced(visit):
    page = visit.page
    assert "my_ring is a correct allreduce" in settled(page)
    assert page.inner_text("#player .cv-title b") == "my_ring"
    page.select_option("#rival", "allreduce/rabenseifner")
    page.wait_for_selector("#results[data-stale=false] #player:has-text('rabenseifner')")
    rows = [row.split("\t")[:2] for row in page.locator("#scorecard tbody tr").all_inner_texts()]
    assert rows[:2] == [["my_ring", "6"], ["allreduce/rabenseifner", "4"]]  # 2 (p - 1), and 2 lg p
    assert "Modelled time" in page.inner_text("#time")


def test_the_start_compiles_nothing_and_fits_its_download(visit):
    code = """import os, sys
files = [getattr(sys.modules[name], "__cached__") for name in ("numpy", "collviz.schedule.checker")]
print(*map(os.path.exists, files), sys.modules["inspect"].__file__.endswith(".pyc"))"""
    run(visit.page, code)
    assert "True True True" in visit.page.inner_text("#printed")
    assert sum(dict(visit.sent).values()) < 15e6


def test_a_mistake_marks_its_line(visit):
    assert "overwritten" in run(visit.page, RING.replace(", reduce=True)", ")"))
    assert marked(visit.page) == "comm.recv(chunk[(r - k - 2) % p], source=left)"
    assert visit.page.inner_text("#time") == ""


def test_len_of_the_longest_vector_fits_the_browser(visit):
    code = RING + "    comm.copy(data, into=comm.scratch(len(data)))\n"
    assert "is a correct allreduce" in run(visit.page, code, judged)


def test_an_endless_loop_is_a_verdict(visit):
    assert "A loop never ends" in run(visit.page, RING + "    while True: pass\n")
    assert marked(visit.page) == "while True: pass"


def test_what_code_prints_or_sends_to_the_page_cannot_act(visit):
    page = visit.page
    assert MARKUP in run(page, f"print({MARKUP!r})\nraise ValueError({MARKUP!r})")
    assert MARKUP in page.inner_text("#printed")
    forged = {"printed": f'{MARKUP}<b onclick="1">kept</b>'}
    page.evaluate("forged => import('./results.js').then(results => results.show(forged))", forged)
    assert page.inner_html("#printed") == "<b>kept</b>"
    run(page, "import js\nprint([hasattr(js, name) for name in ('indexedDB', 'fetch', 'Math')])")
    assert "[False, False, True]" in page.inner_text("#printed")


def test_a_link_waits_to_be_run_and_no_work_is_lost(visit):
    page, theirs, mine = visit.page, RING.replace("my_ring", "théirs"), f"{RING}# mine\n"
    page.fill("textarea", theirs)
    page.click("#share")
    page.wait_for_selector("#link")
    link = page.input_value("#link")
    page.fill("textarea", mine)
    draft = page.input_value("#start")

    page.goto(link[:-9])
    page.wait_for_selector("#notice:has-text('cut short')")
    judged(page)
    page.goto(link)
    page.wait_for_selector("#notice:has-text('came in a link')")
    assert page.input_value("textarea") == theirs
    page.fill("textarea", f"{theirs}# a note\n")
    page.reload()
    page.select_option("#ranks", "3")
    assert page.input_value("textarea") == f"{theirs}# a note\n"
    assert (settled(page), page.inner_text("#status")) == ("", "Nothing has run yet.")
    page.click("#run")
    assert "théirs is a correct allreduce" in judged(page)
    page.select_option("#start", draft)
    assert page.input_value("textarea") == mine


def test_code_that_no_watchdog_sees_can_be_stopped(visit):
    page = visit.page
    judged(page)
    page.fill("textarea", "while True: pass")
    page.click("#run")
    page.click("#stop")
    assert "is a correct allreduce" in run(page, RING, judged)


def test_it_fits_a_phone(visit):
    visit.page.set_viewport_size({"width": 360, "height": 740})
    visit.page.wait_for_selector(".cv-player[data-narrow=true]")
    assert visit.page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_front_page_plays_lists_the_catalogue_and_is_isolated(visit):
    page = visit.page
    page.evaluate("navigator.serviceWorker.ready.then(() => null)")
    page.goto(visit.address)
    page.wait_for_selector(".cv-player[data-playing=true]")
    assert page.locator("#catalogue li").count() == len(NAMES)
    assert page.evaluate("crossOriginIsolated")
