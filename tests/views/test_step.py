"""A step across ranks: that the drawing is true to the estimate, and its exports and explorer."""

import json
import math
import subprocess
import sys
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest

import collviz as cv
from collviz.views.film.playing import shots_of
from collviz.views.stills.step import step_caption, step_picture
from collviz.views.storyboard.shapes import Box, Label
from collviz.views.storyboard.step.assembly import assemble_step
from collviz.views.storyboard.view import View
from tests.views.steps import EXPERTS, HOSTILE, estimate, trace

LAYOUTS = {
    "ddp": {"global_batch": 8},
    "zero2": {"zero": 2},
    "zero3": {"zero": 3, "recompute": "full"},
    "hsdp": {"zero": 3, "shard": 4, "overlap": "none"},
    "tensor": {"tensor": 4, "overlap": "data"},
    "sequence": {"tensor": 2, "sequence_parallel": True, "recompute": "full", "zero": 1},
    "gpipe": {"pipeline": 4, "schedule": "gpipe"},
    "1f1b": {"pipeline": 2, "tensor": 2, "zero": 3},
    "interleaved": {"pipeline": 4, "virtual_stages": 2, "zero": 1},
    "experts": {"model": EXPERTS, "expert": 4, "zero": 3},
}


def held_at(timeline, rank, moment):
    return sum(h.size for h in timeline.memory if h.rank == rank and h.start <= moment < h.end)


def words(shapes):
    return [shape.text for shape in shapes if isinstance(shape, Label)]


@pytest.mark.parametrize("spans", [50_000, 1000])
@pytest.mark.parametrize("name", LAYOUTS)
def test_the_drawing_has_the_estimates_time_and_peak(name, spans):
    step = estimate(**LAYOUTS[name])
    timeline = step.sketch(spans)
    assert "shortened" not in timeline.title
    assert timeline.seconds == pytest.approx(step.seconds, rel=0.01)

    def spent(rank, *streams, computing=False):
        own = (s for s in timeline.spans if s.rank == rank and s.stream in streams)
        return sum(s.end - s.start for s in own if (s.kind in ("forward", "backward")) == computing)

    busiest = max(timeline.ranks, key=lambda rank: spent(rank, "compute", computing=True))
    assert spent(busiest, "compute", computing=True) == pytest.approx(step.parts["compute"])
    assert spent(busiest, "tensor") == pytest.approx(step.parts["tensor"])
    assert spent(busiest, "experts") == pytest.approx(step.parts["expert"])
    board = assemble_step(timeline)
    fullest = held_at(timeline, board.focus, board.telling + 1e-9)
    assert fullest == pytest.approx(step.memory.peak, rel=1e-6)
    assert all(timeline.spans[a].end <= timeline.spans[b].start for a, b in timeline.feeds)


def test_tensor_parallelism_has_four_allreduces_a_layer_between_its_blocks():
    spans = estimate(tensor=8, global_batch=1).timeline.spans
    layer = sorted((s for s in spans if s.label.split(",")[0] == "layer 3"), key=lambda span: span.start)
    kinds = [span.call.collective if span.call else span.kind for span in layer]
    assert kinds == ["forward", "allreduce"] * 2 + ["backward", "allreduce"] * 2
    assert {span.call[1:3] for span in layer if span.call} == {(2 * 1024 * 768, 8)}


def test_zero_3_has_a_layer_whole_while_it_computes_and_never_more_than_two():
    timeline = estimate(zero=3).timeline
    gathered = [held for held in timeline.memory if held.kind == "gathered" and held.layer is not None]
    for span in (s for s in timeline.spans if s.label.startswith("layer") and not s.call):
        middle = (span.start + span.end) / 2
        whole = [held.layer for held in gathered if held.start <= middle < held.end]
        assert int(span.label.split()[1]) in whole
        assert len(whole) <= 2


@pytest.mark.parametrize(("schedule", "kept"), [("gpipe", [8, 8, 8, 8]), ("1f1b", [4, 3, 2, 1])])
def test_a_stage_keeps_the_micro_batches_in_flight(schedule, kept):
    timeline = estimate(pipeline=4, schedule=schedule).timeline
    for stage, wanted in enumerate(kept):
        first = [h for h in timeline.memory if h.kind == "activations" and h.layer == 2 * stage]
        assert max(sum(h.start <= g.start < h.end for h in first) for g in first) == wanted
    assert len(timeline.feeds) == 2 * 3 * 8


def test_a_long_step_is_shortened_and_says_so():
    step = estimate(zero=3, global_batch=80_000)
    board = cv.animate(step).subject.story
    assert "of 10,000 micro-batches" in board.title
    assert "the whole step takes" in board.note
    assert "of the 10,000 micro-batches are drawn" in step._repr_html_()


def test_the_caption_tells_hidden_from_exposed_communication_and_from_the_bubble():
    call = cv.Call("allgather", 2**20, 4)
    spans = [
        cv.Span(0, "compute", 0, 2, "forward", "layer 1", 5),
        cv.Span(0, "network", 1, 3, "communication", call=call),
        cv.Span(1, "compute", 3, 4, "forward", micro_batch=5),
    ]
    board = assemble_step(cv.JobTimeline(kind="modelled", title="", setting="", spans=spans, feeds=[(0, 2)]))
    assert [step_caption(board, seconds) for seconds in (1.5, 2.5, 3.5, 4)] == [
        "Rank 0 runs the forward pass of layer 1 on micro-batch 5, beside an allgather (1 MiB, 4 ranks).",
        "Rank 0 computes nothing during an allgather (1 MiB, 4 ranks).",
        "Rank 0 is idle: this is the pipeline's bubble.",
        "The step takes 4 s, modelled.",
    ]
    assert {"50%", "25%", "bubble", "F5"} <= set(words(step_picture(board, 4)))


