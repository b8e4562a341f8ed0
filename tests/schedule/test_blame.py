"""A slip in one line is blamed on that line, and following the advice cures it."""

from itertools import groupby

import pytest

import collviz as cv
from collviz.views.storyboard.assembly import assemble
from tests.support.mutants import SOLUTIONS, blame, load, mutants

RING = SOLUTIONS["my_reduce_scatter"].text


@pytest.mark.parametrize("name", SOLUTIONS)
def test_the_changed_line_is_marked_and_the_advice_cures_it(name):
    text, ranks = SOLUTIONS[name]
    # A third of them, of every kind, keeps this short. benchmarks/blame.py tries them all.
    kinds = groupby(sorted(mutants(text)), key=lambda mutant: mutant.kind)
    tally = blame([mutant for _, alike in kinds for mutant in list(alike)[::3]], ranks)
    assert tally.failing >= 8
    assert tally.marked >= 0.9 * tally.failing
    assert tally.cured == tally.advised >= 0.9 * tally.failing


def test_the_card_and_the_picture_mark_the_cause_and_not_the_symptom():
    verdict = cv.check(load(RING.replace("(r + 1) % p", "r + 1")))
    board = assemble(verdict.schedule)
    assert verdict.problems[0].site.code.startswith("left, right =")
    assert board.steps[board.trouble.step].lines == [verdict.problems[0].site.line]
    assert "This shows on line 8, but the cure is on line 4" in verdict._repr_html_()


def test_timed_results_mark_the_same_line_as_the_checker():
    slipped = load(RING.replace("left, right =", "right, left ="))
    marked = cv.check(slipped, 4).problems[0].site.line
    case = {"ranks": 4, "size": 64, "network": "tcp-25g"}
    for result in (cv.simulate(slipped, **case), cv.estimate(slipped, **case)):
        assert result.judgement.problem.site.line != marked == result.problem.site.line


def test_changed_code_that_could_have_side_effects_is_never_run():
    seen = []

    @cv.algorithm("allreduce")
    def keeps_notes(comm, data):
        seen.append(comm.rank)
        with comm.step():
            comm.send(data, to=1 - comm.rank)
            comm.recv(data, source=1 - comm.rank)

    assert cv.check(keeps_notes, 2).problems[0].kind == "overwritten"
    assert seen == [0, 1]


def test_two_slips_get_no_cure_that_works_only_by_accident():
    text = RING.replace(", reduce=True", "").replace("to=right", "to=left")
    assert "Write" not in cv.check(load(text)).problems[0].hint
