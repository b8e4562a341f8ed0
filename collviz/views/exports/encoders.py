"""Frames into MP4 and GIF, with PyAV. A frame is rows of RGB or RGBA bytes, and how many ticks it stays for."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from matplotlib.colors import to_rgb

from collviz.views.exports.quality import Quality
from collviz.views.palette import COLOURS_16
from collviz.views.storyboard.shapes import theme_named
from collviz.views.voice.sound import RATE

Frames = Iterable[tuple[np.ndarray, int]]

_BT709 = 1
# With no frames out of order and headers that ignore the content, pieces can be joined without encoding again.
_H264 = {"preset": "veryfast", "tune": "animation", "crf": "19", "x264-params": "bframes=0:stitchable=1"}
_GIF_TICKS_PER_SECOND = 100
_LEVELS = 64  # of each channel, in the table of nearest colours


def encode_piece(path: Path, frames: Frames, quality: Quality) -> None:
    """H.264 at a constant frame rate, which browsers, PowerPoint and Keynote all play."""
    with av.open(str(path), "w", format="mp4") as file:
        stream: Any = file.add_stream("h264", rate=quality.rate, options=_H264)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = quality.width, quality.height, "yuv420p"
        # Players guess the colour space of an unmarked file, and the guess shifts the ranks' colours.
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        tick, converter = 0, VideoReformatter()
        for pixels, ticks in frames:
            form = "rgba" if pixels.shape[2] == 4 else "rgb24"
            frame = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), format=form)
            frame = converter.reformat(
                frame, format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG"
            )
            for _ in range(ticks):
                frame.pts, frame.time_base, tick = tick, Fraction(1, quality.rate), tick + 1
                file.mux(stream.encode(frame))
        file.mux(stream.encode())


def frames_in(piece: Path) -> int:
    """0 if the file is missing or cut short."""
    try:
        with av.open(str(piece), format="mp4") as file:
            return sum(stream.frames for stream in file.streams.video)
    except (av.FFmpegError, OSError):
        return 0


def join_mp4(
    path: Path,
    pieces: Sequence[Path],
    rate: int,
    *,
    sound: np.ndarray | None,
    chapters: Iterable[tuple[float, float, str]],
    comment: str,
) -> None:
    """The pieces one after another. A chapter is its start and end in seconds, and its title."""
    # Left to itself, FFmpeg counts chapters in ticks so fine that a long one overflows.
    options = {"movflags": "+faststart", "movie_timescale": "1000"}
    with av.open(str(path), "w", format="mp4", options=options) as file:
        file.metadata["comment"] = comment
        file.set_chapters(
            [
                {
                    "id": number,
                    "start": round(start * 1000),
                    "end": round(end * 1000),
                    "time_base": Fraction(1, 1000),
                    "metadata": {"title": title.encode(errors="replace").decode()},
                }
                for number, (start, end, title) in enumerate(chapters)
            ]
        )
        with av.open(str(pieces[0])) as first:
            tracks = [_copied(pieces, rate, file.add_stream_from_template(first.streams.video[0]))]
        if sound is not None:
            tracks.append(_spoken(sound, file.add_stream("aac", rate=RATE, layout="mono", bit_rate=96_000)))
        for packet in heapq.merge(*tracks, key=lambda packet: packet.pts * packet.time_base):
            file.mux(packet)


def _copied(pieces: Sequence[Path], rate: int, stream: Any) -> Iterator[Any]:
    tick = 0
    for piece in pieces:
        with av.open(str(piece)) as file:
            for packet in file.demux(video=0):
                if packet.size:
                    packet.stream, packet.time_base = stream, Fraction(1, rate)
                    packet.pts, packet.dts, packet.duration, tick = tick, tick, 1, tick + 1
                    yield packet


def _spoken(sound: np.ndarray, stream: Any) -> Iterator[Any]:
    for start in range(0, len(sound), RATE):
        frame = av.AudioFrame.from_ndarray(sound[None, start : start + RATE], format="fltp", layout="mono")
        frame.sample_rate, frame.pts, frame.time_base = RATE, start, Fraction(1, RATE)
        yield from stream.encode(frame)
    yield from stream.encode()


def encode_gif(path: Path, frames: Frames, quality: Quality, *, theme: str) -> None:
    """One palette and no dithering, so that whatever stays still costs nothing."""
    palette, nearest = _palette(theme)
    with av.open(str(path), "w", format="gif") as file:
        stream: Any = file.add_stream("gif", rate=_GIF_TICKS_PER_SECOND)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = quality.width, quality.height, "pal8"
        tick = 0
        for pixels, ticks in frames:
            frame = av.VideoFrame.from_ndarray((nearest[_bins(pixels)], palette), format="pal8")  # type: ignore[arg-type]
            start, end = (round(at * _GIF_TICKS_PER_SECOND / quality.rate) for at in (tick, tick + ticks))
            frame.pts, frame.time_base, tick = start, Fraction(1, _GIF_TICKS_PER_SECOND), tick + ticks
            for packet in stream.encode(frame):
                packet.duration = end - start
                file.mux(packet)
        file.mux(stream.encode())


def _bins(pixels: np.ndarray) -> np.ndarray:
    red, green, blue = ((pixels[..., channel] // (256 // _LEVELS)).astype(np.int32) for channel in range(3))
    return (red * _LEVELS + green) * _LEVELS + blue


@cache
def _palette(theme: str) -> tuple[np.ndarray, np.ndarray]:
    """The theme's colours and the blends at their edges, as ARGB; and the nearest of them to each bin."""
    from scipy.spatial import KDTree

    named = {name: np.array(to_rgb(colour)) * 255 for name, colour in theme_named(theme).items()}
    edges = [("ink", "paper", 10), *((name, "paper", 5) for name in ("faint", "accent", "good", "bad"))]
    for rank in range(len(COLOURS_16)):
        edges += [(f"rank{rank}", "card", 3), (f"rank{rank}", f"on-rank{rank}", 3)]
    blends = [colour for a, b, count in edges for colour in np.linspace(named[a], named[b], count + 2)[1:-1]]
    colours = np.array(
        list(dict.fromkeys(tuple(colour.round()) for colour in [*named.values(), *blends])), np.uint8
    )
    centres = (np.indices([_LEVELS] * 3).reshape(3, -1).T + 0.5) * (256 // _LEVELS)
    nearest = KDTree(colours).query(centres)[1].astype(np.uint8)
    # The theme's own colours come out exactly, and the paper, which is first, before all.
    nearest[_bins(colours)[::-1]] = np.arange(len(colours))[::-1]
    palette = np.full((256, 4), 255, np.uint8)
    palette[: len(colours), 1:] = colours
    return palette, nearest