def test_a_crowded_trace_takes_few_shapes_and_shows_how_busy_it_was():
    spans = [cv.Span(0, "s", i * 1e-5, (i + 0.25) * 1e-5, "compute") for i in range(20_000)]
    board = assemble_step(cv.JobTimeline(kind="measured", title="", setting="", spans=spans))
    shapes = step_picture(board, 0)
    assert len(shapes) < 100
    assert "25%" in words(shapes)
    assert max(shape.fade for shape in shapes if isinstance(shape, Box)) > 0.5


def test_every_export_keeps_labels_as_text(tmp_path):
    picture = ElementTree.parse(cv.export(trace(), tmp_path / "a.svg"))
    assert HOSTILE in [text.text for text in picture.iter("{http://www.w3.org/2000/svg}text")]
    assert HOSTILE not in cv.export(trace(), tmp_path / "a.html").read_text()
    assert HOSTILE not in trace()._repr_html_()
    events = json.loads(cv.export(trace(), tmp_path / "a.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert len(slices) == len(trace().spans)
    # Two of a stream's spans overlap, and Perfetto would drop one if they shared a track.
    assert max(Counter(event["tid"] for event in slices).values()) == 1


def test_a_video_plays_the_step_from_start_to_end():
    board = assemble_step(estimate(pipeline=2).timeline)
    shots = shots_of(board, View())
    assert "0 s" in words(shots[0].draw(1))[:4]
    assert f"The step takes {board.subtitle}." in words(shots[-1].draw(1))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"spans": []}, "no spans"),
        ({"spans": [(0, "s", 0, 1, "compute")]}, "must be a Span"),
        ({"spans": [cv.Span(0, "s", 2, 1, "compute")]}, "cannot end before"),
        ({"spans": [cv.Span(0, "s", 0, math.nan, "compute")]}, "nan"),
        ({"spans": [cv.Span(0, "s", 0, 1, "froward")]}, "forward"),
        ({"spans": [cv.Span(0, "s", 0, 1, "compute")] * 200_001}, "holds 200,000"),
        ({"spans": [cv.Span(rank, "s", 0, 1, "compute") for rank in range(769)]}, "768 lanes"),
        ({"feeds": [(0, 9)]}, "two places"),
        ({"memory": [cv.Held(0, "weights", -1)]}, "size in bytes"),
    ],
)
def test_a_bad_timeline_is_refused_with_the_cause(changes, cause):
    with pytest.raises(cv.InputError, match=cause):
        cv.animate(trace(**changes))


def test_keywords_of_an_algorithm_are_refused():
    for keywords in ({"ranks": 8}, {"step": 2}, {"network": "tcp-25g"}):
        with pytest.raises(cv.InputError, match="A step"):
            cv.animate(trace(), **keywords)
    with pytest.raises(cv.InputError, match="race is for collectives"):
        cv.race([trace(), trace()])


def test_the_explorer_follows_its_controls_and_says_what_is_impossible():
    explorer = cv.explore_training("gpt-2", ranks=16, global_batch=32, sequence=512)
    explorer.set(pipeline=2, zero=1, schedule="GPipe", bandwidth="25Gb/s")
    wanted = {"ranks": 16, "global_batch": 32, "sequence": 512, "pipeline": 2, "zero": 1, "schedule": "gpipe"}
    same = cv.estimate_training("gpt-2", network="dgx-h100", bandwidth="25Gb/s", **wanted)
    assert explorer.estimate.seconds == same.seconds
    assert same.seconds > cv.estimate_training("gpt-2", network="dgx-h100", **wanted).seconds
    explorer.set(tensor=16)
    assert "does not divide 16 ranks" in explorer.problem
    explorer.set(tensor=2)
    assert (explorer.problem, explorer.estimate.layout.tensor) == ("", 2)


def test_a_browsers_python_needs_neither_torch_nor_matplotlib():
    code = """
import sys, collviz as cv
explorer = cv.explore_training()
sys.platform = "emscripten"
explorer._repr_mimebundle_(), explorer._saved_html(), explorer.estimate._repr_html_()
cv.animate(explorer.estimate)._repr_mimebundle_()
print(*sys.modules)"""
    assert not {"torch", "matplotlib"} & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )


def test_a_real_pipeline_is_drawn_with_each_pass_after_the_one_that_feeds_it(shared_world):
    trained = cv.train_split("1f1b", shared_world(2), steps=1, layers=2, micro_batches=4)
    timeline = trained.timeline
    first = [
        f"{s.kind[0]}{s.micro_batch}" for s in timeline.spans if s.rank == 0 and s.micro_batch is not None
    ]
    assert (timeline.kind, " ".join(first)) == ("measured", "f0 f1 b0 f2 b1 f3 b2 b3")
    gaps = [timeline.spans[b].start - timeline.spans[a].end for a, b in timeline.feeds]
    assert len(gaps) == 8
    assert np.min(gaps) > 0
    assert "measured" in repr(cv.animate(trained))
