"""Tokens going to their experts: that the picture is true to the routing, and that the player draws the same."""

import json
from collections import Counter

import numpy as np
import pytest

import collviz as cv
from collviz.views.film.experts import to_experts
from collviz.views.film.playing import shots_of
from collviz.views.film.review import faults
from collviz.views.film.shots import Shot
from collviz.views.storyboard.experts.acts import DISPATCHED
from collviz.views.storyboard.shapes import Box, Label
from collviz.views.storyboard.view import View
from tests.support.browser import browser_page

LETTERS = "ABCDFGHIJKLMNOPQRSTUVWXYZabc"
POPULAR = cv.Routing([[0, 1 + t % 7] for t in range(28)], experts=8, ranks=4, labels=LETTERS)


@pytest.fixture(scope="module")
def book():
    return cv.animate(POPULAR).subject.story


def labels(book, at):
    return [shape for shape in book.sheets[0].picture(at) if isinstance(shape, Label)]


def beside_experts(book, at, side):
    """The letters in each expert's lane, on its left (-1) or its right (1)."""
    found = labels(book, at)
    experts = {label.text: label for label in found if label.text.startswith("expert")}.values()
    lanes = [set() for _ in experts]
    for label in (label for label in found if label.text in LETTERS):
        nearest = min(experts, key=lambda expert: abs(expert.y - label.y))
        if (label.x - nearest.x) * side > 0:
            lanes[int(nearest.text[-1])].add(label.text)
    return lanes


def test_each_token_queues_at_its_experts_is_served_and_comes_home(book):
    wanted = [{LETTERS[t] for t in np.flatnonzero((POPULAR.chosen == e).any(axis=1))} for e in range(8)]
    ends = {act.name: act.end for act in book.acts}
    assert beside_experts(book, ends["dispatch"], -1) == wanted
    assert beside_experts(book, ends["wait"], 1) == wanted
    start, end = ([label for label in labels(book, at) if label.text in LETTERS] for at in (0, 1))
    assert start == end and "".join(label.text for label in start) == LETTERS


def test_the_others_wait_while_the_popular_expert_still_has_its_queue(book):
    assert [len(lane) for lane in beside_experts(book, book.telling, -1)][2:] == [0] * 6
    # The others had 8 visits each, and rank 0 has served about as many.
    assert 18 <= len(beside_experts(book, book.telling, -1)[0]) <= 22
    assert Counter(label.text for label in labels(book, book.telling))["waits for rank 0"] == 3
    assert not any("waits for" in label.text for label in labels(book, DISPATCHED))


def test_with_few_tokens_it_says_why_nobody_waits():
    acts = cv.animate(cv.estimate_experts(POPULAR, scale=1)).subject.story.acts
    assert "wait" not in [act.name for act in acts] and "reading" in acts[2].caption


@pytest.mark.parametrize(
    ("tokens", "experts", "top_k", "ranks"), [(1, 1, 1, 1), (1, 3, 2, 8), (64, 32, 4, 8)]
)
def test_everything_stays_on_the_sheet(tokens, experts, top_k, ranks):
    chosen = np.random.default_rng(0).random((tokens, experts)).argsort()[:, :top_k]
    for sheet in cv.animate(cv.Routing(chosen, experts=experts, ranks=ranks)).subject.story.sheets:
        for box in (s for at in np.linspace(0, 1, 9) for s in sheet.picture(at) if isinstance(s, Box)):
            assert 0 <= box.x <= box.x + box.width <= sheet.width + 1e-6
            assert 0 <= box.y <= box.y + box.height <= sheet.height


def test_too_much_is_refused_with_a_way_out_that_works():
    routing = cv.Routing([[t] for t in range(64)], experts=64, ranks=16)
    with pytest.raises(cv.InputError, match=r"\.timeline"):
        cv.animate(routing)
    assert len(cv.animate(cv.estimate_experts(routing).timeline).subject.story.ranks) == 16


def test_exports(book, tmp_path):
    assert len(cv.export(POPULAR, tmp_path / "a.svg", slides=True)) == len(book.acts)
    assert "dispatch" in str(json.loads(cv.export(POPULAR, tmp_path / "a.json").read_text()))
    for shot in shots_of(book, View()):
        for share in (0, 1):
            assert shot.caption[:40] in " ".join(s.text for s in shot.draw(share) if isinstance(s, Label))


def test_a_film_can_be_read_from_the_back_row(book):
    step = cv.estimate_experts(POPULAR)
    # The last act only sums up, over the picture that the one before it leaves.
    shots = [Shot(to_experts(step, act.name), 3, 1, act.caption, "") for act in book.acts[:-1]]
    assert faults(shots, every=1) == []


@pytest.mark.browser
def test_the_player_puts_every_label_where_the_still_does(book, tmp_path):
    spy = """window.drawn = [];
        CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
            const { a, e, f } = this.getTransform();
            drawn.push([text, x + e / a, y + f / a]);
        };"""
    seek = """(slider, at) => {
        [drawn, slider.value] = [[], at];
        slider.dispatchEvent(new Event("input"));
        return drawn;
    }"""
    with browser_page() as page:
        page.add_init_script(spy)
        page.goto(cv.export(POPULAR, tmp_path / "a.html").as_uri())
        for at in (0.1, 0.3, 0.6, 0.9):
            drawn, expected = (
                page.get_by_label("Position").evaluate(seek, round(at * 10000)),
                labels(book, at),
            )
            assert [text for text, _, _ in drawn] == [label.text for label in expected]
            places = [(label.x, label.y + 0.36 * label.size) for label in expected]
            np.testing.assert_allclose([place for _, *place in drawn], places, atol=0.1)
            assert page.locator(".cv-sentence").inner_text() == book.act(at).caption
