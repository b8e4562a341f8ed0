import numpy as np
import pytest

import collviz as cv
from collviz.course import AlgorithmExercise, FunctionExercise, Lesson, NumberExercise, Target, load_lesson
from collviz.schedule import watchdog

TEXTS = {"title": "T", "hints": ["first", "second"], "explanation": "because"}


def calling(name):
    return cv.algorithm(name.partition("/")[0])(lambda comm, data: cv.get_algorithm(name)(comm, data))


@pytest.mark.parametrize(
    ("answer", "status", "words"),
    [
        (calling("allreduce/ring"), "passed", "meets the cost target"),
        (calling("allreduce/parameter_server"), "failed", "with 3 ranks its busiest rank moves 2 times"),
        (cv.algorithm("allreduce")(lambda comm, data: None), "failed", "lost"),
        (calling("allgather/ring"), "failed", '@cv.algorithm("allreduce")'),
        (cv.get_algorithm("allreduce/ring"), "failed", "built-in"),
        (..., "unanswered", "Replace"),
    ],
)
def test_algorithm_exercise(answer, status, words):
    target = Target(traffic=lambda p: 2 * (p - 1) / p)
    outcome = AlgorithmExercise(solution=calling("allreduce/ring"), target=target, **TEXTS).check(answer)
    assert outcome.status == status
    assert words in repr(outcome)


def spoils_its_input(vector):
    vector *= 2
    return vector


def never_returns(vector):
    while True:
        pass


def untouched(vector):
    return ...


def wrong_with_numpy_dots(vector):
    return vector[..., :] * 3


@pytest.mark.parametrize(
    ("answer", "status", "words"),
    [
        (spoils_its_input, "passed", "all 30"),
        (lambda vector: list(vector + vector), "passed", "all 30"),
        (lambda vector: 2 * vector[0], "failed", "should give"),
        (lambda vector: None, "failed", "`return`"),
        (lambda vector: 1 / 0, "failed", "ZeroDivisionError"),
        (never_returns, "failed", "never returns"),
        (wrong_with_numpy_dots, "failed", "should give"),
        (untouched, "unanswered", "Replace"),
    ],
)
def test_function_exercise(answer, status, words, monkeypatch):
    monkeypatch.setattr(watchdog, "CPU_SECONDS", 0.3)
    exercise = FunctionExercise(solution=lambda v: 2 * v, inputs=lambda rng: (rng.normal(size=3),), **TEXTS)
    outcome = exercise.check(answer)
    assert outcome.status == status
    assert words in outcome.message


@pytest.mark.parametrize(
    ("answer", "passes", "words"),
    [
        ("80 ms", True, "right"),
        ("0.0805s", True, "right"),
        (0.08, False, "unit"),
        ("80 GB", False, "not a unit of time"),
        ("80 us", False, "prefix"),
        ("10 ms", False, "bits and bytes"),
        ("40 ms", False, "one way"),
        (np.ones(2), False, "Cannot read"),
    ],
)
def test_number_exercise(answer, passes, words):
    outcome = NumberExercise(solution="80 ms", dimension="time", traps={"40ms": "one way"}, **TEXTS).check(
        answer
    )
    assert bool(outcome) == passes
    assert words in outcome.message


def test_hints_come_one_at_a_time_and_a_failure_does_not_show_the_solution():
    lesson = Lesson(exercises={"x": NumberExercise(solution="123 ms", dimension="time", **TEXTS)})
    assert [lesson.hint("x").text for _ in range(2)] == ["first", "second"]
    assert "lesson.solution" in lesson.hint("x").text
    page = lesson.check("x", "<script>")._repr_html_()
    assert "123 ms" not in page and "<script>" not in page
    assert "123 ms" in lesson.solution("x").text


def test_later_cells_get_the_learners_answer_only_once_it_passes():
    lesson = Lesson(exercises={"x": NumberExercise(solution="1 s", dimension="time", **TEXTS)})
    lesson.check("x", "2 s")
    assert lesson.yours("x") == "1 s"
    lesson.check("x", "1000 ms")
    assert lesson.yours("x") == "1000 ms"
    assert lesson.progress().title == "1 of 1 exercises solved"


def test_mistyped_names_are_corrected():
    with pytest.raises(cv.InputError, match="Did you mean 'allgather'"):
        load_lesson("02_build_the_ring").check("algather", ...)


def test_an_answer_that_ignores_an_option_fails_on_another_setting():
    @cv.algorithm("broadcast")
    def ignores_root(comm, data, *, root=0):
        cv.get_algorithm("broadcast/binomial")(comm, data)

    answer = ignores_root.options(root=0)
    assert AlgorithmExercise(solution=answer, ranks=[3], **TEXTS).check(answer)
    assert not AlgorithmExercise(solution=answer, ranks=[3], options=[{"root": 1}], **TEXTS).check(answer)
