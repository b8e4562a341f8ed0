"""GIF, and MP4 with its captions."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path

import av

from collviz.basics.errors import InputError, RunError
from collviz.basics.files import check_writable, replacing
from collviz.runtime.benchmarks.progress_bar import progress_bar
from collviz.views.exports.encoders import Frames, encode_gif, encode_mp4
from collviz.views.exports.job import Job
from collviz.views.exports.quality import Quality, get_quality
from collviz.views.exports.renderers import RENDERERS, Painter, choose_renderer, painter
from collviz.views.film.playing import shots_of
from collviz.views.film.shots import Shot, pictures, playing_seconds, subtitles

_DEFAULT_QUALITY = {".mp4": "medium", ".gif": "480p20"}
# Browsers slow a GIF down if its frames are shorter than 20 ms.
_FASTEST_GIF = 50


def write_video(job: Job) -> list[Path]:
    if job.slides or job.view.step is not None:
        raise InputError("A video plays every step, so leave out `step` and `slides`.")
    suffix = job.path.suffix.lower()
    quality = get_quality(_DEFAULT_QUALITY[suffix] if job.quality is None else job.quality)
    renderer = choose_renderer(job.renderer, suffix)
    render(
        shots_of(job.story, job.view), job.path, quality, renderer=renderer, theme=job.view.theme or "light"
    )
    return [job.path]


def captions_beside(video: Path) -> Path | None:
    return video.with_suffix(".srt") if video.suffix.lower() == ".mp4" else None


def render(shots: Sequence[Shot], path: Path, quality: Quality, *, renderer: str, theme: str) -> None:
    """The video is made in a temporary folder, so that even a killed render leaves nothing beside `path`."""
    captions = captions_beside(path)
    for target in filter(None, [path, captions]):
        check_writable(target)
    if not captions:
        quality = quality._replace(rate=min(quality.rate, _FASTEST_GIF))
    with tempfile.TemporaryDirectory(prefix="collviz-") as folder, ExitStack() as drafts:
        video = Path(folder, "video")
        with progress_bar(round(playing_seconds(shots) * quality.rate), shown=True) as report:
            doing = f"frames of {path.name}, {quality}, by {RENDERERS[renderer]}"
            frames = _frames(
                shots, quality, painter(renderer, quality, theme), lambda done: report(done, doing)
            )
            try:
                if captions:
                    encode_mp4(video, frames, quality, comment=f"collviz, rendered by {RENDERERS[renderer]}")
                else:
                    encode_gif(video, frames, quality, theme=theme)
            except (av.FFmpegError, OSError) as error:
                raise RunError(f"Could not render {path}: {error.strerror or error}.") from None
        shutil.copyfile(video, drafts.enter_context(replacing(path)))
        if captions:
            drafts.enter_context(replacing(captions)).write_text(subtitles(shots), "utf-8", "replace")


def _frames(shots: Sequence[Shot], quality: Quality, paint: Painter, report: Callable[[int], None]) -> Frames:
    """A picture that stays the same is painted once."""
    done = 0
    for shapes, alike in groupby(pictures(shots, quality.rate), lambda picture: picture[0]):
        ticks = sum(count for _, count in alike)
        if not done or (done + ticks) // quality.rate > done // quality.rate:
            report(done)
        yield paint(shapes), ticks
        done += ticks
