"""A verdict travels with the algorithm, to wherever it is timed or shown."""

import json

import numpy as np
import pytest

import collviz as cv
from collviz.algorithms.judging import judge
from collviz.costs.forms import FORMS
from collviz.views.film.playing import shots_of
from collviz.views.storyboard.shapes import Label
from tests.support.cli import collviz

RING = "allreduce/ring"
LINK = {"latency": "1ms", "bandwidth": "1MB/s"}


@cv.algorithm("allreduce")
def half_a_ring(comm, data):
    cv.get_algorithm("reduce_scatter/ring")(comm, data)


@cv.algorithm("allreduce")
def capped(comm, data, *, most=1000):
    cv.get_algorithm(RING)(comm, data[:most])


@cv.algorithm("allreduce")
def refuses_short(comm, data):
    if len(data) < 100:
        raise cv.Unsupported("It needs 100 elements.")
    cv.get_algorithm("allreduce/recursive_doubling")(comm, data)


@cv.algorithm("broadcast")
def ignores_root(comm, data, *, root=0):
    cv.get_algorithm("broadcast/binomial")(comm, data)


@cv.algorithm("allreduce")
def idle(comm, data):
    pass


def test_the_verdict_is_for_the_length_the_root_and_the_options():
    assert judge(capped, 4, 1000).problem is None and judge(capped, 4, 1001).problem.kind == "lost"
    assert judge(capped.options(most=2000), 4, 1001).problem is None
    assert judge(ignores_root, 4, 8).problem is None and judge(ignores_root.options(root=1), 4, 8).problem


def test_mending_a_helper_changes_the_verdict_and_the_time():
    helpers = ["reduce_scatter/ring"]

    @cv.algorithm("allreduce")
    def mine(comm, data):
        cv.get_algorithm(helpers[-1])(comm, data)

    before = cv.estimate(mine, ranks=4, size="4kB", **LINK)
    assert not before.correct
    helpers.append(RING)
    after = cv.estimate(mine, ranks=4, size="4kB", **LINK)
    assert after.correct and after.seconds == pytest.approx(2 * before.seconds)


def test_a_case_too_large_to_check_is_not_called_proved():
    judgement = judge(refuses_short, 2**14, 2**20)
    assert judgement.correct and not judgement.proved
    assert "not checked at this size" in judgement.warning and "64 ranks" in judgement.warning
    result = cv.simulate(half_a_ring, ranks=256, size="1MiB", **LINK)
    assert not result.correct and "wrong for 64 ranks" in result.warning


@pytest.mark.parametrize("timed", [cv.simulate, cv.estimate])
def test_the_warning_comes_before_the_time(timed):
    wrong = timed(half_a_ring, ranks=4, size="4kB", **LINK)
    assert not wrong.correct and wrong.problem.kind == "lost"
    for text in (repr(wrong), wrong._repr_html_()):
        assert text.index("half_a_ring is wrong for this case") < text.index("6 ms")
    right = timed(capped, ranks=4, size="4kB", **LINK)
    assert right.correct and right.problem is None and not right.warning
    assert right.seconds == pytest.approx(6 * (1e-3 + 1000 / 1e6))
    assert not timed(capped, ranks=4, size="4kB", dtype="float16", **LINK).correct


def test_an_estimate_marks_each_size():
    result = cv.estimate(capped, ranks=4, size=["4kB", "8kB"], **LINK)
    assert not result.correct and [row[0] for row in result.report().parts[0].rows] == [
        "capped",
        "capped (wrong)",
    ]
    assert "not defined" in str(cv.estimate(refuses_short, ranks=4, size=8, **LINK))
    many = cv.estimate(refuses_short, ranks=64, size=np.arange(1, 51) * 1000, **LINK)
    assert many.correct and "of these 50 sizes" in many.warning


def test_a_wrong_entrant_neither_wins_nor_sets_the_ratio():
    def race(*entrants):
        return cv.race(entrants, size="4kB", **LINK).subject.story

    story = race(half_a_ring, RING, "allreduce/tree")
    assert story.results == ["wrong; 6 ms modelled", "12 ms modelled", "20 ms modelled, 1.67× as long"]
    assert story.caption.startswith("Of those that are right, ring finishes first")
    assert race(idle, RING).caption.startswith("Only ring is right")
    assert "no winner" in race(half_a_ring, idle).caption


@pytest.mark.parametrize("what", [half_a_ring, [half_a_ring, RING]])
def test_every_shot_of_a_video_has_the_warning(what):
    player = cv.animate(what, size="4kB", clock=True, **LINK)
    assert not player.correct and "is wrong" in repr(player)
    for shot in shots_of(player.subject.story, player.view):
        assert any(isinstance(shape, Label) and "is wrong" in shape.text for shape in shot.draw(0.5))


@pytest.mark.parametrize("suffix", ["html", "svg", "json"])
def test_export_writes_the_file_and_fails(tmp_path, suffix):
    path = tmp_path / f"half.{suffix}"
    result = collviz("export", f"{__file__}:half_a_ring", "--size", "4kB", "--network", "tcp-25g", "-o", path)
    assert result.status == 1 and result.out.startswith("✗ half_a_ring is wrong")
    assert "wrong for this case" in path.read_text(encoding="utf-8")


@pytest.mark.parametrize("method", [[], ["--estimate"]])
@pytest.mark.parametrize(("size", "correct"), [("4kB", True), ("8kB", False)])
def test_simulate_fails_only_where_the_algorithm_does(method, size, correct):
    result = collviz(
        "simulate", f"{__file__}:capped", "-p", 4, "--size", size, "--network", "tcp-25g", "--json", *method
    )
    assert (result.status, json.loads(result.out)["correct"]) == (int(not correct), correct)


def test_the_widgets_notice_a_mistake_at_long_lengths():
    long = capped.options(most=10**6)
    winners = cv.map_winners([RING, long])
    assert winners.winner(8, "1GiB") == "ring" and "is wrong on 2 ranks" in winners._picture.caption
    explorer = cv.explore_networks("tcp-25g", algorithms=long, ranks=4)
    assert "is wrong" in explorer._picture.caption
    explorer.set(algorithm="ring")
    assert "is wrong" not in explorer._picture.caption


def test_a_built_in_without_a_formula_does_not_break_the_choice_of_the_best(monkeypatch):
    case = {"size": "1GiB", "network": "infiniband-ndr"}
    before = [cv.estimate("auto", ranks=ranks, **case).seconds for ranks in (16, 4096)]
    monkeypatch.delitem(FORMS, "allreduce/tree")
    few, many = (cv.estimate("auto", ranks=ranks, **case) for ranks in (16, 4096))
    assert [few.seconds, many.seconds] == before
    assert not few.warning and "allreduce/tree" in many.warning


@pytest.mark.parametrize("timing", [cv.simulate, cv.estimate])
def test_swing_on_a_torus_of_other_ranks_has_no_time(timing):
    with pytest.raises(cv.Unsupported, match="must multiply to 8"):
        timing(cv.get_algorithm("allreduce/swing").options(sides=(2, 2)), ranks=8, size="1MiB", **LINK)
