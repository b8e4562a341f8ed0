"""A slip in one line is blamed on that line, and following the advice cures it."""

import re
from pathlib import Path

import pytest

import collviz as cv
from collviz.views.storyboard.assembly import assemble
from tests.support.mutants import follow, load, mutants

SOLUTIONS = "".join(
    path.read_text("utf-8") for path in (Path(__file__).parents[2] / "lessons/solutions").glob("0[23]*.py")
)


def solution(name):
    return re.search(rf"@cv.algorithm\(.*\)\ndef {name}\(.*\n(?: .*\n)+", SOLUTIONS)[0]


DOUBLING = solution("my_doubling")
RING = solution("my_reduce_scatter")


@pytest.mark.parametrize(
    ("text", "ranks"),
    [
        pytest.param(solution("there_and_back"), [2], id="there and back"),
        pytest.param(RING, [1, 2, 3, 4, 5], id="reduce-scatter"),
        pytest.param(solution("my_allgather"), [1, 2, 3, 4, 5], id="allgather"),
        pytest.param(DOUBLING, [1, 2, 4, 8], id="doubling"),
        pytest.param(f"{DOUBLING}doubling = my_doubling\n{solution('my_folded')}", range(1, 8), id="folded"),
    ],
)
def test_the_changed_line_is_marked_and_the_advice_cures_it(text, ranks):
    marked, cures = [], set()
    for mutant in mutants(text):
        if verdict := cv.check(load(mutant.text), ranks):
            continue
        problem = verdict.problems[0]
        marked.append(problem.site.line == mutant.line)
        cures.add(follow(problem.hint, problem.site.line, mutant.text))
    assert len(marked) > 20
    assert sum(marked) >= 0.9 * len(marked)
    assert None not in cures
    for cure in cures:
        assert cv.check(load(cure), ranks), cure


def test_the_card_and_the_picture_mark_the_cause_and_not_the_symptom():
    verdict = cv.check(load(RING.replace("(r + 1) % p", "r + 1")))
    board = assemble(verdict.schedule)
    assert verdict.problems[0].site.code.startswith("left, right =")
    assert board.steps[board.trouble.step].lines == [verdict.problems[0].site.line]
    assert "This shows on line 8, but the cure is on line 4" in verdict._repr_html_()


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
