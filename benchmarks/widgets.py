"""From slider move to new picture, measured in Chromium on a real JupyterLab: python benchmarks/widgets.py [NAME...]

A move is an arrow key on the slider's handle. The clock runs in the browser, from the key to the frame after
the new image has loaded, or the new player is drawn. The kernel reports which moves rescaled the axes.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import nbformat

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.browser import browser_page, jupyterlab, open_notebook, run_all

# A name, and the code that makes the widget. Every slider of each is moved.
WIDGETS = {
    "explorer": "cv.explore_networks()",
    "explorer, fastest": "cv.explore_networks(['dgx-h100', 'aws-p5'], algorithms='allreduce', ranks=4096)",
    "buckets": "cv.explore_buckets()",
    "buckets, 8B": "cv.explore_buckets('llama-3-8b')",
    "winner map": "cv.map_winners()",
    "winner map, cluster": "cv.map_winners(network='dgx-h100')",
    "inference": "cv.explore_inference()",
    "training": "cv.explore_training()",
    "training, 70B": "cv.explore_training('llama-3-70b', ranks=1024, tensor=8, pipeline=8, global_batch=2048)",
    "training, ZeRO-3": "cv.explore_training('llama-3-70b', ranks=256, zero=3, global_batch=1024)",
}
TARGET_MS = {"steady axes": 200, "axes rescale": 500}
KEYS = ["ArrowLeft"] * 3 + ["ArrowRight"] * 5 + ["ArrowLeft"] * 2

# Each full redraw changes the image's alt text, so that the browser can tell the two kinds of move apart.
CELL = """import collviz as cv
widget = {code}
def note_redraw(event):
    widget._picture.alt += "."
if hasattr(widget, "figure"):
    widget.figure.canvas.mpl_connect("draw_event", note_redraw)
widget"""

SHOWN = (
    "document.querySelector('img.collviz-picture')?.naturalWidth || document.querySelector('.cv-live canvas')"
)

MOVE = """async ([handle, key]) => {
    const image = document.querySelector("img.collviz-picture, .cv-live"), alt = image.alt;
    const loaded = new Promise(done => {
        image.addEventListener("load", () => done(true), {once: true});
        new MutationObserver(() => done(true)).observe(image, {attributeFilter: ["data-frame"]});
    });
    const atTheEnd = new Promise(done => setTimeout(() => done(false), 5000));
    const before = handle.getAttribute("aria-valuenow"), start = performance.now();
    handle.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
    if (handle.getAttribute("aria-valuenow") === before) return null;
    if (!await Promise.race([loaded, atTheEnd])) throw new Error("The picture did not change.");
    await new Promise(requestAnimationFrame);
    return [performance.now() - start, image.alt !== alt];
}"""


def measure(page, address: str) -> dict[str, list[float]]:
    open_notebook(page, address)
    run_all(page)
    page.wait_for_function(SHOWN)
    times: dict[str, list[float]] = {kind: [] for kind in TARGET_MS}
    for handle in page.locator(".noUi-handle").element_handles():
        for key in KEYS:
            page.wait_for_timeout(60)
            if move := page.evaluate(MOVE, [handle, key]):
                times["axes rescale" if move[1] else "steady axes"].append(move[0])
    return times


def main(names: list[str]) -> bool:
    met = True
    with tempfile.TemporaryDirectory() as folder, jupyterlab(folder) as address, browser_page() as page:
        for index, name in enumerate(names):
            notebook = nbformat.v4.new_notebook(
                cells=[nbformat.v4.new_code_cell(CELL.format(code=WIDGETS[name]))]
            )
            notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
            nbformat.write(notebook, Path(folder, f"{index}.ipynb"))
            tab = page.context.browser.new_page(viewport=page.viewport_size)
            for kind, times in measure(tab, address(f"{index}.ipynb")).items():
                if times:
                    median = statistics.median(times)
                    met &= median <= TARGET_MS[kind]
                    print(
                        f"{name:22} {kind:13} median {median:4.0f} ms (target {TARGET_MS[kind]}), "
                        f"slowest {max(times):4.0f} ms, {len(times)} moves"
                    )
            tab.close()
    return met


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:] or list(WIDGETS)))
