"""A Verdict claims the cases that were proved, and no others."""

import numpy as np
import pytest

import collviz as cv

ring = cv.get_algorithm("allreduce/ring")


@cv.algorithm("allreduce")
def picky(comm, data, *, drops_tail=False):
    if comm.size == 5:
        raise cv.Unsupported("not five")
    if len(data) < comm.size:
        raise cv.Unsupported("too short")
    ring(comm, data[: len(data) - len(data) % comm.size * drops_tail])


@pytest.mark.parametrize("ranks", [None, 4])
def test_the_lengths_after_a_refused_one_are_tried(ranks):
    assert cv.check(picky.options(drops_tail=True), ranks).problems[0].kind == "lost"


def test_no_count_is_both_proved_and_not_defined():
    verdict = cv.check(picky, None)
    assert verdict.skipped == {5: "not five"}
    assert "Proved for 1 to 4, 6 to 9," in verdict.scope
    assert "not defined for 5 ranks. Nothing is proved for 11 other cases" in verdict.scope
    assert "2 ranks and 1 element (too short)" in verdict.scope
    assert cv.check(picky, 4, length=2).problems[0].kind == "unsupported"


def test_the_roots_after_a_refused_root_or_length_are_tried():
    @cv.algorithm("broadcast")
    def ignores_root(comm, data, *, root=0):
        if root == 1 or len(data) != comm.size:
            raise cv.Unsupported("no")
        cv.get_algorithm("broadcast/binomial")(comm, data)

    assert cv.check(ignores_root).schedule.root == 2


def test_one_rank_is_no_proof():
    idle = cv.algorithm("alltoall")(lambda comm, data: None)
    assert cv.check(idle, length=11).schedule.ranks == 11
    assert not cv.check(idle, length=11)
    assert not cv.check(idle, length=257)
    alone = cv.check(idle, 1)
    assert alone.ok
    assert "proves nothing" in alone.headline
    assert "✓" not in str(alone)


@pytest.mark.parametrize("limit", [4096, 25 * 2**18, 2**31])
def test_being_right_only_when_short_is_found(limit):
    verdict = cv.check(cv.algorithm("allreduce")(lambda comm, data: ring(comm, data[:limit])))
    assert not verdict.ok
    assert limit < verdict.schedule.length < 9 * limit


def in_segments(comm, data):
    for start in range(0, len(data), 1000):
        ring(comm, data[start : start + 1000])


def with_an_index(comm, data):
    assert len(data) < 2**27, "this would take too much memory"
    ring(comm, data[: len(np.arange(len(data)))])


@pytest.mark.parametrize("function", [in_segments, with_an_index])
def test_long_lengths_stop_when_they_cost(function):
    verdict = cv.check(cv.algorithm("allreduce")(function), [2, 3])
    assert verdict.ok
    assert f"to {max(case.length for case in verdict.proved):,} elements" in verdict.scope
