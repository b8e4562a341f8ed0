"""`collviz film` on a user's own script: its chapters, the cache of its scenes, and its mistakes."""

import os

import numpy as np
import pytest

from collviz.views import cache
from collviz.views.exports import video
from collviz.views.exports.quality import get_quality
from collviz.views.film.shots import Shot
from collviz.views.storyboard.shapes import Box
from tests.films.videos import captions, chapters, decode
from tests.support import needs
from tests.support.cli import collviz

MINE = """
from collviz.film import Film, Label


class Mine(Film):
    @staticmethod
    def narrate(film):
        for title, words, y in [("One", "It begins.", 150), ("Two", "It goes on.", 250), ("3; 環", "It ends.", 350)]:
            film.scene(title)
            film.say(words, lambda share, y=y: [Label(200 + 600 * share, y, "●", 150)], seconds=1.3)
"""


@pytest.fixture
def film(tmp_path, monkeypatch):
    needs.manim()
    monkeypatch.chdir(tmp_path)

    def render(source, *options, name="mine.py"):
        (tmp_path / "mine.py").write_text(source, encoding="utf-8")
        return collviz("film", name, "--quality", "144p3", *options)

    return render


def test_an_edit_draws_only_its_own_scene_and_gives_the_film_that_a_fresh_render_does(
    film, tmp_path, monkeypatch
):
    path = tmp_path / "films/mine.mp4"
    assert film(MINE).out.endswith("mine.srt, rendered by manim.\n")
    before = decode(path)
    assert film(MINE).out.endswith("3 scenes came from the cache.\n")
    # The middle scene grows, not by whole frames, and ends on another picture.
    edited = MINE.replace(
        '"It goes on.", 250', '"It goes on, and now it takes a good while longer to read.", 260'
    )
    assert film(edited).out.endswith("2 scenes came from the cache. Drawn anew: Two.\n")
    patched, marks = decode(path), chapters(path)
    monkeypatch.setenv("COLLVIZ_CACHE", str(tmp_path / "empty"))
    assert "cache" not in film(edited).out
    assert np.array_equal(patched.frames, decode(path).frames) and patched.seconds > before.seconds
    assert [title for *_, title in marks] == ["One", "Two", "3; 環"]
    times = [cue[:2] for cue in captions(path.with_suffix(".srt"))]
    assert np.allclose([mark[:2] for mark in marks], times, atol=0.002)
    assert len(patched.frames) == round(times[-1][1] * 3)


def test_the_cache_sees_one_changed_frame_the_theme_the_quality_and_damage(tmp_path, own_cache):
    needs.manim()

    def drawn(odd=0, quality="144p5", theme="dark"):
        shot = Shot(lambda share: [Box(odd * (0.5 < share < 0.7), 0, 99, 99, "ink")], 1, 1, "", "Only")
        options = {"renderer": "manim", "theme": theme, "cached": True}
        return bool(video.render([shot], tmp_path / "a.mp4", get_quality(quality), **options).drawn)

    assert drawn() and not drawn()
    assert drawn(odd=0.5) and drawn(theme="light") and drawn(quality="146p5") and not drawn()
    for path in own_cache.iterdir():
        path.write_bytes(path.read_bytes()[:900])
    assert drawn() and len(decode(tmp_path / "a.mp4").frames) == 10


def test_the_cache_drops_what_was_used_longest_ago_and_only_its_own(own_cache, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 25)
    names = [f"{letter * 64}.mp4" for letter in "abc"]
    for age, name in enumerate(["holiday.mp4", *names], 1):
        (own_cache / name).write_bytes(bytes(10))
        os.utime(own_cache / name, (age, age))
    cache.cached_file("a" * 64, ".mp4")
    cache.trim_cache()
    assert {path.name for path in own_cache.iterdir()} == {"holiday.mp4", names[0], names[2]}


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        ("x = 1", "mine.py", "defines no film"),
        (MINE, "absent.py", "Cannot read absent.py"),
        (MINE, "mine.py:Mein", "Did you mean 'Mine'?"),
        (MINE + "class Other(Mine): pass", "mine.py", "as in mine.py:Mine"),
        (MINE.replace("film.scene", "film.seen"), "mine.py", "mine.py, line 9: AttributeError"),
        (MINE.replace("600 * share", "1 / (share < 0.5)"), "mine.py", "line 10: ZeroDivisionError"),
        (MINE.replace("for title", "return\n        for title"), "mine.py", "says nothing"),
    ],
    ids=range(7),
)
def test_a_mistake_in_a_film_is_named(film, tmp_path, source, name, message):
    result = film(source, name=name)
    assert result.status == 2 and message in result.err
    assert not list(tmp_path.rglob("*.mp4"))
