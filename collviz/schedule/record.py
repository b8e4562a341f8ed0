"""Recording: call the function once per rank, with a stand-in `comm` and symbolic `data`."""

from __future__ import annotations

import io
import sysconfig
import time
import traceback
from contextlib import closing, nullcontext, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from collviz.basics.errors import InputError, Unsupported
from collviz.basics.units import whole_number
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.collectives import block
from collviz.schedule.comm import Comm
from collviz.schedule.lockstep import in_lockstep
from collviz.schedule.piece import PieceTable
from collviz.schedule.problem import Mistake, Problem
from collviz.schedule.rounds import NEVER, rounds_of
from collviz.schedule.schedule import COPY, RECV, Ops, Schedule
from collviz.schedule.source import Site
from collviz.schedule.tape import Tape
from collviz.schedule.watchdog import Watchdog

# A browser has no clock for one thread.
cpu_seconds = getattr(time, "thread_time", time.perf_counter)

MAX_RANKS = 65_536
MAX_VERBS = 10_000_000
_PRINTED_PER_RANK = 4_000
_STEPS_KEPT_OF_A_LOOP = 8
_PACKAGE = str(Path(__file__).parent.parent)
_LIBRARIES = (_PACKAGE, sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<frozen")

# Kept beside the Schedules, which stay plain data that can be sent to ranks.
recorded_from: WeakKeyDictionary[Schedule, Algorithm] = WeakKeyDictionary()


class TooLarge(InputError):
    """The Schedule would have more verbs than the caller allows."""


class _Printed(io.StringIO):
    def write(self, text: str) -> int:
        room = _PRINTED_PER_RANK - self.tell()
        if room >= 0:
            super().write(text if len(text) <= room else text[:room] + "\n… (cut short)")
        return len(text)


def record(
    algorithm: Algorithm,
    ranks: int,
    length: int,
    *,
    max_verbs: int = MAX_VERBS,
    shared: Watchdog | None = None,
) -> Schedule:
    """The Schedule for `length` elements. A mistake in the function becomes its `fault`, not an error.

    Many small recordings in a row can have one `shared` watchdog, to spare a thread for each.
    """
    ranks = whole_number(ranks, "ranks", most=MAX_RANKS)
    length = whole_number(length, "length", least=0, most=2**60)
    settings = algorithm.settings
    collective, length = algorithm.collective.fitted(ranks, length, settings)
    root = whole_number(settings.get("root", 0), "root", least=0, most=ranks - 1) if collective.rooted else 0

    tape = in_lockstep(algorithm, ranks, length, max_verbs) or Tape(ranks, length)
    data = tape.table.piece([(0, length)])
    printed: dict[int, str] = {}
    faults: dict[int, Problem] = {}
    lightest = max_verbs
    with nullcontext(shared) if shared else closing(Watchdog()) as watchdog:
        for rank in range(tape.rank, ranks):
            output, before = _Printed(), tape.verbs
            try:
                with redirect_stdout(output), watchdog:
                    algorithm(Comm(tape, range(ranks)), data)
            except InputError:
                raise
            except (Mistake, Exception, SystemExit) as error:
                faults[rank] = _explain(error, tape, algorithm)
            if output.tell():
                printed[rank] = output.getvalue()
            if rank in faults and faults[rank].kind == "endless_loop":
                tape.finish_rank(_STEPS_KEPT_OF_A_LOOP)
                break
            tape.finish_rank()
            # Judging the ranks to come by the lightest so far refuses early, and spares a busy root.
            lightest = min(lightest, tape.verbs - before)
            if tape.verbs + lightest * (ranks - rank - 1) * (rank >= 3) > max_verbs:
                raise TooLarge(
                    f"{algorithm} on {ranks:,} ranks is too large for this: it has more than "
                    f"{max_verbs:,} sends, receives and copies. Use fewer ranks."
                )

    ops, steps = tape.columns()
    schedule = Schedule(
        name=str(algorithm),
        collective=collective,
        options=settings,
        ranks=ranks,
        length=length,
        root=root,
        ops=_as_signals(ops) if collective.is_barrier else ops,
        steps=steps,
        pieces=tuple(tape.table.pieces),
        scratch=tape.scratch,
        labels=tuple(tape.labels),
        sites=tuple(tape.sites),
        source=algorithm.source,
        cuts=_cuts(tape.table, ranks if collective.has_blocks and not collective.counts else 1),
        printed=printed,
        calls=() if faults else tuple(tape.calls),
    )
    if faults:
        schedule = replace(schedule, fault=_first_fault(schedule, faults))
    if schedule.lossy and schedule.uses_switch:
        _require_exact_sums(schedule)
    recorded_from[schedule] = algorithm
    return schedule


def _as_signals(ops: Ops) -> Ops:
    """In a barrier only the news counts: whatever piece it names, a message tells who has entered."""
    token = np.zeros_like(ops.piece)
    return ops._replace(
        piece=token,
        source=np.where(ops.kind == COPY, token, ops.source),
        reduce=ops.kind == RECV,
        wire=np.zeros_like(ops.wire),
    )


def _require_exact_sums(schedule: Schedule) -> None:
    ops, messages = schedule.ops, schedule.messages
    if ((ops.wire[messages.send] > 0) & (ops.fan[messages.recv] > 0)).any():
        raise Unsupported(
            f"{schedule.name} has a switch add lossy messages, and how a switch would round their sum is not "
            "modelled. Leave out `wire` there, or use allreduce/two_shot."
        )


def effort(algorithm: Algorithm, ranks: int, length: int) -> tuple[int, float]:
    """What recording rank 0 alone takes: its verbs and pieces, and seconds of CPU time."""
    tape, start = Tape(ranks, length), cpu_seconds()
    with (
        closing(Watchdog()) as watchdog,
        suppress(Mistake, Exception, SystemExit),
        redirect_stdout(_Printed()),
        watchdog,
    ):
        algorithm(Comm(tape, range(ranks)), tape.table.piece([(0, length)]))
    seconds = cpu_seconds() - start
    tape.finish_rank()
    return tape.verbs + len(tape.table.pieces), seconds


def _first_fault(schedule: Schedule, faults: dict[int, Problem]) -> Problem:
    """The fault that comes first when the ranks run together, with the number that users see for its step."""
    rounds = rounds_of(schedule)

    def step(rank: int) -> int:
        own = schedule.steps_of(rank)
        reached = rounds.done[own[-1]] if own else 0
        return (rounds.count if reached == NEVER else reached) + 1

    rank = min(faults, key=step)
    fault = faults[rank]
    who = f"Rank {rank}" if fault.kind == "endless_loop" else f"In step {step(rank)}, rank {rank}"
    return replace(fault, what=f"{who} {fault.what}", step=step(rank))


def _cuts(table: PieceTable, blocks: int) -> tuple[int, ...]:
    edges = {edge for spans in table.pieces for span in spans for edge in span if edge < table.length}
    edges.update(block(table.length, blocks, index)[0] for index in range(blocks))
    return tuple(sorted(edges | {0, table.length}))


def _explain(error: BaseException, tape: Tape, algorithm: Algorithm) -> Problem:
    frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    own_file = algorithm.function.__code__.co_filename
    theirs = [
        f for f in frames if f[0].co_filename == own_file or not f[0].co_filename.startswith(_LIBRARIES)
    ]
    if not theirs and error.__context__:
        # The watchdog struck while an earlier error was on its way out of the function.
        return _explain(error.__context__, tape, algorithm)
    site = Site(tape.source(theirs[-1][0]), theirs[-1][1]) if theirs else None
    if not isinstance(error, Mistake):
        error = Mistake("exception", f"raises {type(error).__name__}: {error}", _hint_for(error))
    return Problem(error.kind, error.what, error.hint, tape.rank, site=site)


def _hint_for(error: BaseException) -> str:
    if isinstance(error, IndexError):
        return (
            "Chunks are numbered from 0. If this number is meant to go round a ring, take it `% comm.size`."
        )
    if isinstance(error, NameError):
        return "Check its spelling. If another cell defines it, run that cell first."
    if isinstance(error, TypeError) and "'method' object does not support the context" in str(error):
        return "Write `with comm.step():`, with the brackets."
    if isinstance(error, TypeError) and "Comm." in str(error):
        return (
            "The verbs are comm.send(piece, to=rank), comm.recv(piece, source=rank, reduce=False) and "
            "comm.copy(piece, into=piece, reduce=False)."
        )
    if isinstance(error, TypeError) and "'int' object is not callable" in str(error):
        return "comm.rank and comm.size are numbers, so they take no brackets."
    return ""
