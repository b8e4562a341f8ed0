"""`collviz site`."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from collviz.basics.errors import InputError
from collviz.cli.stopping import tidy_when_terminated


@tidy_when_terminated()
def site(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")] = Path(
        "collviz-site"
    ),
    lesson: Annotated[
        list[str] | None, typer.Option("--lesson", help="Only this lesson, by number or name.")
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Write the playground and lessons that run in the browser.")
    ] = False,
    pyodide: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="With --live: a copy of Pyodide, so that no other host is asked."
        ),
    ] = None,
    repository: Annotated[
        str | None,
        typer.Option(metavar="URL", help="With --live: a public repository, for Binder and Colab links."),
    ] = None,
) -> None:
    """Write the course as web pages: already executed, or with --live to be run in the browser."""

    def report(text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    if not live:
        if pyodide is not None or repository is not None:
            raise InputError("--pyodide and --repository are for a live site. Add --live.")
        from collviz.course.site.build import build_site

        print(f"Open {build_site(output, lesson, report=report)}")
        return
    if lesson:
        raise InputError("A live site has every lesson. Leave out --lesson or --live.")
    from collviz.course.live.build import build_live_site

    folder = build_live_site(output, pyodide, repository, report)
    print(f"Wrote {folder}. Put it on any web host, or try it at http://localhost:8000 after")
    print(f"  python3 -m http.server --bind 127.0.0.1 --directory {shlex.quote(str(folder))}")


COMMANDS: dict[str, Callable[..., None]] = {"site": site}
