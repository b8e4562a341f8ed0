"""Files from `export` and `collviz export`, and what a notebook is given."""

import base64
import io
import json
import re
import subprocess
import sys
from collections import defaultdict
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import collviz as cv
from collviz.views.card import card as card_of
from collviz.views.stills import paint
from tests.support.cli import collviz
from tests.views.wrong_algorithms import all_send_first

RING = "allreduce/ring"
LABEL = "</script><b>&$x^2$"


@cv.algorithm("allreduce")
def labelled(comm, data):
    with comm.step(LABEL):
        comm.send(data, to=1 - comm.rank)
        comm.recv(data, source=1 - comm.rank, reduce=True)


def texts(path):
    return [node.text for node in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def test_a_sheet_has_every_step(tmp_path):
    shown = texts(cv.export(RING, tmp_path / "ring.svg", ranks=3))
    assert [text[:11] for text in shown if text.startswith("Step")] == [f"Step {k} of 4" for k in range(1, 5)]


def test_slides_are_numbered_full_hd_pictures_that_differ(tmp_path):
    paths = cv.export(RING, tmp_path / "ring.png", ranks=2, slides=True, theme="dark")
    assert [path.name for path in paths] == ["ring-00.png", "ring-01.png", "ring-02.png"]
    pictures = [np.asarray(Image.open(path).convert("RGB")) for path in paths]
    assert all(picture.shape == (1080, 1920, 3) and picture[0, 0].max() < 40 for picture in pictures)
    assert all((a != b).any() for a, b in pairwise(pictures))


@pytest.mark.parametrize(("options", "pages", "shape"), [({}, 3, 2**-0.5), ({"slides": True}, 7, 16 / 9)])
def test_a_pdf_is_a_handout_or_slides(tmp_path, options, pages, shape):
    raw = cv.export(RING, tmp_path / "ring.pdf", **options).read_bytes()
    sizes = [float(w) / float(h) for w, h in re.findall(rb"/MediaBox \[ 0 0 ([\d.]+) ([\d.]+) \]", raw)]
    assert sizes == pytest.approx([shape] * pages)


def test_users_words_stay_text(tmp_path):
    assert any(LABEL in text for text in texts(cv.export(labelled, tmp_path / "a.svg", ranks=2, step=1)))
    assert LABEL not in cv.export(labelled, tmp_path / "a.html", ranks=2).read_text(encoding="utf-8")
    card = card_of(cv.Timeline.report(cv.simulate(labelled, ranks=2, size=64, network="tcp-25g")))
    assert "&lt;/script&gt;" in card and "</script>" not in card


def test_a_race_and_a_deadlock_as_pictures(tmp_path):
    link = cv.Link(latency="1ms", bandwidth="1MB/s")
    shown = texts(cv.export([RING, "allreduce/tree"], tmp_path / "race.svg", size="4kB", network=link))
    assert "ring finishes first, in 12 ms (modelled); tree takes 20 ms." in shown
    assert texts(cv.export(all_send_first, tmp_path / "stuck.svg", step=-1)).count("waits to send") == 4


def test_a_trace_has_every_message_on_tracks_that_do_not_overlap(tmp_path):
    timeline = cv.simulate("allreduce/parameter_server", ranks=200, size="1MiB", network="tcp-25g")
    events = json.loads(cv.export(timeline, tmp_path / "trace.json").read_text())["traceEvents"]
    messages = [event for event in events if event.get("cat") == "message"]
    assert [event["args"]["bytes"] for event in messages] == [2**20] * 2 * 199
    assert max(event["ts"] + event["dur"] for event in messages) == pytest.approx(timeline.seconds * 1e6)
    assert "modelled" in events[0]["args"]["name"]
    tracks = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            tracks[event["tid"]].append((event["ts"], event["ts"] + event["dur"]))
    assert all(a[1] <= b[0] + 1e-6 for slices in tracks.values() for a, b in pairwise(sorted(slices)))


def test_an_interrupted_export_spoils_nothing(tmp_path, monkeypatch):
    (tmp_path / "ring-00.png").write_text("old")
    results = iter([b"first"])

    def encoded(*arguments, **options):
        for result in results:
            return result
        raise KeyboardInterrupt

    monkeypatch.setattr(paint, "encoded", encoded)
    with pytest.raises(KeyboardInterrupt):
        cv.export(RING, tmp_path / "ring.png", slides=True)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"ring-00.png": "old"}


def test_a_notebook_gets_a_widget_and_a_still_and_can_export_it(tmp_path):
    player = cv.animate(RING, ranks=3)
    bundle, _ = player._repr_mimebundle_()
    assert "application/vnd.jupyter.widget-view+json" in bundle and "text/html" not in bundle
    assert Image.open(io.BytesIO(base64.b64decode(bundle["image/png"]))).size == (1024, 576)
    assert cv.export(player, tmp_path / "a.html").read_text(encoding="utf-8") == player.html(whole_page=True)


def test_the_command_writes_a_learners_algorithm_and_a_race(tmp_path):
    source = tmp_path / "mine.py"
    source.write_text('import collviz as cv\n@cv.algorithm("allreduce")\ndef mine(comm, data):\n    pass\n')
    result = collviz("export", f"{source}:mine", "--ranks", 3, "-o", tmp_path / "mine.html")
    page = (tmp_path / "mine.html").read_text(encoding="utf-8")
    assert result.status == 0 and "def mine(comm, data)" in page and str(tmp_path) not in page
    result = collviz(
        "export", RING, "--size", "1MiB", "--network", "tcp-25g,roce-100g", "-o", tmp_path / "a.svg"
    )
    assert result.status == 0 and {"tcp-25g", "roce-100g"} <= set(texts(tmp_path / "a.svg"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "ring.docx"], ".html"),
        (["-o", "nowhere/ring.html"], "no folder"),
        (["-o", "ring.html", "--ranks", 129], "at most 128"),
        (["-o", "ring.json"], "a size and a network"),
        (["-o", "ring.png", "--ranks", 40], "do not fit on one sheet"),
        (["-o", "ring.png", "--step", 1, "--slides"], "cannot go with"),
    ],
)
def test_the_command_refuses_clearly_and_writes_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = collviz("export", RING, *arguments)
    assert (result.status, list(tmp_path.iterdir())) == (2, [])
    assert message in result.err


def test_in_a_browsers_python_the_player_shows_without_matplotlib():
    code = (
        "import sys, collviz; player = collviz.animate('allreduce/ring'); sys.platform = 'emscripten'\n"
        "player._repr_mimebundle_(), player._saved_output(), player.html(whole_page=True)\n"
        "sys.exit('matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
