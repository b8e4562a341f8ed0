"""`collviz lab` and `doctor`."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from typing import Annotated

import typer

from collviz.basics.errors import InputError
from collviz.basics.files import make_folder
from collviz.cli.arguments import Json
from collviz.cli.output import show

DEFAULT_FOLDER = "collviz-lessons"


def lab(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FOLDER] [JUPYTER OPTIONS]",
            help=f"Where to keep your copies (default: {DEFAULT_FOLDER}). Options such as --port go to JupyterLab.",
        ),
    ] = None,
    copy_only: Annotated[bool, typer.Option("--copy-only", help="Do not start JupyterLab.")] = False,
) -> None:
    """Copy the lessons to a folder, never over your edits, and open JupyterLab."""
    from collviz.course.folder import copy_lessons, notebooks

    options = list(arguments or [])
    folder = make_folder(options.pop(0) if options and not options[0].startswith("-") else DEFAULT_FOLDER)
    for name in copy_lessons(folder):
        print(f"Kept your edited {name}. To get the current version, rename yours and run this again.")
    print(f"The lessons are in {folder.resolve()}", flush=True)
    if copy_only:
        return
    if find_spec("jupyterlab") is None:
        raise InputError("JupyterLab is not installed. Run: pip install jupyterlab")
    command = [sys.executable, "-m", "jupyterlab", f"--LabApp.default_url=/lab/tree/{notebooks()[0].name}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0 and "--allow-root" not in options:
        command.append("--allow-root")
    os.chdir(folder)
    # Another `python3` kernel in the user's home folder would not have collviz.
    os.environ.setdefault("JUPYTER_PREFER_ENV_PATH", "1")
    if os.name != "nt":
        os.execv(sys.executable, command + options)
    signal.signal(signal.SIGINT, lambda *_: None)
    raise typer.Exit(subprocess.call(command + options))


lab.context_settings = {"ignore_unknown_options": True}  # type: ignore[attr-defined]


def doctor(json: Json = False) -> None:
    """Show what this machine can run, and how to get the rest."""
    from collviz.course import checkup

    result = checkup.doctor()
    report = result.report()
    # The verdict comes last, where students are told to look for it.
    show(replace(report, headline="", parts=[*report.parts, f"{report.headline}."]), json)
    raise typer.Exit(0 if result.ok else 1)


COMMANDS: dict[str, Callable[..., None]] = {"lab": lab, "doctor": doctor}
