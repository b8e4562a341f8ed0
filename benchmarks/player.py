"""The player's frame rate in headless Chromium, beside that of an empty page, and the size of its file.

./run python benchmarks/player.py [--seconds 3]
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

import collviz as cv
from collviz.cli.output import print_table

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.browser import browser_page

MODELLED = {"size": "4MiB", "network": "infiniband-ndr"}
CASES = {
    "ring, 16 ranks": lambda: cv.animate("allreduce/ring", 16),
    "ring, 16 ranks, by the clock": lambda: cv.animate("allreduce/ring", 16, clock=True, **MODELLED),
    "Rabenseifner, 16 ranks": lambda: cv.animate("allreduce/rabenseifner", 16),
    "two-shot, 16 ranks": lambda: cv.animate("allreduce/two_shot", 16),
    "race of ring and tree, 16 ranks": lambda: cv.race(["allreduce/ring", "allreduce/tree"], 16, **MODELLED),
    "ring, 64 ranks": lambda: cv.animate("allreduce/ring", 64),
    "Rabenseifner, 64 ranks": lambda: cv.animate("allreduce/rabenseifner", 64),
    "two-shot, 64 ranks": lambda: cv.animate("allreduce/two_shot", 64),
    "ring, 128 ranks": lambda: cv.animate("allreduce/ring", 128),
    "step, 70B on 1,024 GPUs": lambda: cv.animate(
        cv.estimate_training("llama-3-70b", ranks=1024, tensor=8, pipeline=8, zero=1, global_batch=512)
    ),
    "step, 64,000 kernels": lambda: cv.animate(kernels(8, 8000)),
}
FRAME_TIMES = """seconds => new Promise(resolve => {
    const times = [];
    const note = now => {
        times.push(now);
        if (now - times[0] < seconds * 1000) requestAnimationFrame(note);
        else resolve(times);
    };
    requestAnimationFrame(note);
})"""


def kernels(ranks: int, each: int) -> cv.JobTimeline:
    """As crowded as a profiler's trace."""
    edges = np.random.default_rng(0).lognormal(-11, 1.3, (ranks, 2 * each)).cumsum(axis=1)
    spans = [
        cv.Span(rank, "stream 7", start, end, "compute", f"kernel {place % 300}")
        for rank, row in enumerate(edges)
        for place, (start, end) in enumerate(row.reshape(-1, 2).tolist())
    ]
    return cv.JobTimeline(kind="modelled", title="Random kernels", setting="seeded", spans=spans)


def frame_rate(page, seconds: float) -> float:
    return 1000 / np.diff(page.evaluate(FRAME_TIMES, seconds)).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3, help="how long to play each case")
    seconds, rows = parser.parse_args().seconds, []
    cv.animate("allreduce/ring", **MODELLED)  # imports are not part of building
    with browser_page(1100, 800) as page:
        idle = frame_rate(page, seconds)
        for name, build in CASES.items():
            start = time.perf_counter()
            player = build()
            built, html = time.perf_counter() - start, player.html(whole_page=True)
            page.set_content(html)
            page.get_by_label("Play", exact=True).click()
            rate = frame_rate(page, seconds)
            rows.append(
                (
                    name,
                    f"{rate:.1f}",
                    f"{rate / idle:.2f}",
                    f"{len(html.encode()) / 1e3:,.0f}",
                    f"{built:.2f}",
                )
            )
    print_table(["case", "frames/s", "of an empty page's", "page, kB", "building, s"], rows)


if __name__ == "__main__":
    main()
