"""Writes docs/reference.md from the code: ./run python docs/make_reference.py"""

import inspect
from pathlib import Path
from typing import Any

import typer

import collviz
from collviz.cli import build_app
from collviz.hardware.presets import NetworkOptions

PAGE = Path(__file__).with_name("reference.md")
NETWORK_OPTIONS = [f"`--{name.replace('_', '-')}`" for name in NetworkOptions.__annotations__]
MADE_BY_USERS = {"Cluster", "Link", "World", "Decoder", "JobTimeline", "Span", "Call", "Held"}
OPENING = """\
<!-- Made by docs/make_reference.py from the code. Edit the docstrings, and run it again. -->
# Reference

The public interface is what this page lists, the attributes and methods of results that the manual describes,
[`collviz.course`](exercises.md), [`collviz.film`](films.md#changing-a-film) and
[`collviz.runtime.launcher.join`](backends.md#several-machines). Other modules may change.
`help(cv.NAME)` and `collviz COMMAND --help` say more, and editors and type checkers see every signature.
A name without parameters is an error or a type, for `except`, `isinstance` and annotations.

## Quantities

`size` is the bytes of the whole vector, which is float32 unless `dtype` is given. `latency` is seconds per message, and
`bandwidth` is bytes per second in one direction. Each also takes text with a unit.

| Kind | Examples | Notes |
|---|---|---|
| size | `4096`, `25MiB`, `25 MB`, `128M` | MB is 10⁶ and MiB is 2²⁰. A lone letter is binary, as in nccl-tests. |
| time | `2us`, `2 µs`, `1.5ms` | |
| bandwidth | `400Gb/s`, `400 Gbps`, `50GB/s` | A small b is bits. `400G` is refused, since it could be either. |
"""
COMMANDS = f"""\
## Commands

`ALG` is `collective/name` or `file.py:function`. `--json` prints JSON alone on standard output, in bytes and seconds.
The exit status is 0 when all is well, 1 when the algorithm is wrong or the run failed, and 2 for bad input.

The [network options](networks.md) are {" ".join(NETWORK_OPTIONS)}.
"""


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def function_row(name: str) -> str:
    item: Any = getattr(collviz, name)
    summary = (inspect.getdoc(item) or "").partition("\n\n")[0]
    if isinstance(item, type) and name not in MADE_BY_USERS:
        return f"| `{name}` | {cell(summary)} |"
    signature = inspect.signature(item)
    bare = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    call = signature.replace(parameters=bare, return_annotation=signature.empty)
    return f"| **`{name}`**`{cell(str(call))}` | {cell(summary)} |"


def command_row(name: str, command: Any) -> str:
    arguments = [p.metavar or p.name.upper() for p in command.params if p.param_type_name == "argument"]
    options = [f"`{max(p.opts, key=len)}`" for p in command.params if p.param_type_name == "option"]
    if set(NETWORK_OPTIONS) <= set(options):
        options = [option for option in options if option not in NETWORK_OPTIONS] + [
            "and the network options"
        ]
    summary = command.help.partition("\n\n")[0]
    return f"| `{cell(' '.join([name, *arguments]))}` | {cell(summary)} | {' '.join(options)} |"


def page() -> str:
    app: Any = typer.main.get_command(build_app())
    functions = [
        "## Python",
        "",
        "| `cv.` | What it does |",
        "|---|---|",
        *map(function_row, collviz.__all__),
    ]
    commands = ["| `collviz` | What it does | Options |", "|---|---|---|"]
    commands += [command_row(name, command) for name, command in app.commands.items()]
    return "\n".join([OPENING, *functions, "", COMMANDS, *commands, ""])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
