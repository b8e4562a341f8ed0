"""`collviz list`, `check`, `trace` and `score`."""

from collections.abc import Callable
from dataclasses import asdict
from textwrap import fill
from typing import Annotated, Any

import typer

from collviz.basics.errors import InputError
from collviz.basics.units import element_count, format_size, itemsize
from collviz.basics.wording import count
from collviz.cli.arguments import Alg, Dtype, Json, Options, Ranks, Size, load_algorithm, load_algorithms
from collviz.cli.output import print_json, print_table

MAX_TRACED_VERBS = 2_000_000
MAX_TABLE_ROWS = 1_000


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
    rows = [
        (a.name, ", ".join(a.settings), about.idea.partition(". ")[0].rstrip(".")) for a, about in described
    ]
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
    if json:
        problems = [
            {"kind": p.kind, "message": p.message, "rank": p.rank, "step": p.step, "chunk": p.chunk}
            | {"line": p.site and p.site.line}
            for p in verdict.problems
        ]
        case = verdict.schedule
        failing = {"ranks": case.ranks, "length": case.length} if case and problems else {}
        print_json(
            {
                "ok": verdict.ok,
                "problems": problems,
                **failing,
                "scope": verdict.scope,
                "printed": verdict.printed,
            }
        )
    if not verdict.ok and verdict.problems[0].kind == "unsupported":
        raise InputError(verdict.problems[0].what)
    if not json:
        print(verdict)
    raise typer.Exit(0 if verdict.ok else 1)


def trace(
    alg: Alg, ranks: Ranks, size: Size, dtype: Dtype = "float32", option: Options = None, json: Json = False
) -> None:
    """List every message that an algorithm sends."""
    from collviz.schedule.judgement import is_too_large
    from collviz.schedule.progress import require_runnable
    from collviz.schedule.record import record
    from collviz.schedule.repair import explain
    from collviz.schedule.rounds import step_number

    algorithm, length, width = load_algorithm(alg, option), element_count(size, dtype), itemsize(dtype)
    schedule = require_runnable(record(algorithm, ranks, length, max_verbs=MAX_TRACED_VERBS))
    unchecked = is_too_large(schedule)
    problems = () if unchecked else explain(schedule)
    columns = zip(*(column.tolist() for column in schedule.messages), strict=True)
    messages = [
        {
            "step": step_number(schedule, send),
            "label": schedule.label(schedule.ops.step[send]),
            "src": src,
            "dst": dst,
            "bytes": elements * width,
            "piece": schedule.describe(schedule.spans(send)),
            "reduce": bool(schedule.ops.reduce[recv]),
        }
        for send, recv, src, dst, elements in columns
    ]
    messages.sort(key=lambda message: message["step"])
    if json:
        case = {"algorithm": str(algorithm), "ranks": ranks, "bytes": length * width}
        print_json({**case, "correct": None if unchecked else not problems, "messages": messages})
    else:
        if problems:
            print(f"✗ {algorithm} gives a wrong result with {schedule.case}.\n\n{problems[0]}\n")
        if unchecked:
            print(f"{algorithm} was not checked: {schedule.case} is too large a case for the checker.\n")
        _print_messages(messages)
    raise typer.Exit(1 if problems else 0)


def _print_messages(messages: list[dict[str, Any]]) -> None:
    rows = [
        (
            m["step"],
            m["label"],
            m["src"],
            m["dst"],
            m["piece"],
            f"{m['bytes']:,}",
            "adds" if m["reduce"] else "keeps",
        )
        for m in messages[:MAX_TABLE_ROWS]
    ]
    print_table(["step", "phase", "from", "to", "piece", "bytes", "receiver"], rows, align="rlrrlrl")
    cut = f" The first {MAX_TABLE_ROWS:,} are shown; --json gives all." if len(messages) > len(rows) else ""
    print(
        f"\n{count(len(messages), 'message')}, {format_size(sum(m['bytes'] for m in messages))} in all.{cut}"
    )


def score(
    algs: Annotated[
        list[str], typer.Argument(metavar="ALG...", help="collective/name, or file.py:function.")
    ],
    ranks: Ranks,
    size: Annotated[str | None, typer.Option("--size", help="Bytes of the whole vector.")] = None,
    dtype: Dtype = "float32",
    option: Options = None,
    json: Json = False,
) -> None:
    """Count rounds, bytes and scratch memory, beside the lower bounds."""
    from collviz.algorithms.scorecard import FOOTNOTE, HEADER, LEGEND, scorecard

    cards = scorecard(load_algorithms(algs, option), ranks, size, dtype=dtype)
    if json:
        print_json([asdict(card) for card in cards])
    else:
        print(f"{cards.title}\n")
        if cards.warning:
            print(fill(f"✗ {cards.warning}", 100), end="\n\n")
        print_table(HEADER, cards.rows())
        print(f"{FOOTNOTE}\n\n{fill(LEGEND, 100)}")
    raise typer.Exit(0 if all(card.correct for card in cards) else 1)


COMMANDS: dict[str, Callable[..., None]] = {
    "list": list_algorithms,
    "check": check,
    "trace": trace,
    "score": score,
}
