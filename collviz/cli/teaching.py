"""`collviz grade` and `site`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from collviz.basics.errors import InputError
from collviz.basics.files import replacing, user_path
from collviz.basics.units import parse_time
from collviz.cli.arguments import Json
from collviz.cli.output import print_json, print_table
from collviz.cli.stopping import tidy_when_terminated


@tidy_when_terminated()
def grade(
    folder: Annotated[Path, typer.Argument(help="Students' notebooks, loose or in one folder per student.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV to write.")] = Path("grades.csv"),
    timeout: Annotated[str, typer.Option("--timeout", help="Time limit for each notebook.")] = "180s",
    json: Json = False,
) -> None:
    """Check the exercises in students' notebooks. This executes their code, with your permissions."""
    from collviz.course.grading.report import find_notebooks, grade_notebook, write_csv

    folder = user_path(folder)
    seconds, paths = parse_time(timeout), find_notebooks(folder)
    if seconds < 1:
        raise InputError("--timeout must be at least 1 s.")
    if output.suffix.lower() != ".csv":
        raise InputError(f"The output is a CSV file, so its name must end in .csv, not {output.name!r}.")
    graded = []
    with replacing(output) as draft:
        for number, path in enumerate(paths, 1):
            print(f"[{number}/{len(paths)}] {path.relative_to(folder)}", file=sys.stderr, flush=True)
            graded.append(grade_notebook(path, folder, seconds))
        write_csv([row for rows in graded for row in rows], draft)
    if json:
        print_json([row._asdict() for rows in graded for row in rows])
        return
    summary = [
        (
            rows[0].notebook,
            f"{sum(row.result == 'passed' for row in rows)} of {len(rows)}"
            if rows[0].lesson
            else rows[0].result,
            sum(row.solution_revealed for row in rows),
            rows[-1].note,
        )
        for rows in graded
    ]
    print_table(["notebook", "passed", "revealed", "note"], summary, align="lrrl")
    print(f"\nWrote {output}")


@tidy_when_terminated()
def site(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")] = Path(
        "collviz-site"
    ),
    lesson: Annotated[
        list[str] | None, typer.Option("--lesson", help="Only this lesson, by number or name.")
    ] = None,
) -> None:
    """Execute the course and write it as web pages that need no kernel and no network."""
    from collviz.course.site.build import build_site

    index = build_site(output, lesson, report=lambda text: print(text, file=sys.stderr, flush=True))
    print(f"Open {index}")


COMMANDS: dict[str, Callable[..., None]] = {"grade": grade, "site": site}
