"""`collviz assign`, `grade` and `contest`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.files import check_writable, make_folder, replacing, user_path
from collviz.basics.units import element_count, parse_time, whole_number
from collviz.basics.wording import count, printable
from collviz.cli.arguments import Json, Ranks, Size
from collviz.cli.network_arguments import Layout, Network, with_network_options
from collviz.cli.output import print_json, print_table, show
from collviz.cli.stopping import tidy_when_terminated

if TYPE_CHECKING:
    from collviz.course.grading.submissions import Submission

Timeout = Annotated[str, typer.Option("--timeout", help="Time limit for running each file.")]
_SYSTEMS = {"canvas": ", for Canvas", "moodle": ", for Moodle", "plain": ""}


def assign(
    file: Annotated[Path, typer.Argument(help="Your Python file, with the tasks and their solutions.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The notebook to write, or a folder for it.")
    ] = Path("handout"),
) -> None:
    """Make the students' notebook from your homework file, without solutions or hidden cases."""
    import nbformat

    from collviz.course.homework.loading import load_homework
    from collviz.course.homework.notebook import students_notebook
    from collviz.course.homework.tasks import points

    file, output = user_path(file), user_path(output, "write")
    homework = load_homework(file)
    notebook = students_notebook(homework)
    if output.suffix.lower() != ".ipynb":
        output /= f"{file.stem}.ipynb"
    folder = make_folder(output.parent)
    with replacing(output) as draft:
        nbformat.write(notebook, draft)
    if file.resolve().is_relative_to(folder.resolve()):
        print(f"⚠ {file.name} is in that folder too, with the solutions. Hand out the notebook alone.")
    print(f"Wrote {output}: {count(len(homework.tasks), 'task')}, {points(homework.points)}.")


@tidy_when_terminated()
def grade(
    folder: Annotated[Path, typer.Argument(help="Students' notebooks, loose or in one folder per student.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The CSV to write. Totals and feedback go beside it.")
    ] = Path("grades.csv"),
    timeout: Timeout = "180s",
    lesson: Annotated[
        str | None, typer.Option("--lesson", help="Your homework file, or the name of a built-in lesson.")
    ] = None,
    lms: Annotated[
        str | None,
        typer.Option("--lms", help="Totals for canvas, moodle or plain. By default, as the files are named."),
    ] = None,
    json: Json = False,
) -> None:
    """Check the exercises in students' notebooks. This executes their code, with your permissions."""
    from collviz.course.grading import marking, sheets
    from collviz.course.grading.feedback import write_feedback
    from collviz.course.grading.submissions import find_submissions

    seconds, key = _seconds(timeout), _key(lesson) if lesson else None
    if lms and lms.lower() not in _SYSTEMS:
        raise unknown_name("system", lms, _SYSTEMS)
    if output.suffix.lower() != ".csv":
        raise InputError(f"The output is a CSV file, so its name must end in .csv, not {output.name!r}.")
    totals, feedback = (
        user_path(output.with_name(f"{output.stem}-{end}"), "write") for end in ("totals.csv", "feedback")
    )
    submissions = find_submissions(user_path(folder), ours=[feedback, *[key] * isinstance(key, Path)])  # type: ignore[list-item]
    check_writable(output)
    check_writable(totals)
    make_folder(feedback)
    papers = marking.settle_duplicates(
        [marking.grade_notebook(each, key, seconds) for each in _counted(submissions)]
    )
    rows, system = (
        [row for paper in papers for row in sheets.rows_of(paper)],
        (lms or sheets.system_of(papers)).lower(),
    )
    sheets.write_csv([sheets.Row._fields, *rows], output)
    sheets.write_csv(sheets.totals(papers, system), totals)
    write_feedback(papers, feedback)
    if json:
        return print_json([row._asdict() for row in rows])
    summary = [
        (
            paper.submission.file,
            f"{paper.points:g} of {paper.homework.points:g}" if paper.homework else "not graded",
            sum(mark.revealed for mark in paper.marks.values()),
            "; ".join([*paper.remarks, *paper.notes]),
        )
        for paper in papers
    ]
    print_table(["notebook", "points", "revealed", "note"], summary, align="lrrl")
    print(
        f"\nWrote {output}\nWrote {totals}{_SYSTEMS.get(system, '')}\nWrote a page for each student in {feedback}"
    )
    return None


@tidy_when_terminated()
@with_network_options
def contest(
    folder: Annotated[Path, typer.Argument(help="The entries: notebooks or Python files.")],
    ranks: Ranks,
    size: Size,
    network: Network = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The page to write.")] = Path(
        "leaderboard.html"
    ),
    timeout: Timeout = "60s",
    json: Json = False,
    *,
    layout: Layout,
) -> None:
    """Prove every entry's allreduce and rank the right ones. This executes their code, with your permissions."""
    from collviz.course.contest.entries import SUFFIXES, Case, judge_entry
    from collviz.course.contest.page import write_leaderboard
    from collviz.course.contest.standings import standings
    from collviz.course.grading.submissions import find_submissions
    from collviz.hardware.presets import place
    from collviz.schedule.checker import MAX_RANKS

    seconds, ranks = _seconds(timeout), whole_number(ranks, "--ranks", least=2, most=MAX_RANKS)
    case = Case(ranks, element_count(size, "float32"), place(network, ranks, layout)[0])
    if not case.length:
        raise InputError("--size must be at least one element, which is 4 bytes.")
    if output.suffix.lower() != ".html":
        raise InputError(
            f"The leaderboard is a web page, so its name must end in .html, not {output.name!r}."
        )
    submissions = find_submissions(user_path(folder), SUFFIXES, ours=[user_path(output, "write")])
    check_writable(output)
    result = standings([judge_entry(each, case, seconds) for each in _counted(submissions)], case)
    write_leaderboard(result, output)
    if json:
        return print_json(result.records())
    show(result.report())
    print(f"\nWrote {output}")
    return None


def _seconds(timeout: str) -> float:
    if (seconds := parse_time(timeout)) < 1:
        raise InputError("--timeout must be at least 1 s.")
    return seconds


def _key(lesson: str) -> Path | str:
    """The lesson, loaded once here so that a mistake in it shows before any grading."""
    from collviz.course.grading.marking import homework_of

    key = user_path(lesson).resolve() if Path(lesson).suffix else lesson
    homework_of.cache_clear()
    homework_of(key)
    return key


def _counted(submissions: list[Submission]) -> Iterator[Submission]:
    for number, submission in enumerate(submissions, 1):
        print(f"[{number}/{len(submissions)}] {printable(submission.file)}", file=sys.stderr, flush=True)
        yield submission


COMMANDS: dict[str, Callable[..., None]] = {"assign": assign, "grade": grade, "contest": contest}
