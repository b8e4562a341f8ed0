"""The moves that films are directed with, and the review that finds their faults."""

import numpy as np
import pytest
from PIL import Image

import collviz as cv
from collviz.basics.errors import InputError
from collviz.views.film.crowd import crowd
from collviz.views.film.motion import STAGE, morph, one_by_one
from collviz.views.film.script import Script
from collviz.views.film.shots import Formula, cues
from collviz.views.film.terms import Term, into_terms, lanes, step_times
from collviz.views.film.tiles import glide, in_turn, tile
from collviz.views.film.vectors import Vectors
from collviz.views.storyboard.shapes import Box, Label
from tests.support import needs

NUMBERS = [[1, 6, 2, 3], [4, 1, 8, 5], [2, 3, 1, 2], [5, 4, 9, 7]]


def run(name="allreduce/ring", ranks=4):
    return cv.simulate(name, ranks=ranks, size="1MiB", network="nvlink4")


def numbers_in(shapes):
    return [int(s.text) for s in shapes if isinstance(s, Label) and s.text.isdigit() and not s.fade]


def label(shapes, text):
    return next(shape for shape in shapes if isinstance(shape, Label) and shape.text == text)


def told(*sentences, **options):
    film = Script()
    for caption, *layers in sentences:
        film.say(caption, *layers, **options)
    return film.finish()


@pytest.fixture(scope="module")
def review():
    needs.manim()
    from collviz.views.film import review

    return review


@pytest.mark.parametrize(
    ("name", "steps", "sent"),
    [
        ("ring", 6, 6),
        ("parameter_server", 2, 12),
        ("rabenseifner", 4, 6),
        ("one_shot", 1, 12),
        ("two_shot", 2, 6),
    ],
)
def test_the_numbers_end_as_numpy_s_sum(name, steps, sent):
    vectors = Vectors(run(f"allreduce/{name}"), numbers=NUMBERS)
    play = vectors.steps(1, vectors.last)
    assert numbers_in(play(0)) == np.ravel(NUMBERS).tolist()
    assert numbers_in(play(1)) == np.sum(NUMBERS, axis=0).tolist() * 4
    assert (vectors.last, vectors.busiest) == (steps, sent)


def test_a_followed_chunk_travels_alone_with_its_running_sum_in_view():
    ring = Vectors(run(), numbers=NUMBERS)
    for step, carried in enumerate([3, 8, 10, 17, 17, 17], 1):
        shapes = ring.steps(step, only=3)(0.5)
        assert numbers_in(shapes)[4:] == [carried]
        packet = [s for s in shapes if isinstance(s, Label) and s.text == str(carried)][-1]
        x, y, width, height = ring.following(3, step)(0.5)
        assert x < packet.x < x + width < x + STAGE[2] * 0.7 and y < packet.y < y + height


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Vectors(run(ranks=7)), "2 to 6 ranks"),
        (lambda: Vectors(run(), "star"), "layout"),
        (lambda: Vectors(run(), "nodes"), "two full nodes"),
        (lambda: Vectors(run(), numbers=NUMBERS[:3]), "4 rows"),
        (lambda: Vectors(run(), numbers=[[1, 2, 3]] * 4), "do not divide"),
        (lambda: Vectors(run()).steps(5, 7), "from 1 to 6"),
        (lambda: Vectors(run()).at(7), "from 0 to 6"),
        (lambda: Vectors(run()).at(0, only=4), "chunks run from 0 to 3"),
        (lambda: crowd([8, 4], lambda p: {"a": p}), "rising"),
        (lambda: Script().say("Look.", [], focus=(1, 2)), "A focus is"),
        (lambda: into_terms([], Term("a", "bad")), "no box"),
        (lambda: Script().guess("Why? " * 20, "a", "b"), "72 characters"),
    ],
)
def test_what_cannot_be_drawn_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_the_camera_moves_in_dims_the_rest_and_pulls_back():
    near, beside = Label(500, 280, "near", 20), Label(620, 280, "beside", 20)
    film = Script()
    film.scene("Heading")
    film.say("All of it.", [near, beside, Label(60, 100, "far", 20)])
    film.say("Closer.", focus=[near])
    film.say("All again.")
    _, moving_in, close, _, wide = film.finish()
    assert [label(moving_in.draw(share), "near").size for share in (0, 0.5, 1)] == [20, 30, 40]
    seen = close.draw(1)
    assert (label(seen, "near").x, label(seen, "near").fade) == (512, 0)
    assert label(seen, "beside").fade > 0.7 and "far" not in repr(seen)
    assert label(seen, "Heading") == label(wide.draw(1), "Heading")
    assert label(wide.draw(1), "near") == near


def test_a_morph_keeps_glides_and_fades():
    kept, old, new = Box(0, 0, 5, 5, "good"), Label(9, 9, "old", 20), Label(9, 9, "new", 20)
    before, after = [kept, Box(0, 0, 10, 10, "bad"), old], [kept, Box(100, 0, 30, 10, "bad"), new]
    change = morph(before, after)
    assert (change(0), change(1)) == (before, after)
    assert change(0.5) == [kept, Box(50, 0, 20, 10, "bad")]


def test_layers_take_turns():
    first, second = Label(9, 9, "first", 20), Label(9, 90, "second", 20)
    assert [one_by_one([first], [second])(share) for share in (0, 0.5, 1)] == [[], [first], [first, second]]


def test_a_guess_waits_in_silence_with_its_choices_shown():
    film = Script()
    film.say("Look.", [Box(100, 100, 9, 9, "good")])
    film.guess("How many?", "two", "nine", pause=3)
    pause = film.finish()[-1]
    assert (pause.caption, pause.moving) == ("", 3) and "B:  nine" in repr(pause.draw(0.5))
    assert [words for *_, words in cues(film.finish())] == ["Look.", "How many? Two, or nine?"]


