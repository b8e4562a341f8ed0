"""The films: how they are directed, whether they can be read, and whether what they say is so."""

import re
import runpy
import subprocess
import sys
from functools import cache
from itertools import pairwise

import pytest

import collviz as cv
from collviz.views.film.boards import Board
from collviz.views.film.catalogue import FILMS, SOURCE, load_film
from collviz.views.film.shots import cues, playing_seconds
from collviz.views.storyboard.shapes import Box, Label
from tests.films.videos import captions, decode
from tests.support import needs

each_film = pytest.mark.parametrize("name", FILMS)
SHORT_FILM = """
from collviz.film import Box, Film

class Short(Film):
    @staticmethod
    def narrate(film):
        film.say("It grows.", lambda share: [Box(100, 100, 800 * share, 300, "ink")], seconds=6)
        film.say("Closer.", focus=(100, 100, 50, 50))
        film.guess("Why?", pause=2)
"""


@cache
def shots(name):
    needs.manim()
    return load_film(name).shots()


def said(name):
    return " ".join(words for *_, words in cues(shots(name)))


def picture(name, words):
    """At the end of the sentence that has these words."""
    return [shot for shot in shots(name) if words in shot.caption][-1].draw(1)


def texts(shapes):
    return [shape.text for shape in shapes if isinstance(shape, Label) and shape.fade < 1]


def figure(name, pattern):
    return float(re.search(pattern, said(name))[1])


def test_the_catalogue_lists_every_script():
    assert {path.stem for path in SOURCE.glob("*.py")} == set(FILMS)


@each_film
def test_a_film_opens_on_a_puzzle_and_concludes_with_time_to_read(name):
    film = shots(name)
    assert 90 <= playing_seconds(film) <= 270
    pauses = [(asked, pause) for asked, pause in pairwise(film) if not pause.caption]
    assert pauses[0][0].scene == film[0].scene and pauses[0][0].caption.endswith("?")
    assert "To remember" in texts(film[-1].draw(1))
    assert max(len(words) / (end - start) for start, end, words in cues(film)) <= 17


@each_film
def test_no_text_is_small_or_overlapped_and_no_still_outstays_its_sentence(name):
    film = shots(name)
    from collviz.film import faults

    assert faults(film) == []


@each_film
def test_every_picture_with_a_time_says_that_it_is_modelled(name):
    for shot in filter(lambda shot: shot.resting, shots(name)):
        words = " ".join(texts(shot.draw(1)))
        assert not re.search(r"\d [µm]?s\b", words) or "modelled" in words.lower(), words


def test_the_ring_film_s_figures_are_those_of_the_closed_forms():
    assert "3 + 5 + 2 + 7 = 17" in texts(picture("ring", "GPU 3 has the total: 17"))
    assert "GPU 0 has sent 12 numbers" in said("ring")  # (p - 1) n
    assert "6 numbers from each GPU, half" in said("ring")  # 2 (p - 1) / p n
    few, many = (2 * (p - 1) * (5.2e-6 + 100 * 2**20 / p / 12.2e9) for p in (4, 1024))
    assert figure("ring", r"only (\S+) times as long") == pytest.approx(many / few, abs=0.1)
    assert round(many / few) == 2  # the first choice


def test_the_halving_film_s_conclusions():
    assert "6 steps in place of 14, for the same 112 MiB" in said("halving")
    assert figure("halving", r"within (\S+)%") < 1
    winners = [s.text for s in picture("halving", "there the ring wins") if s.fill == "good"]
    assert [text.partition(":")[0] for text in winners] == ["ring"]


def test_the_buckets_film_s_formula_finds_the_best_cap():
    whole = figure("buckets", r"falls from (\S+) ms")
    buckets = min(
        (count for count in range(1, 25) if 24 % count == 0), key=lambda count: count + whole / count
    )
    assert f"or {buckets} buckets" in said("buckets")
    assert figure("buckets", r"falls from \S+ ms to (\S+) ms") == pytest.approx(whole / buckets, rel=0.02)
    assert figure("buckets", r"back up to (\S+) ms") > figure("buckets", r"The step took (\S+) ms")


def test_the_networks_film_s_conclusions():
    assert figure("networks", r"TCP takes (\d+) times") == pytest.approx(20, abs=3)
    assert "just 256 MiB leaves" in said("networks") and "only 85.3 MiB" in said("networks")  # a third

    def lengths(words):
        return [s.width for s in picture("networks", words) if isinstance(s, Box) and s.height == 44]

    ring, leaders, levels = lengths("either hierarchy helps")
    assert max(leaders, levels) < ring / 4
    ring, leaders, levels = lengths("the leaders hardly help")
    assert leaders > 0.8 * ring > 4 * levels


def test_the_inference_film_s_conclusions():
    def winners(words):
        shapes = picture("inference", words)
        return [a.text for a, b in pairwise(shapes) if b.fill == "good" and isinstance(a, Label)]

    assert "160 allreduces" in said("inference")  # two for each of 80 layers
    assert figure("inference", r"allreduces are (\d+)%") > 30
    assert winners("for each call") == winners("there you feel the gain") == ["user buffers"]
    assert 0 < figure("inference", r"Just (\S+)%") < 5 < figure("inference", r"take (\d+)% off")


def test_the_meter_counts_what_the_simulator_puts_on_the_network():
    run = cv.simulate(
        "allreduce/torus", size=6000, network="roce-100g", inside="nvlink4", nodes=2, ranks_per_node=3, nics=3
    )
    sent = Board(run, "nodes", meter=1, between_nodes=True).sent[-1]
    assert sent.tolist() == [2000] * 6
    assert sent.sum() == sum(
        link.bytes for link in run.link_loads if "NIC" in link.name and "out" in link.name
    )


def test_the_manim_command_renders_the_same_film(tmp_path):
    needs.manim()
    script = tmp_path / "short.py"
    script.write_text(SHORT_FILM, encoding="utf-8")
    short = runpy.run_path(str(script))["Short"].shots()
    spoken = list(cues(short))
    command = [
        sys.executable,
        "-m",
        "manim",
        "--silent",
        "-r",
        "256,144",
        "--fps",
        "1",
        script,
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    path = next(tmp_path.rglob("Short.mp4"))
    film = decode(path)
    assert len(film.frames) == pytest.approx(playing_seconds(short), abs=1) and film.changes > 6
    assert film.frames[0, 0, 0].max() < 40
    assert [words for *_, words in captions(path.with_suffix(".srt"))] == [words for *_, words in spoken]
