"""How long a video takes to render, beside how long it plays. Each time is that of the whole command.

./run python benchmarks/render.py [--film NAME]... [--voice] [--quality QUALITY]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import av

from collviz.views.film.catalogue import SOURCE

TARGET = 2
DRAFT_SECONDS = 120
# Appended to a copy of a film, this rewords the first caption of its second scene.
EDIT = """
from collviz.film import Script

scene, say, titles = Script.scene, Script.say, []
Script.scene = lambda film, title, *rest, **more: (titles.append(title), scene(film, title, *rest, **more))[1]


def edited(film, caption, *layers, **options):
    if len(titles) == 2:
        caption = "Now for an edit."
        titles.append(caption)
    say(film, caption, *layers, **options)


Script.say = edited
"""


def measure(title: str, arguments: list[str], video: Path) -> tuple[float, float]:
    """The seconds that it renders in, and plays for. The cache is the one in the video's folder."""
    start, before = time.perf_counter(), sum(os.times()[2:4])
    said = subprocess.check_output(
        [sys.executable, "-m", "collviz", *arguments],
        cwd=video.parent,
        env=os.environ | {"COLLVIZ_CACHE": str(video.parent / "cache")},
        text=True,
    )
    rendering, working = time.perf_counter() - start, sum(os.times()[2:4]) - before
    with av.open(str(video)) as file:
        playing = (file.duration or 0) / av.time_base
    print(
        f"{title}: renders in {rendering:.1f} s ({working:.1f} s of CPU), plays for {playing:.1f} s, "
        f"{rendering / playing:.2f}×, {video.stat().st_size / 1e6:.1f} MB.",
        *said.splitlines()[1:],
        flush=True,
    )
    return rendering, playing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--film", action="append", help="render this film, in place of the ring and its film")
    parser.add_argument("--quality", default="draft", help="of the films")
    parser.add_argument("--voice", action="store_true", help="narrate the films")
    options, missed = parser.parse_args(), False
    print(
        f"Measured once. Targets: {TARGET}× the playing time for the ring, and {DRAFT_SECONDS} s for a draft."
    )
    manim = bool(find_spec("manim"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ring = ["export", "allreduce/ring", "--ranks", "4", "--quality", "720p30", "-o", "ring.mp4"]
        for renderer in [] if options.film else ["manim"] * manim + ["pyav"]:
            rendering, playing = measure(
                f"4-rank ring, 720p30, {renderer}", [*ring, "--renderer", renderer], folder / "ring.mp4"
            )
            missed |= rendering > TARGET * playing
        for film in options.film or ["ring"] * manim:
            source = (SOURCE / f"{film}.py").read_text(encoding="utf-8")
            command = [
                "film",
                "mine.py",
                "-o",
                ".",
                "--quality",
                options.quality,
                *["--voice"] * options.voice,
            ]
            for state, text in [("empty cache", source), ("one caption edited", source + EDIT)]:
                (folder / "mine.py").write_text(text, encoding="utf-8")
                rendering, _ = measure(
                    f"the film {film}, {options.quality}, {state}", command, folder / "mine.mp4"
                )
                missed |= options.quality == "draft" and rendering > DRAFT_SECONDS
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
