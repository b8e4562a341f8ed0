import json
from collections import defaultdict
from itertools import pairwise

import pytest

import collviz as cv


@pytest.mark.parametrize("name", ["ring", "tree", "rabenseifner"])
@pytest.mark.parametrize("network", ["tcp-25g", "dgx-h100"])
def test_slices_do_not_overlap_once_perfetto_has_rounded_them(tmp_path, name, network):
    timeline = cv.simulate(f"allreduce/{name}", ranks=12, size=1_000_004, network=network)
    tracks = defaultdict(list)
    for event in json.loads(cv.export(timeline, tmp_path / "trace.json").read_text())["traceEvents"]:
        if event["ph"] == "X":
            start = round(event["ts"] * 1000)
            tracks[event["tid"]].append((start, start + round(event["dur"] * 1000)))
    assert [(a, b) for track in tracks.values() for a, b in pairwise(sorted(track)) if a[1] > b[0]] == []
    assert max(end for track in tracks.values() for _, end in track) == round(timeline.seconds * 1e9)
