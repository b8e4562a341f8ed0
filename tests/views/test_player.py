"""The player in Chromium: its controls, and what it draws."""

import base64
import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import collviz as cv
from collviz.views import palette
from collviz.views.stills import paint
from collviz.views.stills.picture import picture
from collviz.views.stills.step import step_picture
from collviz.views.storyboard.shapes import Page
from tests.support.browser import browser_page
from tests.views import steps
from tests.views.wrong_algorithms import BY_KIND

pytestmark = pytest.mark.browser
RING = "allreduce/ring"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with browser_page() as page:
        yield page.context.browser


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(viewport={"width": 1100, "height": 800}), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


def show(page, player):
    page.set_content(player.html(whole_page=True))
    page.focus(".cv-player")
    return page.locator(".cv-player")


def rests_at(root, step):
    expect(root).to_have_attribute("data-at", str(step))
    expect(root).to_have_attribute("data-step", str(step))


def canvas_of(root):
    address = root.locator("canvas").first.evaluate("canvas => canvas.toDataURL()")
    drawn = Image.open(io.BytesIO(base64.b64decode(address.split(",")[1])))
    return Image.alpha_composite(Image.new("RGBA", drawn.size, "white"), drawn).convert("RGB")


def place_of(player, rank, cell, down=0.5):
    """As shares of the picture's width and height."""
    plan = player.subject.story.arrangements[0]
    x, y, width, height = plan.frames[0].cells[cell]
    card = plan.cards[rank]
    return (card.x + x + width * 0.15) / plan.width, (card.y + y + height * down) / plan.height


def test_buttons_keys_and_slider(page):
    root = show(page, cv.animate(RING))
    root.get_by_label("Next step").click()
    rests_at(root, 1)
    expect(root.locator(".cv-caption")).to_contain_text("reduce-scatter Every rank sends one chunk")
    expect(root.locator(".cv-running")).to_contain_text(["comm.send(", "comm.recv("])
    root.get_by_label("Previous step").click()
    rests_at(root, 0)
    for key, step in [("End", 6), ("ArrowLeft", 5), ("Home", 0), ("PageDown", 1)]:
        page.keyboard.press(key)
        rests_at(root, step)
    root.get_by_label("Position").fill("5020")
    rests_at(root, 3)
    root.get_by_label("Speed").select_option("4")
    root.get_by_label("Play", exact=True).click()
    rests_at(root, 6)
    expect(root).to_have_attribute("data-playing", "false")


def test_pausing_holds_the_moment(page):
    root = show(page, cv.animate(RING, ranks=16))
    page.keyboard.press("Space")
    root.get_by_label("Pause").click()
    paused = root.get_attribute("data-at")
    page.wait_for_timeout(200)
    assert root.get_attribute("data-at") == paused != "0"


def test_stripes_take_the_colours_of_the_ranks_that_are_in(page):
    player = cv.animate(RING)
    root = show(page, player)

    def filled():
        image = canvas_of(root)
        spots = [np.multiply(place_of(player, 2, 1, (rank + 0.5) / 4), image.size) for rank in range(4)]
        colours = ["#{:02X}{:02X}{:02X}".format(*image.getpixel(tuple(spot.astype(int)))) for spot in spots]
        return [rank for rank, colour in enumerate(colours) if colour == palette.colour(rank)]

    assert filled() == [2]
    page.keyboard.press("End")
    assert filled() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("what", "ranks", "options"),
    [
        (RING, 4, {}),
        (RING, 4, {"numbers": True}),
        ("allreduce/rabenseifner", 6, {}),
        ("allreduce/double_binary_tree", 5, {}),
        ("alltoall/bruck", 4, {}),
        ("allreduce/nvls", 4, {}),
        ("allreduce/multi_tree", 4, {}),
        ("allreduce/torus", 36, {}),
        (BY_KIND["deadlock"], 3, {}),
        (BY_KIND["doubled"], 4, {}),
    ],
    ids=str,
)
def test_the_player_and_the_still_draw_the_same(page, what, ranks, options):
    player = cv.animate(what, ranks, **options)
    root, board = show(page, player), player.subject.story
    plan = player.view.arrangement(board)

    def blurred(image):
        return np.asarray(image.resize((96, 43), Image.Resampling.BOX), float)

    def still(moment):
        shapes = picture(board, plan, moment, numbers=player.view.numbers)
        return blurred(Image.fromarray(paint.pixels(Page(plan.width, plan.height, shapes))))

    for position in {round(5000 / board.last) if board.last > 1 else 0, 10_000}:
        root.get_by_label("Position").fill(str(position))
        drawn, moment = blurred(canvas_of(root)), float(root.get_attribute("data-at"))
        other_moment = 0 if moment == board.last else board.last
        same, other = (np.abs(drawn - still(at)).mean() for at in (moment, other_moment))
        # Fonts and the rounding to pixels differ a little; another moment differs much more.
        assert same < min(3.5, other / 1.5)


