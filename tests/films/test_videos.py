"""GIF and MP4 export: the files are decoded again."""

import os
import re
import subprocess
import sys
import time

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence

import collviz as cv
from collviz.views.exports import video
from collviz.views.exports.quality import PRESETS, get_quality
from collviz.views.exports.renderers import painter
from collviz.views.film.playing import shots_of
from collviz.views.film.shots import Shot, pictures, playing_seconds
from collviz.views.storyboard.shapes import Box, Label
from collviz.views.storyboard.subject import Subject
from collviz.views.storyboard.view import View
from tests.films.videos import captions, chapters, decode
from tests.support import needs
from tests.support.cli import collviz
from tests.views.wrong_algorithms import all_send_first

RING, TINY = "allreduce/ring", "144p2"
MARKUP = '<span size="9">&amp;</span> {\\an8} $x$ -->'


@pytest.fixture(params=["manim", "pyav"])
def renderer(request):
    if request.param == "manim":
        needs.manim()
    return request.param


@pytest.fixture
def without_manim(monkeypatch):
    monkeypatch.setitem(sys.modules, "manim", None)


def test_an_mp4_plays_every_step_in_time_with_its_captions(tmp_path, monkeypatch, renderer):
    monkeypatch.chdir(tmp_path)
    result = collviz("export", RING, "-p", 3, "-o", "r.mp4", "--quality", "180p4", "--renderer", renderer)
    assert result.out.lower().startswith(f"wrote r.mp4 and r.srt, rendered by {renderer}")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["r.mp4", "r.srt"]
    film, cues = decode(tmp_path / "r.mp4"), captions(tmp_path / "r.srt")
    assert film.frames.shape[1:] == (180, 320, 3) and renderer in film.comment.lower()
    assert film.seconds == len(film.frames) / 4 == pytest.approx(cues[-1][1], abs=0.25)
    assert [words[:6] for *_, words in cues] == ["Start:", "Step 1", "Step 2", "Step 3", "Step 4"]
    moved = [
        film._replace(frames=film.frames[round(start * 4) : round(end * 4)]).changes for start, end, _ in cues
    ]
    assert moved[0] == 0 and min(moved[1:]) >= 4
    starts, _, titles = zip(*chapters(tmp_path / "r.mp4"), strict=True)
    assert titles == ("The start", "Reduce-scatter", "Allgather", "The result")
    assert starts[:3] == pytest.approx([0, cues[1][0], cues[3][0]], abs=0.002)


@pytest.mark.parametrize(("theme", "paper"), [("light", (255, 255, 255)), ("dark", (0x14, 0x17, 0x1C))])
def test_a_gif_loops_keeps_time_and_has_the_exact_colours(tmp_path, theme, paper):
    path = cv.export(RING, tmp_path / "ring.gif", ranks=2, quality="146p3", theme=theme)
    assert list(tmp_path.iterdir()) == [path]
    with Image.open(path) as gif:
        frames = [
            (frame.info["duration"], np.array(frame.convert("RGB"))) for frame in ImageSequence.Iterator(gif)
        ]
        assert (gif.size, gif.info["loop"]) == ((260, 146), 0)
    seconds = playing_seconds(shots_of(Subject(RING, 2).story, View()))
    assert sum(duration for duration, _ in frames) / 1000 == pytest.approx(seconds, abs=1 / 3)
    assert len({pixels.tobytes() for _, pixels in frames}) >= 8
    last = frames[-1][1]
    assert tuple(last[-1, -1]) == paper and (last == (0xE6, 0x9F, 0x00)).all(axis=2).any()


