"""`collviz list`, `check`, `trace` and `score`."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

import typer

from collviz.basics.errors import InputError
from collviz.basics.report import Part, Report, Table
from collviz.basics.units import element_count, format_size, itemsize
from collviz.basics.wording import count
from collviz.cli.arguments import Alg, Dtype, Json, Options, Ranks, load_algorithm, load_algorithms
from collviz.cli.output import print_json, print_table, show

MAX_TRACED_VERBS = 2_000_000
MAX_TABLE_ROWS = 1_000
AnySize = Annotated[
    str | None, typer.Option("--size", help="Bytes of the whole vector, such as 4096 or 25MiB.")
]


def list_algorithms(
    collective: Annotated[str | None, typer.Argument(help="Only this collective.")] = None, json: Json = False
) -> None:
    """List the built-in algorithms."""
    from collviz.algorithms.lookup import catalogue

    described = [(algorithm, algorithm.about) for algorithm in catalogue(collective) if algorithm.about]
    if json:
        print_json(
            [
                {"algorithm": algorithm.name, "options": algorithm.settings, "cost": about.cost.summary}
                | {"idea": about.idea, "restrictions": about.restrictions, "source": about.source}
                for algorithm, about in described
            ]
        )
        return
    rows = [(a.name, ", ".join(a.settings), about.idea) for a, about in described]
    print_table(["algorithm", "options", "idea"], rows, align="lll")


def check(
    alg: Alg,
    ranks: Annotated[int | None, typer.Option("--ranks", "-p", help="Only this number of ranks.")] = None,
    option: Options = None,
    json: Json = False,
) -> None:
    """Prove an algorithm correct, or explain its mistake."""
    from collviz.algorithms import checking

    verdict = checking.check(load_algorithm(alg, option), ranks)
    refused = not verdict.ok and verdict.problems[0].kind == "unsupported"
    if json or not refused:
        show(verdict.report(), json)
    if refused:
        raise InputError(verdict.problems[0].what)
    raise typer.Exit(0 if verdict.ok else 1)


def trace(
    alg: Alg,
    ranks: Ranks,
    size: AnySize = None,
    dtype: Dtype = "float32",
    option: Options = None,
    json: Json = False,
) -> None:
    """List every message that an algorithm sends."""
    from collviz.schedule.judgement import is_too_large
    from collviz.schedule.progress import require_runnable
    from collviz.schedule.record import record
    from collviz.schedule.repair import explain
    from collviz.schedule.rounds import step_number

    algorithm, width = load_algorithm(alg, option), itemsize(dtype)
    if size is None and algorithm.collective.needs_size(algorithm.settings):
        raise InputError(f"{algorithm} needs --size, such as --size 4KiB.")
    length = 1 if size is None else element_count(size, dtype)
    schedule = require_runnable(record(algorithm, ranks, length, max_verbs=MAX_TRACED_VERBS))
    unchecked = is_too_large(schedule)
    problems = () if unchecked else explain(schedule)
    sizes, ops = schedule.message_bytes(width), schedule.ops

    def receiver(send: int, recv: int) -> str:
        verb = "hears" if schedule.collective.is_barrier else "adds" if ops.reduce[recv] else "keeps"
        return verb + " (summed in the switch)" * bool(ops.fan[recv]) + " (multicast)" * bool(ops.fan[send])

    send_recv_src_dst = (column.tolist() for column in schedule.messages[:4])
    columns = zip(*send_recv_src_dst, sizes.tolist(), strict=True)
    messages = [
        {
            "step": step_number(schedule, send),
            "label": schedule.label(schedule.ops.step[send]),
            "src": src,
            "dst": dst,
            "bytes": round(sent),
            "piece": schedule.describe(schedule.spans(send)),
            "reduce": bool(schedule.ops.reduce[recv]),
            "receiver": receiver(send, recv),
        }
        for send, recv, src, dst, sent in columns
    ]
    messages.sort(key=lambda message: message["step"])
    figures = {"algorithm": str(algorithm), "ranks": ranks, "bytes": schedule.length * width}
    figures |= {"correct": None if unchecked else not problems, "messages": messages}
    if problems:
        warning = f"{algorithm} gives a wrong result with {schedule.case}.\n\n{problems[0]}"
    else:
        warning = (
            f"{algorithm} was not checked: {schedule.case} is too large a case for the checker." * unchecked
        )
    table = _message_table(messages, round(sizes[schedule.leaves].sum()))
    show(Report("", table, [warning], figures, "bad" if problems else "plain"), json)
    raise typer.Exit(1 if problems else 0)


def _message_table(messages: list[dict[str, Any]], sent: int) -> list[Part]:
    rows = [
        (
            m["step"],
            m["label"],
            m["src"],
            m["dst"],
            m["piece"],
            f"{m['bytes']:,}",
            m["receiver"],
        )
        for m in messages[:MAX_TABLE_ROWS]
    ]
    cut = f" The first {MAX_TABLE_ROWS:,} are shown; --json gives all." if len(messages) > len(rows) else ""
    return [
        Table(["step", "phase", "from", "to", "piece", "bytes", "receiver"], rows, "rlrrlrl"),
        f"{count(len(messages), 'message')}, {format_size(sent)} in all.{cut}",
    ]


def score(
    algs: Annotated[
        list[str], typer.Argument(metavar="ALG...", help="collective/name, or file.py:function.")
    ],
    ranks: Ranks,
    size: AnySize = None,
    dtype: Dtype = "float32",
    option: Options = None,
    json: Json = False,
) -> None:
    """Count rounds, bytes and scratch memory, beside the lower bounds."""
    from collviz.algorithms.scorecard import scorecard

    cards = scorecard(load_algorithms(algs, option), ranks, size, dtype=dtype)
    if json:
        print_json([asdict(card) for card in cards])
    else:
        show(cards.report())
    raise typer.Exit(0 if all(card.correct for card in cards) else 1)


COMMANDS: dict[str, Callable[..., None]] = {
    "list": list_algorithms,
    "check": check,
    "trace": trace,
    "score": score,
}
