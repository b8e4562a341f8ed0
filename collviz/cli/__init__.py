"""The command line. Command modules import the rest of collviz late, so that --help is quick."""

import sys
from importlib import import_module

import typer

from collviz.schedule.errors import CollvizError, InputError

# Each has a `COMMANDS` mapping from name to function.
_MODULES = [
    "course",
    "algorithms",
    "running",
    "networks",
    "measurements",
    "training",
    "inference",
    "exporting",
    "films",
    "teaching",
]


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Prove, run, watch and cost collective algorithms.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for module in _MODULES:
        commands = import_module(f"collviz.cli.{module}")
        for name, function in commands.COMMANDS.items():
            app.command(name, context_settings=getattr(function, "context_settings", None))(function)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 when all is well, 1 when the algorithm is wrong or the run failed, 2 on bad input."""
    for stream in (sys.stdout, sys.stderr):
        # A legacy Windows code page cannot write µ or ✓, which should not end the command.
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    try:
        build_app()(arguments, prog_name="collviz")
    except CollvizError as error:
        print(f"collviz: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