def test_a_click_shows_the_order_of_additions(page):
    player = cv.animate(RING, step=-1)
    root = show(page, player)
    canvas = root.locator("canvas").first
    box, (x, y) = canvas.bounding_box(), place_of(player, 1, 0)
    canvas.click(position={"x": x * box["width"], "y": y * box["height"]})
    expect(root.locator(".cv-formula")).to_contain_text("Rank 1, chunk 0 ✓: 0 + (3 + (2 + 1))")
    expect(root.locator(".cv-origin li").last).to_have_text("Step 4: rank 1 took rank 0's chunk 0")
    page.keyboard.press("]")
    expect(root).to_have_attribute("data-selected", "1:1")
    page.keyboard.press("Escape")
    expect(root.locator(".cv-source")).to_be_visible()


def test_switches_redraw_and_numbers_find_room(page):
    root = show(page, cv.animate(RING, ranks=16, layout="circle"))
    before = canvas_of(root)
    root.get_by_role("button", name="nodes").click()
    assert canvas_of(root) != before
    root.get_by_role("button", name="numbers").click()
    expect(root).to_have_attribute("data-layout", "rows")


def test_a_wrong_algorithm_opens_at_its_explanation_as_text(page):
    root = show(page, cv.animate(BY_KIND["exception"]))
    expect(root.locator(".cv-trouble")).to_contain_text("RuntimeError: <b>broken</b>")
    expect(root.locator(".cv-wrong")).to_contain_text("raise RuntimeError")


def test_a_wrong_run_pauses_at_its_mistake_and_can_go_on(page):
    with cv.World(3) as world:
        root = show(page, cv.animate(world.run(BY_KIND["doubled"], [np.arange(3)] * 3), step=2))
    root.get_by_label("Speed").select_option("4")
    for step, trouble in [(3, "true"), (4, "false")]:
        root.get_by_label("Play", exact=True).click()
        rests_at(root, step)
        expect(root).to_have_attribute("data-playing", "false")
        expect(root).to_have_attribute("data-trouble", trouble)


def test_the_clock_says_where_its_times_come_from(page):
    root = show(page, cv.animate(RING, size="4kB", latency="1ms", bandwidth="1MB/s", step=3))
    root.get_by_role("button", name="clock").click()
    expect(root.locator(".cv-status")).to_have_text("6 ms modelled")
    expect(root.locator(".cv-lanes")).to_be_visible()
    page.keyboard.press("ArrowRight")
    expect(root.locator(".cv-status")).to_have_text("8 ms modelled")


def test_a_race_shares_one_clock(page):
    root = show(page, cv.race([RING, "allreduce/tree"], size="4kB", latency="1ms", bandwidth="1MB/s"))
    root.get_by_label("Position").fill("7000")
    expect(root.locator(".cv-result")).to_have_text(["✓ 12 ms modelled", "Step 3 of 4"])
    page.keyboard.press("End")
    expect(root.locator(".cv-verdict")).to_contain_text("ring finishes first")
    expect(root.locator(".cv-result").last).to_have_text("✓ 20 ms modelled, 1.67× as long")


def test_players_on_one_page_are_independent(page):
    page.set_content(cv.animate(RING).html() + cv.animate("allreduce/tree").html())
    first, second = page.locator(".cv-player").all()
    second.press("End")
    rests_at(second, 4)
    rests_at(first, 0)


def test_it_follows_the_theme_the_width_and_reduced_motion(page):
    root = show(page, cv.animate(RING))
    assert root.bounding_box()["height"] <= page.viewport_size["height"] - 100
    page.emulate_media(color_scheme="dark", reduced_motion="reduce")
    expect(root).to_have_attribute("data-theme", "dark")
    page.keyboard.press("ArrowRight")
    assert root.get_attribute("data-at") == "1"
    page.set_viewport_size({"width": 360, "height": 700})
    expect(root).to_have_attribute("data-narrow", "true")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_full_screen_fills_the_screen(page):
    root = show(page, cv.animate(RING))
    root.get_by_label("Full screen").click()
    page.wait_for_function("document.fullscreenElement?.clientHeight === window.innerHeight")
    assert root.evaluate("root => root.scrollHeight <= root.clientHeight")


