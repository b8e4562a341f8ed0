"""GIF, and MP4 with its captions, chapters and voice."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import av

from collviz.basics.errors import InputError, RunError
from collviz.basics.files import check_writable, replacing
from collviz.basics.progress_bar import progress_bar
from collviz.views.cache import cached_file, trim_cache
from collviz.views.exports.encoders import Frames, encode_gif, encode_piece, frames_in, join_mp4
from collviz.views.exports.job import Job
from collviz.views.exports.pieces import Picture, fingerprint, in_whole_frames, is_transition, pieces_of
from collviz.views.exports.quality import Quality, get_quality
from collviz.views.exports.renderers import RENDERERS, Painter, choose_renderer, painter
from collviz.views.film.narrating import narrated_shots
from collviz.views.film.playing import shots_of
from collviz.views.film.shots import Shot, chapters, pictures, playing_seconds, subtitles
from collviz.views.voice.choosing import Voice, get_voice
from collviz.views.voice.recordings import write_script
from collviz.views.voice.timing import paced, soundtrack

_DEFAULT_QUALITY = {".mp4": "medium", ".gif": "480p20"}
# Browsers slow a GIF down if its frames are shorter than 20 ms.
_FASTEST_GIF = 50
# The shapes of a longer piece are worked out twice, for its fingerprint and to be painted, to save memory.
_MOST_FRAMES_HELD = 600


class Rendered(NamedTuple):
    """`shots` are as they play. `drawn` has the titles of the scenes that were not in the cache."""

    shots: list[Shot]
    drawn: list[str]


def write_video(job: Job) -> list[Path]:
    suffix = job.path.suffix.lower()
    quality = get_quality(_DEFAULT_QUALITY[suffix] if job.quality is None else job.quality)
    renderer = choose_renderer(job.renderer, suffix)
    shots = _shots(job, narrated=job.voice is not False)
    check_writable(job.path)  # before any download
    voice = get_voice(job.voice, job.path.stem)
    render(shots, job.path, quality, renderer=renderer, theme=job.view.theme or "light", voice=voice)
    return [job.path]


def write_narration(job: Job) -> list[Path]:
    write_script(_shots(job, narrated=True), job.path)
    return [job.path]


def _shots(job: Job, *, narrated: bool) -> list[Shot]:
    if job.slides or job.view.step is not None:
        raise InputError("A video plays every step, so leave out `step` and `slides`.")
    return (narrated_shots if narrated else shots_of)(job.story, job.view)


def captions_beside(video: Path) -> Path | None:
    return video.with_suffix(".srt") if video.suffix.lower() == ".mp4" else None


def render(
    shots: Sequence[Shot],
    path: Path,
    quality: Quality,
    *,
    renderer: str,
    theme: str,
    voice: Voice | None = None,
    cached: bool = False,
) -> Rendered:
    """The video is made in a temporary folder, so that even a killed render leaves nothing beside `path`."""
    captions = captions_beside(path)
    for target in filter(None, [path, captions]):
        check_writable(target)
    if voice:
        sentences = list(dict.fromkeys(shot.caption for shot in shots if shot.caption))
        speech = dict(zip(sentences, voice(sentences), strict=True))
        shots = paced(shots, speech)
    if captions:
        pieces = list(pieces_of(shots, quality.rate)) if cached else [in_whole_frames(shots, quality.rate)]
        shots = [shot for piece in pieces for shot in piece]
    else:
        quality = quality._replace(rate=min(quality.rate, _FASTEST_GIF))
    with tempfile.TemporaryDirectory(prefix="collviz-") as folder, ExitStack() as drafts:
        video = Path(folder, "video")
        with progress_bar(round(playing_seconds(shots) * quality.rate), shown=True) as report:
            doing = f"frames of {path.name}, {quality}, by {RENDERERS[renderer]}"
            studio = _Studio(quality, renderer, theme, lambda done: report(done, doing))
            try:
                if captions:
                    join_mp4(
                        video,
                        [studio.piece(piece, Path(folder, str(k)), cached) for k, piece in enumerate(pieces)],
                        quality.rate,
                        sound=soundtrack(shots, speech) if voice else None,
                        chapters=chapters(shots),
                        comment=f"collviz, rendered by {RENDERERS[renderer]}",
                    )
                else:
                    encode_gif(video, studio.frames(studio.pictures(shots)), quality, theme=theme)
            except (av.FFmpegError, OSError) as error:
                raise RunError(f"Could not render {path}: {error.strerror or error}.") from None
        shutil.copyfile(video, drafts.enter_context(replacing(path)))
        if captions:
            drafts.enter_context(replacing(captions)).write_text(subtitles(shots), "utf-8", "replace")
    if cached or voice:
        trim_cache()
    return Rendered(list(shots), studio.drawn)


class _Studio:
    """Paints and encodes, and reports how many frames are done."""

    def __init__(self, quality: Quality, renderer: str, theme: str, report: Callable[[int], None]) -> None:
        self._quality, self._renderer, self._theme, self._report = quality, renderer, theme, report
        self._done = 0
        self.drawn: list[str] = []

    def piece(self, shots: list[Shot], path: Path, cached: bool) -> Path:
        """Puts these shots' video at `path`."""
        count, held = round(playing_seconds(shots) * self._quality.rate), []
        if cached:
            held = list(self.pictures(shots)) if count <= _MOST_FRAMES_HELD else []
            kept = cached_file(fingerprint(held or self.pictures(shots), self._quality, self._theme), ".mp4")
            if frames_in(kept) == count:
                self._advance(count)
                return shutil.copyfile(kept, path)
        encode_piece(path, self.frames(held or self.pictures(shots)), self._quality)
        if cached:
            with replacing(kept) as draft:
                shutil.copyfile(path, draft)
        if not is_transition(shots):
            self.drawn.append(shots[0].scene)
        return path

    def pictures(self, shots: Sequence[Shot]) -> Iterator[Picture]:
        """A picture that stays the same comes once."""
        for shapes, alike in groupby(pictures(shots, self._quality.rate), lambda picture: picture[0]):
            yield shapes, sum(count for _, count in alike)

    def frames(self, shown: Iterable[Picture]) -> Frames:
        for shapes, ticks in shown:
            self._advance(ticks)
            yield self._paint(shapes), ticks

    @cached_property
    def _paint(self) -> Painter:
        return painter(self._renderer, self._quality, self._theme)

    def _advance(self, ticks: int) -> None:
        if not self._done or (self._done + ticks) // self._quality.rate > self._done // self._quality.rate:
            self._report(self._done)
        self._done += ticks
