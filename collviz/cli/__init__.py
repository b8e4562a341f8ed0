"""The command line. Command modules import the rest of collviz late, so that --help is quick."""

import sys
from importlib import import_module
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup

from collviz.basics.errors import CollvizError, InputError
from collviz.basics.wording import printable
from collviz.cli.streams import OutputLost, guarded_errors, guarded_output

# What a shell reports for a program whose reader, such as `head`, has left.
_CLOSED_PIPE = 141
# Each has a `COMMANDS` mapping from name to function.
_MODULES = [
    "course",
    "algorithms",
    "running",
    "simulate",
    "networks",
    "logs",
    "measurements",
    "diagnose",
    "training",
    "plan",
    "inference",
    "exporting",
    "films",
    "teaching",
    "site",
    "slides",
]


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            # Typer hands a usage error to Rich, and it may quote a file's name. Its class differs by version.
            if hasattr(error, "format_message") and hasattr(error, "message"):
                error.message = printable(error.message)
            raise


def build_app() -> typer.Typer:
    app = typer.Typer(
        cls=_Commands,
        help="Prove, run, watch and cost collective algorithms.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for module in _MODULES:
        commands = import_module(f"collviz.cli.{module}")
        for name, function in commands.COMMANDS.items():
            kind, settings = (getattr(function, key, None) for key in ("command_class", "context_settings"))
            app.command(name, cls=kind, context_settings=settings)(function)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 when all is well, 1 when the algorithm is wrong or the run failed, 2 on bad input."""
    with guarded_errors():
        try:
            with guarded_output():
                build_app()(arguments, prog_name="collviz")
        except CollvizError as error:
            _fail(str(error), 2 if isinstance(error, InputError) else 1)
        except OutputLost as lost:
            if isinstance(lost.__cause__, BrokenPipeError):
                sys.exit(_CLOSED_PIPE)
            _fail(f"Cannot write the output: {lost}.", 2)
        except MemoryError:
            _fail("Out of memory. Use fewer ranks or less data, or raise the limit (ulimit -v).", 1)
        except OSError as error:
            _fail(str(error), 1)


def _fail(message: str, status: int) -> NoReturn:
    print(f"collviz: {message}", file=sys.stderr)
    sys.exit(status)