def test_the_page_asks_for_nothing_else(page, tmp_path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    address = cv.export(RING, tmp_path / "ring.html", ranks=16).as_uri()
    page.goto(address)
    expect(page.locator(".cv-player")).to_have_attribute("data-steps", "30")
    assert requests == [address]
    assert (tmp_path / "ring.html").stat().st_size < 300_000


def test_an_exported_page_takes_keys_without_a_click(page):
    page.set_content(cv.animate(RING).html(whole_page=True))
    page.keyboard.press("ArrowRight")
    rests_at(page.locator(".cv-player"), 1)


def test_without_scripts_a_page_shows_the_still(browser):
    player = cv.animate(BY_KIND["exception"])
    page = browser.new_page(viewport={"width": 1100, "height": 800}, java_script_enabled=False)
    page.set_content(player.html(whole_page=True))
    expect(page.locator("svg")).to_contain_text("<b>broken</b>")
    drawn, painted = (
        np.asarray(Image.open(io.BytesIO(png)).convert("RGB").resize((96, 54), Image.Resampling.BOX), float)
        for png in (page.locator("svg").screenshot(), player.png())
    )
    page.close()
    assert np.abs(drawn - painted).mean() < np.abs(255 - painted).mean() / 3


def test_rows_keep_long_numbers(page):
    with cv.World(4) as world:
        root = show(page, cv.animate(world.run(RING, [np.arange(4) + 1000] * 4), numbers=True))
    root.get_by_role("button", name="rows").click()
    expect(root).to_have_attribute("data-layout", "rows")
    expect(root).to_have_attribute("data-numbers", "true")


def test_the_ring_on_16_ranks_opens_with_chunks_wide_enough_to_read(page):
    player = cv.animate(RING, ranks=16)
    canvas = show(page, player).locator("canvas").first.bounding_box()
    plan = player.subject.story.arrangements[0]
    assert plan.frames[0].cells[0][2] * canvas["width"] / plan.width >= 2 * 16


def test_the_double_tree_says_what_goes_up_and_what_comes_down(page):
    root = show(page, cv.animate("allreduce/double_binary_tree", ranks=8))
    expect(root.locator(".cv-caption")).to_contain_text("Two trees, rooted at ranks 0 and 7")
    root.get_by_label("Position").fill("4444")
    expect(root.locator(".cv-caption")).to_contain_text(
        "chunks 1 to 3 and 5 to 7 go up a level to be added, while finished chunks 0 and 4 come down"
    )


def test_a_step_plays_zooms_and_opens_its_collectives(page):
    player = cv.animate(steps.trace())
    root = show(page, player).first
    sentence = root.locator(".cv-sentence")
    expect(sentence).to_have_text(f"Rank 0 runs {steps.HOSTILE}.")
    page.keyboard.press("ArrowDown")
    expect(sentence).to_have_text("Rank 1 runs gemm.")
    page.keyboard.press("Space")
    expect(root.locator(".cv-status")).not_to_have_text("0 s measured")
    for key in ["Home", "ArrowUp", "i", "i", "]"]:
        page.keyboard.press(key)
    expect(root).to_have_attribute("data-zoom", "4")
    expect(sentence).to_have_text("Rank 0 spends 400 ms on an allreduce (1 MiB, 2 ranks).")
    page.keyboard.press("Enter")
    opened = page.locator(".cv-player:visible")
    expect(opened.locator(".cv-title")).to_contain_text("allreduce of 1 MiB on 2 ranks")
    page.keyboard.press("End")
    rests_at(opened, 2)
    for key in ["Escape", "0"]:
        page.keyboard.press(key)
    expect(opened).to_have_attribute("data-zoom", "1")

    plan, canvas = player.subject.story.plans[0], root.locator("canvas")
    (x, y, width, height), scale = plan.lanes[2], canvas.bounding_box()["width"] / plan.width
    canvas.click(position={"x": (x + 0.8 * width) * scale, "y": (y + height / 2) * scale})
    page.get_by_role("button", name="The step").click()
    canvas.click(position={"x": (x + 0.25 * width) * scale, "y": (y + height / 2) * scale})
    assert float(root.get_attribute("data-at")) == pytest.approx(0.25e9, rel=0.02)


@pytest.mark.parametrize("layout", [{"zero": 3}, {"pipeline": 4, "tensor": 2}])
def test_the_player_and_the_stills_draw_the_same_step(page, layout):
    player = cv.animate(steps.estimate(**layout))
    root, board = show(page, player), player.subject.story
    page.keyboard.press("End")
    expect(root.locator(".cv-sentence")).to_have_text(f"The step takes {board.subtitle}.")
    plan = board.plans[0]
    still = paint.pixels(Page(plan.width, plan.height, step_picture(board, board.seconds)))
    size = (120, round(plan.height / 8))
    ours, theirs = (
        np.asarray(image.resize(size, Image.Resampling.BOX), float)
        for image in (canvas_of(root), Image.fromarray(still))
    )
    assert (np.abs(ours - theirs).max(axis=2) > 60).mean() < 0.01
