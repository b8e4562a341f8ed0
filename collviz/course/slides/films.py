"""The films that go with each lesson, rendered for a slide."""

from __future__ import annotations

import io
from pathlib import Path

from PIL import Image

from collviz.course.slides.content import Movie, Run, Slide
from collviz.views.exports.quality import Quality, get_quality
from collviz.views.exports.renderers import painter
from collviz.views.exports.video import render
from collviz.views.film.catalogue import FILMS, load_film
from collviz.views.film.shots import chapters, cues
from collviz.views.voice.choosing import get_voice

_LESSONS = {
    "ring": [2],
    "halving": [3],
    "networks": [4],
    "buckets": [5],
    "inference": [8],
    "nccl": [12],
    "sharding": [14, 15],
    "experts": [16],
}


def films_of(lesson: int) -> list[str]:
    return [name for name in FILMS if lesson in _LESSONS.get(name, [])]


def film_slide(name: str, folder: Path, quality: Quality, voice: str | None) -> Slide:
    """The video stays in `folder` until the deck is written."""
    film, path, poster = load_film(name), folder / f"{name}.mp4", io.BytesIO()
    speaker = get_voice(voice, name)
    shots = render(
        film.shots(), path, quality, renderer="manim", theme=film.theme, voice=speaker, cached=True
    ).shots
    frame = painter("manim", get_quality("high"), film.theme)(shots[0].draw(1))
    Image.fromarray(frame).convert("RGB").save(poster, "png")
    spoken, notes = list(cues(shots)), ["Click the picture to play the film."]
    for start, end, title in list(chapters(shots)) or [(0, float("inf"), FILMS[name])]:
        words = " ".join(said for at, _, said in spoken if start <= at + 1e-6 < end)
        notes.append(f"{int(start) // 60}:{int(start) % 60:02} {title}\n{words}")
    movie = Movie(path, poster.getvalue(), f"A film: {FILMS[name]}")
    return Slide([Run(f"Film: {FILMS[name]}")], notes=notes, exhibit=movie)
