"""The five films: their stories, their legibility, and the two commands that render them."""

import re
import subprocess
import sys
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

import collviz as cv
from collviz.views.film.boards import Board
from collviz.views.film.catalogue import FILMS, SOURCE, load_film
from collviz.views.film.shots import Formula, cues, playing_seconds
from collviz.views.storyboard.shapes import Label, Line
from tests.films.videos import captions, decode
from tests.support import needs
from tests.support.cli import collviz
from tests.views.test_legibility import bounds

each_film = pytest.mark.parametrize("name", FILMS)


@cache
def shots(name):
    needs.manim()
    return load_film(name).shots()


def resting_pictures(name):
    return [(shot.caption, shot.draw(1)) for shot in shots(name) if shot.resting]


def labels_of(shapes):
    return [shape for shape in shapes if isinstance(shape, Label) and shape.text.strip() and shape.fade < 1]


def test_the_catalogue_lists_every_script():
    assert {path.stem for path in SOURCE.glob("*.py")} == set(FILMS)


@each_film
def test_a_film_asks_explains_and_concludes_with_time_to_read(name):
    spoken = list(cues(shots(name)))
    assert 60 <= playing_seconds(shots(name)) <= 180
    assert spoken[0][2].endswith("?")
    assert "To remember" in [label.text for label in labels_of(shots(name)[-1].draw(1))]
    assert max(len(words) / (end - start) for start, end, words in spoken) <= 17


@each_film
def test_every_picture_with_a_time_says_that_it_is_modelled_or_assumed(name):
    for shot in shots(name):
        words = " ".join(label.text for label in labels_of(shot.draw(0.5)))
        assert not re.search(r"\d [µm]?s\b", words) or "modelled" in words.lower(), words


@each_film
def test_text_is_large_and_never_clipped_overlapped_or_crossed_by_an_arrow(name):
    for caption, shapes in resting_pictures(name):
        labels = [label for label in labels_of(shapes) if not isinstance(label, Formula)]
        boxes = np.array([bounds(label) for label in labels]).reshape(-1, 2, 2)
        low, high = boxes[:, 0], boxes[:, 1]
        assert low.min() >= 8 and (high <= (1016, 570)).all(), caption
        touching = (low[:, None] < high).all(axis=2)
        clashes = np.argwhere(np.triu(touching & touching.T, 1))
        assert not [(labels[a].text, labels[b].text) for a, b in clashes], caption
        # The digits in stripes only repeat what colour and position say.
        assert min(label.size for label in labels if not label.fill.startswith("on-")) >= 10, caption
        for place, line in enumerate(shapes):
            if isinstance(line, Line) and line.stroke == "arrow":
                along = np.linspace(line.points[:-1], line.points[1:], 30).reshape(-1, 1, 2)
                crossed = ((low < along) & (along < high)).all(axis=2).any(axis=0)
                # A packet's label is on a card that hides the arrow.
                covered = {
                    id(label) for label in shapes[place:] if isinstance(label, Label) and label.size <= 11
                }
                assert not [
                    x.text for x, hit in zip(labels, crossed, strict=True) if hit and id(x) not in covered
                ]


def test_the_figures_are_those_of_the_closed_forms():
    said = {
        name: " ".join(words for *_, words in cues(shots(name))) for name in ("ring", "halving", "inference")
    }
    assert "rank 0 has sent 300 MiB" in said["ring"]  # (p - 1) n
    assert "more than 150 MiB" in said["ring"]  # 2 (p - 1) / p n
    assert "6 steps in place of 14, for the same 112 MiB" in said["halving"]
    assert "160 allreduces" in said["inference"]  # two for each of 80 layers


def test_what_the_captions_conclude_is_what_the_bars_show():
    def winners(name, caption):
        shapes = [shapes for words, shapes in resting_pictures(name) if caption in words][-1]
        return [a.text for a, b in pairwise(shapes) if b.fill == "good" and isinstance(a, Label)]

    assert winners("halving", "there the ring wins") == ["halving-doubling", "ring"]
    assert winners("networks", "using every NIC")[-1] == "two levels"
    assert winners("inference", "user buffers win") == ["user buffers"]
    assert "one-shot" in winners("inference", "no better than one-shot")


def test_the_meter_counts_what_the_simulator_puts_on_the_network():
    run = cv.simulate(
        "allreduce/torus", size=6000, network="roce-100g", inside="nvlink4", nodes=2, ranks_per_node=3, nics=3
    )
    sent = Board(run, "nodes", meter=1, between_nodes=True).sent[-1]
    assert sent.tolist() == [2000] * 6
    assert sent.sum() == sum(
        link.bytes for link in run.link_loads if "NIC" in link.name and "out" in link.name
    )


def test_the_command_renders_a_whole_film(tmp_path, monkeypatch):
    seconds = playing_seconds(shots("inference"))
    monkeypatch.chdir(tmp_path)
    result = collviz("film", "5", "-o", "new/folder", "--quality", "144p1", "--theme", "light")
    assert "rendered by manim" in result.out
    assert {path.name for path in tmp_path.rglob("*")} == {"new", "folder", "inference.mp4", "inference.srt"}
    film = decode(tmp_path / "new/folder/inference.mp4")
    assert film.seconds == pytest.approx(seconds, abs=1) and film.changes > 30
    assert film.frames[0, 0, 0].min() > 250
    assert captions(tmp_path / "new/folder/inference.srt")[-1][1] == pytest.approx(seconds, abs=0.01)


def test_the_manim_command_renders_the_same_film(tmp_path):
    spoken = list(cues(shots("ring")))
    command = [
        sys.executable,
        "-m",
        "manim",
        "--silent",
        "-r",
        "256,144",
        "--fps",
        "1",
        SOURCE / "ring.py",
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    path = next(tmp_path.rglob("Ring.mp4"))
    film = decode(path)
    assert len(film.frames) == pytest.approx(spoken[-1][1], abs=1) and film.changes > 40
    assert film.frames[0, 0, 0].max() < 40
    assert [words for *_, words in captions(path.with_suffix(".srt"))] == [words for *_, words in spoken]
