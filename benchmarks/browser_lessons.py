"""A lesson's first player on a cold cache over loopback, and how soon a slider's picture follows it.

python benchmarks/browser_lessons.py PYODIDE      a distribution with matplotlib, or a live site built with one
"""

import statistics
import sys
import tempfile
import time
import zlib
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from collviz.course.live.build import build_live_site
from tests.support.browser import browser_page
from tests.support.hosting import hosted
from tests.support.pyodide_lessons import PATIENCE, PLAYER, open_lesson, run_lesson, set_cells

# Each explorer, and the part of it that a slider redraws.
EXPLORERS = {
    'cv.explore_networks(ranks=64, size="25MiB")': ".collviz-picture[src]",
    'cv.explore_buckets("resnet-50")': ".collviz-picture[src]",
    "cv.explore_training()": ".cv-live[data-frame]",
}
# Seconds from a key on the first slider until that part has changed.
NUDGE = """([part, key]) => new Promise(resolve => {
    const start = performance.now();
    new MutationObserver(() => resolve((performance.now() - start) / 1000))
        .observe(document.querySelector(part), {attributeFilter: ["src", "data-frame"]});
    document.querySelector(".noUi-handle").dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
})"""


def first_player(page, server, site):
    start = time.perf_counter()
    open_lesson(page, f"{server.address}lessons/lab/index.html?path=00_start_here.ipynb")
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    page.locator(PLAYER).first.wait_for(state="attached", timeout=PATIENCE)
    seconds, sent = time.perf_counter() - start, list(server.sent)
    files = [site / name.partition("?")[0].replace("%40", "@") for name, _ in sent]
    gzipped = sum(len(zlib.compress(file.read_bytes())) for file in files if file.is_file())
    print(f"first player of lesson 0: {seconds:.1f} s (target 12)")
    print(f"  {sum(size for _, size in sent) / 1e6:.1f} MB (target 35), or {gzipped / 1e6:.1f} MB with gzip")


def sliders(page):
    for explorer, part in EXPLORERS.items():
        set_cells(page, [f"import collviz as cv\n{explorer}"])
        run_lesson(page)
        page.locator(part).wait_for(timeout=PATIENCE)
        seconds = [page.evaluate(NUDGE, [part, key]) for key in ["ArrowRight"] * 3 + ["ArrowLeft"] * 3]
        print(f"{explorer}: median {statistics.median(seconds) * 1e3:.0f} ms (target 300)")


def main(given):
    with tempfile.TemporaryDirectory() as folder:
        site = given if (given / "lessons").is_dir() else build_live_site(Path(folder), given, None, print)
        with hosted(site) as server, browser_page() as page:
            first_player(page, server, site)
            sliders(page)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
