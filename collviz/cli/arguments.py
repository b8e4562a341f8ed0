"""Arguments that several commands take, and the readers for them."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.job_files import refuse_job_path
from collviz.cli.user_code import is_file_reference, load_object

if TYPE_CHECKING:
    from collviz.schedule.algorithm import Algorithm

Alg = Annotated[str, typer.Argument(metavar="ALG", help="collective/name, or file.py:function.")]
Ranks = Annotated[int, typer.Option("--ranks", "-p", help="Number of ranks.")]
Size = Annotated[str, typer.Option("--size", help="Bytes of the whole vector, such as 4096 or 25MiB.")]
Dtype = Annotated[str, typer.Option("--dtype", help="Type of the elements.")]
Options = Annotated[
    list[str] | None,
    typer.Option("--option", metavar="NAME=VALUE", help="Set an option of the algorithm, such as root=2."),
]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON, in bytes and seconds.")]


def load_algorithm(name: str, options: list[str] | None = None) -> Algorithm:
    """The algorithm that ALG names, with --option applied."""
    from collviz.algorithms.lookup import get_algorithm

    refuse_job_path(Path(name))
    algorithm = get_algorithm(load_object(name) if is_file_reference(name) else name)
    return algorithm.options(**parse_options(options))


def load_algorithms(names: list[str], options: list[str] | None = None) -> list[Algorithm]:
    """Several algorithms, each given those options that it has. Every option must suit at least one."""
    algorithms, parsed = [load_algorithm(name) for name in names], parse_options(options)
    known = {"wire", *(name for algorithm in algorithms for name in algorithm.settings)}
    for name in parsed.keys() - known:
        raise unknown_name("option", name, sorted(known))
    return [
        a.options(**{name: parsed[name] for name in parsed.keys() & {"wire", *a.settings}})
        for a in algorithms
    ]


def parse_options(options: list[str] | None) -> dict[str, Any]:
    parsed = {}
    for option in options or []:
        name, equals, text = option.partition("=")
        if not equals or not name.strip():
            raise InputError(f"Write --option as NAME=VALUE, such as root=2, not {option!r}.")
        parsed[name.strip().replace("-", "_")] = _literal(text.strip())
    return parsed


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError):
        return text