def test_a_race_a_clock_and_a_deadlock(tmp_path):
    timed = {"ranks": 3, "size": "1MiB", "network": "tcp-25g", "quality": "144p1"}
    race = cv.export({"mine": RING, "theirs": "allreduce/parameter_server"}, tmp_path / "race.mp4", **timed)
    assert decode(race).changes >= 10
    assert "mine finishes first" in captions(tmp_path / "race.srt")[-1][2]
    cv.export(RING, tmp_path / "clock.mp4", clock=True, **timed)
    lengths = [end - start for start, end, _ in captions(tmp_path / "clock.srt")]
    assert len(lengths) == 5 and lengths[1:4] == pytest.approx([3] * 3, abs=0.3)
    cv.export(all_send_first, tmp_path / "stuck.mp4", ranks=2, quality="144p1")
    assert "Deadlock" in captions(tmp_path / "stuck.srt")[-1][2]


def test_long_algorithms_play_faster_and_rounding_does_not_add_up():
    shots = shots_of(Subject(RING, 32).story, View())
    assert playing_seconds(shots) < 125
    blank = [Shot(lambda _: [], shot.moving, shot.resting) for shot in shots]
    assert sum(ticks for _, ticks in pictures(blank, 7)) == round(playing_seconds(shots) * 7)


def test_the_presets_reach_1080p60(tmp_path, renderer):
    assert [str(get_quality(name)) for name in PRESETS] == ["360p10", "480p15", "720p30", "1080p60"]
    shot = Shot(lambda share: [Box(900 * share, 0, 100, 100, "rank0")], 3 / 60, 2 / 60)
    video.render([shot], tmp_path / "hd.mp4", get_quality("high"), renderer=renderer, theme="light")
    film = decode(tmp_path / "hd.mp4")
    assert film.frames.shape == (5, 1080, 1920, 3) and film.changes == 2
    assert film.seconds == pytest.approx(5 / 60, abs=0.002)
    assert film.frames[-1, 90, 1780].tolist() == pytest.approx([0x00, 0x72, 0xB2], abs=4)


def test_markup_is_drawn_as_its_characters(renderer):
    def inked_width(text):
        pixels = painter(renderer, get_quality("360p"), "light")([Label(10, 100, text, 30, align="left")])
        return np.ptp(np.flatnonzero((pixels < 128).any(axis=(0, 2))))

    assert inked_width("<b>I</b>") > 10 * inked_width("I")
    assert inked_width("&amp;") > 3 * inked_width("&")
    assert inked_width("I\n\x00<") > inked_width("I<")


def test_manim_puts_text_where_matplotlib_does():
    needs.manim()
    label = Label(512, 200, "Step 12 of 14 · 3.25 µs, modelled", 30, bold=True)

    def extent(renderer):
        ink = np.argwhere(painter(renderer, get_quality("576p"), "light")([label])[:, :, 0] < 128)
        return [*ink.min(axis=0), *ink.max(axis=0)]

    assert extent("manim") == pytest.approx(extent("pyav"), abs=4)


def test_users_words_stay_text_in_captions(tmp_path, renderer):
    @cv.algorithm("broadcast")
    def labelled(comm, data):
        with comm.step(f"{MARKUP}\n\n2\n環 🙂 שלום"):
            comm.recv(data, source=0) if comm.rank else comm.send(data, to=1)

    cv.export(labelled, tmp_path / "a.mp4", ranks=2, quality="144p1", renderer=renderer)
    assert MARKUP in captions(tmp_path / "a.srt")[1][2].replace("\u2060", "")
    with av.open(str(tmp_path / "a.srt")) as file:
        shown = [cue.ass.decode() for packet in file.demux() for cue in packet.decode()]
    assert len(shown) == 2 and "span" in shown[1] and "{\\" not in shown[1]