@pytest.mark.parametrize("name", ["allreduce/ring", "allreduce/rabenseifner"])
def test_the_blocks_of_a_lane_are_the_closed_form_s_terms(name):
    case = {"ranks": 8, "size": "1MiB", "network": "roce-100g"}
    form = cv.estimate(name, **case)
    latency, moving = np.sum(step_times(cv.simulate(name, **case)), axis=0)
    assert (latency, moving) == pytest.approx((form.latency, form.transfer + form.reduction), rel=0.01)


def test_a_wrong_algorithm_is_marked_and_wins_no_race():
    @cv.algorithm("allreduce")
    def lazy(comm, data):
        with comm.step("swap"):
            comm.send(data, to=comm.rank ^ 1)
            comm.recv(data, source=comm.rank ^ 1, reduce=True)

    wrong = run(lazy)
    titles = [s for s in lanes({"lazy": wrong, "ring": run()})(1) if isinstance(s, Label) and ":" in s.text]
    assert [(title.fill, "wrong" in title.text) for title in titles] == [("bad", True), ("good", False)]
    assert "wrong" in repr(Vectors(wrong).at(0)) and "wrong" not in repr(Vectors(run()).at(0))


def test_bars_gather_under_their_own_term():
    picture = lanes({"ring": run()}, half=0)(1)
    first, second = into_terms(picture, Term("a", "bad"), Term("b", "accent"))
    assert (first(0), second(0)) == (picture, first(1))
    added = second(1)[len(first(1)) :]
    boxes, term = [shape for shape in added if isinstance(shape, Box)], label(added, "b")
    assert isinstance(term, Formula) and [box.fill for box in boxes] == ["accent"] * 6
    assert (boxes[0].x + boxes[-1].x + boxes[-1].width) / 2 == pytest.approx(term.x)


def test_a_crowd_draws_every_rank_and_shows_only_true_figures():
    growing = crowd([4, 32, 1024], lambda ranks: {"twice": 2 * ranks}, unit="{:g} units".format)
    for share, ranks in [(0, 4), (0.5, 32), (1, 1024)]:
        assert sum(shape.fill.startswith("rank") for shape in growing(share)) == ranks
    texts = {s.text for share in np.linspace(0, 1, 9) for s in growing(share) if isinstance(s, Label)}
    assert {text for text in texts if "units" in text} == {"8 units", "64 units", "2048 units"}


@pytest.mark.parametrize(
    ("sentences", "fault"),
    [
        ([("One.", [Label(500, 300, "tiny", 17)])], "'tiny' is smaller"),
        ([("One.", [Label(1000, 300, "too far right", 20)])], "runs off"),
        ([("One.", [Label(500, 300, "this", 20), Label(520, 310, "that", 20)])], "'this' and 'that' overlap"),
        ([("One.", [Label(500, 300, "this", 20)]), ("Two.",)], "nothing moves for the sentence 'Two.'"),
        ([("word " * 27, [Label(500, 300, "this", 20)])], "the picture stands for 9 s"),
    ],
)
def test_the_review_finds_each_fault(review, sentences, fault):
    (found,) = review.faults(told(*sentences))
    assert fault in found


def test_the_review_sees_text_collide_in_passing(review):
    shots = told(
        ("One.", lambda share: [Label(500, 300, "still", 20), Label(100 + 800 * share, 300, "fast", 20)]),
        seconds=8,
    )
    assert review.faults(shots) == ["At 5.0 s: 'still' and 'fast' overlap"]


def test_a_contact_sheet_has_a_frame_for_every_five_seconds(review, tmp_path):
    shots = told(("One.", lambda share: [Box(0, 100, 1024 * share, 300, "ink")]), seconds=10)
    review.contact_sheet(shots, tmp_path / "sheet.png")
    row = np.asarray(Image.open(tmp_path / "sheet.png"))[140, :, 0].reshape(4, 480)
    assert (row > 200).mean(axis=1) == pytest.approx([0, 0.4, 0.9, 0], abs=0.01)


def test_a_tile_glides_through_its_places_with_its_text_and_changes_as_it_arrives():
    stops = [tile((100, 300), 3, "rank0"), tile((300, 300), 3, "rank0"), tile((300, 100), 17, "good")]
    trip = glide(*stops, stagger=0.5, arc=40)
    assert [trip(share) for share in (0, 0.5, 1)] == stops
    box, text = trip(0.125)
    assert (text.x, text.y) == (box.x + box.width / 2, box.y + box.height / 2) == (200, 260)
    assert [shape.fill for shape in trip(0.7) + trip(0.8)] == ["rank0", "on-rank0", "good", "paper"]


def test_later_shapes_set_out_later():
    first, second = glide([Box(0, 0, 9, 9)] * 2, [Box(100, 0, 9, 9)] * 2, stagger=0.5)(0.25)
    assert (first.x, second.x) == (50, 0)


def test_glide_refuses_pictures_that_do_not_match():
    one = tile((0, 0), 1)
    for pictures in [[one], [one, one[:1]], [one, one[::-1]]]:
        with pytest.raises(InputError, match="same kinds of shape"):
            glide(*pictures)
    with pytest.raises(InputError, match="stagger"):
        glide(one, one, stagger=1)


def test_movements_take_equal_turns():
    turns = in_turn(*(lambda share, y=y: [Box(share, y, 1, 1)] for y in range(2)))
    assert [(box.x, box.y) for share in (0, 0.25, 0.75, 1) for box in turns(share)] == [
        (0, 0),
        (0.5, 0),
        (0.5, 1),
        (1, 1),
    ]
