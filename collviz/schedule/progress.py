"""Can a Schedule run to its end? If not, who waits for whom?"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from collviz.basics.wording import count
from collviz.schedule.problem import AlgorithmError, Kind, Problem
from collviz.schedule.rounds import NEVER, problem_place, rounds_of, step_number
from collviz.schedule.schedule import COPY, SEND, Schedule

_WAITS_LISTED = 6


def blame(schedule: Schedule, kind: Kind, what: str, hint: str, *ops: int, at: int | None = None) -> Problem:
    """A Problem located at the first of `ops`, in the chunk of position `at` or else of that op."""
    op, spans = ops[0], schedule.spans(ops[0])
    position = spans[0][0] if at is None and spans else at
    chunk = None if position is None else schedule.chunk_at(position)
    rank = int(schedule.ops.rank[op])
    problem = Problem(kind, what, hint, rank, step_number(schedule, op), chunk, schedule.site(op), ops)
    return at_own_line(schedule, problem, op)


def at_own_line(schedule: Schedule, problem: Problem, op: int) -> Problem:
    """If `op` is inside a built-in algorithm, point at the user's call instead: only that can be changed."""
    call = next((call for call in schedule.calls if op in call.ops), None)
    if call is None:
        return problem
    hint = (
        f"This shows in {call.name}, which is correct by itself. Check that it is the right collective here, "
        "that it gets the right group and piece, and that the steps before it did their part."
    )
    return replace(problem, site=call.site, hint=hint)


def obstacle(schedule: Schedule) -> Problem | None:
    """What keeps the Schedule from running to its end, whatever it computes."""
    return schedule.fault or _unequal_lengths(schedule) or _stuck(schedule)


def require_runnable(schedule: Schedule) -> Schedule:
    """The Schedule itself, or an AlgorithmError with the checker's explanation."""
    if problem := obstacle(schedule):
        raise AlgorithmError(problem)
    return schedule


def _unequal_lengths(schedule: Schedule) -> Problem | None:
    messages, moves = schedule.messages, rounds_of(schedule).moves
    room = schedule.piece_lengths[schedule.ops.piece[messages.recv]]
    unequal = [m for m in np.flatnonzero(room != messages.length) if moves[messages.send[m]] != NEVER]
    if not unequal:
        return None
    m = min(unequal, key=lambda m: moves[messages.send[m]])
    send, recv = int(messages.send[m]), int(messages.recv[m])
    what = (
        f"In {problem_place(schedule, recv)}, rank {messages.src[m]} sends "
        f"{count(messages.length[m], 'element')} ({schedule.describe(schedule.spans(send))}, on line "
        f"{schedule.site(send).line}), but rank {messages.dst[m]} receives them into "
        f"{count(room[m], 'element')} ({schedule.describe(schedule.spans(recv))})."
    )
    hint = (
        "Both ends must name pieces of the same length. Chunks differ in length when the vector does not "
        "divide evenly, so the two ends usually have to name the same chunk."
    )
    if schedule.collective.name == "alltoallv":
        hint = "A rank cuts what it sends by its row of the counts, and what it receives by its column."
    return blame(schedule, "unequal_lengths", what, hint, recv, send)


def _stuck(schedule: Schedule) -> Problem | None:
    rounds, ops = rounds_of(schedule), schedule.ops
    if rounds.complete:
        return None
    waiting = [
        op
        for step, (posted, done) in enumerate(zip(rounds.posted, rounds.done, strict=True))
        if posted != NEVER and done == NEVER
        for op in schedule.ops_of(step)
        if ops.kind[op] != COPY and rounds.moves[op] == NEVER
    ]
    if unmatched := [op for op in waiting if schedule.partner[op] < 0]:
        return _unmatched(
            schedule, min(unmatched, key=lambda op: (rounds.posted[ops.step[op]], ops.kind[op]))
        )
    return _deadlock(schedule, _cycle(schedule, waiting))


def _cycle(schedule: Schedule, waiting: list[int]) -> list[int]:
    """Follow the waits from the first stuck rank until one comes round again."""
    wait_of = {int(schedule.ops.rank[op]): op for op in reversed(waiting)}
    path: dict[int, int] = {}
    rank = int(schedule.ops.rank[waiting[0]])
    while rank not in path:
        path[rank] = wait_of[rank]
        rank = int(schedule.ops.peer[path[rank]])
    return list(path.values())[list(path).index(rank) :]


def _waits(schedule: Schedule, op: int) -> str:
    rank, peer, piece = schedule.ops.rank[op], schedule.ops.peer[op], schedule.describe(schedule.spans(op))
    action = "receive" if schedule.ops.kind[op] == SEND else "send"
    return f"rank {rank} waits for rank {peer} to {action} {piece}"


def _deadlock(schedule: Schedule, cycle: list[int]) -> Problem:
    # The circle closes when its last rank starts to wait, and that is the step to name.
    last = cycle.index(max(cycle, key=lambda op: step_number(schedule, op)))
    cycle = cycle[last:] + cycle[:last]
    same_line = len({schedule.site(op) for op in cycle}) == 1
    waits = [
        _waits(schedule, op) + ("" if same_line else f" (line {schedule.site(op).line})") for op in cycle
    ]
    if len(waits) > _WAITS_LISTED:
        waits[3:-1] = [f"and so on through {len(waits) - 4} more ranks"]
    what = f"In {problem_place(schedule, cycle[0])}, {'; '.join(waits)}. None of them can go on."
    kinds = {int(schedule.ops.kind[op]) for op in cycle}
    if schedule.steps.bare[schedule.ops.step[cycle]].all() and len(kinds) == 1:
        verb, other = ("send", "receives") if kinds == {SEND} else ("receive", "sends")
        hint = (
            f"Each of these ranks starts with a {verb}, which waits until the peer {other}. If the send "
            "and the receive are meant to happen at once, put them in one `with comm.step():` block."
        )
    else:
        hint = (
            "Each rank waits for something that its peer would do only later. Make the two ends of every "
            "message come in the same order, or post them in the same step."
        )
    return blame(schedule, "deadlock", what, hint, *cycle)


def _unmatched(schedule: Schedule, op: int) -> Problem:
    ops = schedule.ops
    rank, peer, sending = ops.rank[op], ops.peer[op], ops.kind[op] == SEND
    theirs = (ops.rank == peer) & (ops.kind != COPY) & (ops.kind != ops.kind[op])
    matched = int(np.count_nonzero(theirs & (ops.peer == rank)))
    does, to, peer_does, back = (
        ("sends", "to", "receives", "from") if sending else ("waits for", "from", "sends", "to")
    )
    amount = f"only {count(matched, 'message')}" if matched else "nothing"
    what = (
        f"In {problem_place(schedule, op)}, rank {rank} {does} {schedule.describe(schedule.spans(op))} {to} "
        f"rank {peer}, but rank {peer} {peer_does} {amount} {back} rank {rank}, so rank {rank} waits forever."
    )
    if len(strays := np.flatnonzero(theirs & (schedule.partner < 0))):
        stray = strays[0]
        what += (
            f" On line {schedule.site(stray).line}, rank {peer} {peer_does} {back} rank {ops.peer[stray]}."
        )
    hint = (
        "Every rank runs this same function, and each send needs a receive on the other rank that names "
        "the sender as its source."
    )
    if schedule.uses_switch:
        hint += (
            " A switch changes nothing in that: each rank that a multicast lists receives it from the sender, "
            "and each rank that a sum lists sends its part to the receiver."
        )
    return blame(schedule, "unreceived" if sending else "unsent", what, hint, op)