@pytest.mark.parametrize("name", ["old.mp4", "old.gif", "new.mp4"])
@pytest.mark.parametrize(("failure", "raised"), [(KeyboardInterrupt,) * 2, (OSError, cv.RunError)])
def test_a_failed_render_leaves_nothing_and_spoils_nothing(tmp_path, monkeypatch, name, failure, raised):
    before = {tmp_path / old: b"precious" for old in ("old.mp4", "old.srt", "old.gif")}
    for path, content in before.items():
        path.write_bytes(content)
    painted = []

    def failing(shapes):
        # Even now, when a kill would run no clean-up, the folder is as it was.
        painted.append(set(tmp_path.iterdir()))
        if len(painted) == 4:
            raise failure
        return np.zeros((144, 256, 3), np.uint8)

    monkeypatch.setattr(video, "painter", lambda *_: failing)
    with pytest.raises(raised):
        cv.export(RING, tmp_path / name, ranks=2, quality=TINY, renderer="pyav")
    assert painted == [set(before)] * 4
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_terminal_sees_progress(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "160")
    cv.export(RING, tmp_path / "[red].gif", ranks=2, quality=TINY)
    shown = capsys.readouterr().err
    assert "frames of [red].gif" in shown and len(set(re.findall(r"(\d+)/\d+", shown))) > 3


def test_without_manim_an_mp4_is_still_made_and_a_film_says_what_to_install(tmp_path, without_manim):
    assert "by PyAV" in collviz("export", RING, "-p", 2, "-o", tmp_path / "a.mp4", "--quality", TINY).out
    assert decode(tmp_path / "a.mp4").changes
    for command in [
        ("export", RING, "-o", tmp_path / "b.mp4", "--renderer", "manim"),
        ("film", "ring", "-o", tmp_path / "films"),
    ]:
        result = collviz(*command)
        assert result.status == 2 and "pip install 'manim[typst]'" in result.err
    assert len(list(tmp_path.iterdir())) == 2
    assert "parameter server" in collviz("film").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"export {RING} -o a.mp4 --quality hihg", "Did you mean 'high'?"),
        (f"export {RING} -o a.mp4 --quality 2160p60", "out of range"),
        (f"export {RING} -o a.gif --quality 720p0", "out of range"),
        (f"export {RING} -o a.mp4 --renderer mannim", "Did you mean 'manim'?"),
        (f"export {RING} -o a.png --quality high", "not for .png"),
        (f"export {RING} -o a.gif --step 2", "plays every step"),
        (f"export {RING} -o absent/a.gif", "there is no folder absent"),
        (f"export {RING}", "--output or -o"),
        (f"export {RING} -o a.gif --voice", "`voice` is for .mp4"),
        (f"export {RING} --voice nobody", "not a folder, an .onnx file, or a Piper voice's name"),
        ("film --voice", "Name a film"),
        ("film --voice ring --script", "leave out --voice"),
        ("film ring --draft --quality high", "not both"),
        ("film rign", "Did you mean 'ring'?"),
        ("film ring --all", "not both"),
        ("film ring --theme drak", "Did you mean 'dark'?"),
        ("film ring -o ring.mp4", "is the folder"),
    ],
)
def test_bad_input_is_refused_clearly(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = collviz(*arguments.split())
    assert result.status == 2 and message in result.err
    assert not list(tmp_path.iterdir())


def test_the_readmes_gif_is_small():
    path = needs.ROOT / "docs" / "ring.gif"
    with Image.open(path) as gif:
        assert path.stat().st_size < 600_000 and gif.n_frames > 50


@pytest.mark.skipif(os.name == "nt", reason="Windows ends a process without telling it")
def test_a_terminated_render_leaves_no_temporary_file(tmp_path):
    scratch, target = tmp_path / "scratch", tmp_path / "ring.mp4"
    scratch.mkdir()
    target.write_text("old")
    command = [sys.executable, "-m", "collviz", "export", RING, "-o", target, "--renderer", "pyav"]
    with subprocess.Popen(
        [*command, "--quality", "high"], env=os.environ | {"TMPDIR": str(scratch)}
    ) as render:
        while render.poll() is None and not any(scratch.glob("collviz-*/*")):
            time.sleep(0.05)
        render.terminate()
    assert render.returncode == 130
    assert sorted(tmp_path.rglob("*")) == [target, scratch] and target.read_text() == "old"
