"""How long a video takes to render, beside how long it plays. Each time is that of the whole command.

./run python benchmarks/render.py [--film NAME]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import av

TARGET = 2


def measure(title: str, arguments: list[str], video: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "collviz", *arguments], cwd=folder, check=True, stdout=subprocess.PIPE
        )
        rendering, path = time.perf_counter() - start, Path(folder, video)
        with av.open(str(path)) as file:
            playing = (file.duration or 0) / av.time_base
        print(
            f"{title}: renders in {rendering:.1f} s, plays for {playing:.1f} s, {rendering / playing:.2f}×, "
            f"{path.stat().st_size / 1e6:.1f} MB"
        )
    return rendering / playing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--film", help="also render this film")
    film = parser.parse_args().film
    print(f"720p30, measured once (target for the ring: at most {TARGET}× its playing time)")
    ring = ["export", "allreduce/ring", "--ranks", "4", "--quality", "720p30", "-o", "ring.mp4"]
    renderers = ["manim", "pyav"] if find_spec("manim") else ["pyav"]
    ratios = [measure(f"4-rank ring, {name}", [*ring, "--renderer", name], "ring.mp4") for name in renderers]
    if film:
        measure(f"the film {film}", ["film", film, "--quality", "720p30"], f"films/{film}.mp4")
    sys.exit(max(ratios) > TARGET)


if __name__ == "__main__":
    main()
