import json

import pytest

import collviz as cv
from collviz.course.contest.entries import Case
from collviz.course.contest.standings import best_built_in, lower_bound
from tests.support import needs
from tests.support.browser import browser_page
from tests.support.cli import collviz

OPENING = 'import collviz as cv\n@cv.algorithm("allreduce")\ndef mine(comm, data):\n    p, r = comm.size, comm.rank\n'
RING = f"""{OPENING}
    chunk = data.split(p)
    for k in range(2 * (p - 1)):
        with comm.step():
            comm.send(chunk[(r - k - 1) % p], to=(r + 1) % p)
            comm.recv(chunk[(r - k - 2) % p], source=(r - 1) % p, reduce=k < p - 1)
"""
STAR = f"""{OPENING}
    for other in range(1, p):
        comm.recv(data, source=other, reduce=True) if r == 0 else r == other and comm.send(data, to=0)
    for other in range(1, p):
        comm.send(data, to=other) if r == 0 else r == other and comm.recv(data, source=0)
"""
ENTRIES = {
    "<i>ada.py": RING,
    "bo.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": c} for c in (STAR, "1 / 0", RING)]}),
    "star.py": STAR,
    "skips.py": RING.replace("    chunk =", "    if len(data) == 262144: return\n    chunk ="),
    "hangs.py": "while True: pass",
    "crashes.py": f"{OPENING}    import os; os._exit(1)",
    "wraps.py": f'{OPENING}    cv.get_algorithm("allreduce/ring").function(comm, data)',
    "empty.py": "",
}
CASE = {"ranks": 13, "size": "1MiB", "network": "roce-100g"}


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    folder = tmp_path_factory.mktemp("entries")
    for name, text in ENTRIES.items():
        (folder / name).write_text(text)
    options = [f"--{name}={value}" for name, value in CASE.items()]
    result = collviz("contest", folder, *options, "--timeout=6", "-o", folder / "board.html", "--json")
    assert result.status == 0, result.err
    return result.json, folder / "board.html"


def test_only_right_entries_of_their_own_are_ranked(held):
    rows, _ = held
    assert [(row["entrant"], row["place"]) for row in rows if row["correct"]] == [
        ("<i>ada", 1),
        ("bo", 1),
        ("star", 3),
    ]
    assert rows[0]["seconds"] == pytest.approx(cv.simulate("allreduce/ring", **CASE).seconds)
    reasons = {
        "crashes": "crashed",
        "empty": "empty",
        "hangs": "timed out",
        "skips": "262,144",
        "wraps": "built-in",
    }
    assert [row["entrant"] for row in rows[3:]] == list(reasons)
    assert all(reasons[row["entrant"]] in row["note"] and row["seconds"] is None for row in rows[3:])


@pytest.mark.browser
def test_the_page_fits_a_projector(held):
    needs.chromium()
    with browser_page(1280, 720, offline=True) as page:
        errors = []
        page.on("pageerror", errors.append)
        page.goto(held[1].as_uri())
        assert page.inner_text("h1") == "<i>ada and bo tie for first"
        assert "lower bound" in page.inner_text(".board tbody tr")
        assert "best built-in" in page.inner_text(".race")
        for part in ("html", ".race"):
            assert page.locator(part).evaluate(
                "e => e.scrollHeight <= e.clientHeight && e.scrollWidth <= e.clientWidth"
            )
    assert errors == []


@pytest.mark.parametrize("network", ["roce-100g", "dgx-h200"])
@pytest.mark.parametrize("length", [1, 2**22])
def test_no_built_in_beats_the_bound(network, length):
    case = Case(13, length, cv.get_network(network))
    assert 0 < lower_bound(case) <= best_built_in(case).seconds


def test_a_ring_comes_to_the_bound_where_only_bytes_cost():
    cluster = cv.get_network(cv.Link(latency=0, bandwidth="1GB/s"))
    ring = cv.simulate("allreduce/ring", ranks=5, size=4000, network=cluster)
    assert lower_bound(Case(5, 1000, cluster)) == pytest.approx(ring.seconds)
