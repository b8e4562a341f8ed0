"""The player, the figure, the videos and a film all end in the same state, read back from their pixels."""

import base64
import io

import numpy as np
import pytest
from PIL import Image, ImageColor

import collviz as cv
from collviz.views import palette
from collviz.views.film.boards import Board
from collviz.views.film.script import STAGE
from collviz.views.stills.pages import WIDTH, slide
from collviz.views.storyboard.shapes import THEMES, Box
from tests.films.videos import decode
from tests.support import needs
from tests.support.browser import browser_page

# A reduce-scatter ends with partial sums of every depth, so a mix-up cannot hide as it could in an allreduce.
ALGORITHM, RANKS = "reduce_scatter/ring", 4
# Chunk c starts at rank c + 1 and gathers contributions on its way round, as far as rank c.
EXPECTED = [
    [{(chunk + 1 + hop) % RANKS for hop in range((rank - chunk - 1) % RANKS + 1)} for chunk in range(RANKS)]
    for rank in range(RANKS)
]


def contributions(image, plan, corner, scale):
    """Whose colour each stripe has, by rank and chunk, if the plan is drawn at `corner` of the image."""
    image = np.asarray(image)[:, :, :3].astype(int)
    colours = np.array([ImageColor.getrgb(c) for c in (*palette.COLOURS[:RANKS], THEMES["light"]["slot"])])

    def stripes(card, cell):
        x, y, width, height = cell
        places = [(card.x + x + width * 0.2, card.y + y + height * (k + 0.5) / RANKS) for k in range(RANKS)]
        seen = [image[int(corner[1] + b * scale), int(corner[0] + a * scale)] for a, b in places]
        return {int(np.abs(colours - pixel).sum(axis=1).argmin()) for pixel in seen} - {RANKS}

    return [[stripes(card, cell) for cell in plan.frames[0].cells] for card in plan.cards]


@pytest.fixture(scope="module")
def player():
    return cv.animate(ALGORITHM, ranks=RANKS, layout="circle", theme="light")


@pytest.mark.browser
def test_the_player(player):
    plan = player.subject.story.arrangements[0]
    with browser_page() as page:
        page.set_content(player.html(whole_page=True))
        page.locator(".cv-player").press("End")
        page.wait_for_selector(f'.cv-player[data-at="{RANKS - 1}"]')
        address = page.locator("canvas").first.evaluate("canvas => canvas.toDataURL()")
    image = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
    assert contributions(image, plan, (0, 0), image.width / plan.width) == EXPECTED


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("figure.png", {"step": -1}),
        ("video.gif", {"quality": "360p1"}),
        ("video.mp4", {"quality": "360p1", "renderer": "pyav"}),
        ("video.mp4", {"quality": "360p1", "renderer": "manim"}),
    ],
)
def test_the_exports(player, tmp_path, name, options):
    if options.get("renderer") == "manim":
        needs.manim()
    path, board = cv.export(player, tmp_path / name, **options), player.subject.story
    image = np.asarray(Image.open(path)) if "step" in options else decode(path).frames[-1]
    plan, zoom = board.arrangements[0], image.shape[1] / WIDTH
    card = next(
        s for s in slide(board, board.last, player.view).shapes if isinstance(s, Box) and s.fill == "card"
    )
    scale = card.width / plan.frames[0].width
    corner = np.array([card.x - plan.cards[0].x * scale, card.y - plan.cards[0].y * scale])
    assert contributions(image, plan, corner * zoom, scale * zoom) == EXPECTED


def test_a_film():
    needs.manim()
    from collviz.views.film.canvas import Canvas

    board = Board(cv.simulate(ALGORITHM, ranks=RANKS, size="1MiB", network="tcp-25g"), "circle", meter=2**20)
    camera, play = Canvas(1024, 576, "light"), board.steps(1, board.last)
    first, last = (
        contributions(camera(play(share)), board.story.arrangements[0], STAGE[:2], 1) for share in (0, 1)
    )
    assert first == [[{rank}] * RANKS for rank in range(RANKS)]
    assert last == EXPECTED
