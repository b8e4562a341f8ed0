"""Compares the end of a symbolic execution with the goal, and traces each difference to its cause."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from collviz.basics.wording import numbered
from collviz.schedule.contents import Content, Execution, Segment, Term
from collviz.schedule.problem import Problem
from collviz.schedule.progress import at_own_line, blame, obstacle
from collviz.schedule.rounds import problem_place, rounds_of, step_number
from collviz.schedule.schedule import COPY, RECV, SEND, Schedule
from collviz.schedule.source import Site

# Wrong algorithms are wrong in many places for few reasons, and tracing each place is slow.
_PLACES_TRACED = 200
_LANDING_HINT = (
    "A message does not say which chunk it is: it lands wherever the receiver says. Compare the chunk that "
    "is sent in this step with the one that is received into: either may be the wrong one."
)
_SUMMING_HINT = (
    "Receiving from a list of ranks adds what they send, so all must send the very chunk that is received into. "
    "To get a different chunk from each, receive from each in turn."
)


class _Wrong(NamedTuple):
    """Elements from `position` on, at the end, that hold `content` where they should hold `wanted`."""

    rank: int
    position: int
    content: Content
    wanted: dict[Term, int]


class _Hop(NamedTuple):
    """`content` as it lay at `position`."""

    content: Content
    position: int

    def times(self, rank: int, element: int) -> int:
        return self.content.terms.get((rank, element - self.position), 0)

    @property
    def before(self) -> _Hop:
        assert self.content.before is not None
        return _Hop(self.content.before, self.position)

    @property
    def incoming(self) -> _Hop:
        assert self.content.incoming is not None
        return _Hop(self.content.incoming, self.position + self.content.moved)

    @property
    def ingredients(self) -> list[_Hop]:
        if self.content.op < 0:
            return []
        return [self.before, self.incoming] if self.content.added else [self.incoming]


def diagnose(schedule: Schedule) -> tuple[Problem, ...]:
    """The first mistake of each kind, likeliest cause first. None at all is a proof."""
    if problem := obstacle(schedule):
        return (problem,)
    execution = Execution(schedule).run()
    wrong_places = list(islice(_wrong_places(execution), _PLACES_TRACED))
    if not wrong_places and not execution.unset_uses:
        return ()
    if schedule.collective.is_barrier:
        return (_early(execution, wrong_places[0]),)
    slip = _first_slip(schedule)
    if execution.unset_uses:
        unset = _unset(schedule, *execution.unset_uses[0])
        return (slip if slip and (slip.step or 0) < (unset.step or 0) else unset,)
    if slip:
        return (slip,)
    found = [problem for wrong in wrong_places for problem in _causes(execution, wrong)]
    found.sort(key=lambda problem: (problem.kind == "lost", problem.step))
    first = {problem.kind: problem for problem in reversed(found)}
    if "misplaced" in first:
        # Whatever went to the wrong place is also missing from the right one, which is no news.
        return (first["misplaced"],)
    problems = [problem for problem in found if first[problem.kind] is problem]
    if "lost" in first and "overwritten" in first and _adds_before(schedule, first["overwritten"]):
        # Replacing after a phase of adding is usual. The likelier mistake is that the adding fell short.
        problems.sort(key=lambda problem: problem.kind == "overwritten")
    return tuple(problems)


def is_right(schedule: Schedule) -> bool:
    """Whether `diagnose` would find nothing, without the work of explaining."""
    if schedule.fault or not rounds_of(schedule).complete or obstacle(schedule):
        return False
    execution = Execution(schedule).run()
    return not execution.unset_uses and not any(_wrong_places(execution))


def _adds_before(schedule: Schedule, problem: Problem) -> bool:
    op = problem.ops[0]
    return bool(schedule.ops.reduce[:op][schedule.ops.rank[:op] == problem.rank].any())


def _wrong_places(execution: Execution) -> Iterator[_Wrong]:
    for rank, memory in enumerate(execution.memories):
        for goal in execution.schedule.goals(rank):
            wanted = {(source, goal.shift): 1 for source in goal.ranks}
            for start, _, content in memory.read(goal.start, goal.stop):
                if content.terms != wanted:
                    yield _Wrong(rank, start, content, wanted)


def _causes(execution: Execution, wrong: _Wrong) -> Iterator[Problem]:
    schedule = execution.schedule
    end, terms = _Hop(wrong.content, wrong.position), wrong.content.terms
    # A rank's untouched input is not misplaced: the right data just never came.
    strays = [term for term in terms if term not in wrong.wanted and wrong.content.op >= 0]
    if strays:
        yield _misplaced(schedule, wrong, end, strays[0][0], wrong.position + strays[0][1])
        return
    if doubled := [term for term, times in terms.items() if times > 1]:
        yield _doubled(schedule, end, doubled[0][0], wrong.position + doubled[0][1])
    if missing := [term for term in wrong.wanted if term not in terms]:
        yield _overwritten(schedule, end, missing) or _lost(execution, wrong, [rank for rank, _ in missing])


def _chunk(schedule: Schedule, position: int) -> str:
    if position >= schedule.length:
        return "scratch"
    return "vector" if len(schedule.cuts) == 2 else f"chunk {schedule.chunk_at(position)}"


def _action(schedule: Schedule, hop: _Hop) -> str:
    """'In step 2, rank 1 adds rank 0's chunk 3 to its own chunk 3'."""
    op = hop.content.op
    owner = "its" if schedule.ops.kind[op] == COPY else f"rank {schedule.ops.peer[op]}'s"
    source, target = _chunk(schedule, hop.incoming.position), _chunk(schedule, hop.position)
    if source == target != "scratch" and hop.content.moved:
        source, target = f"element {hop.incoming.position}", f"element {hop.position}"
    source = f"{owner} {source}"
    if schedule.ops.kind[op] == RECV and schedule.ops.fan[op]:
        deed = (
            f"adds the switch's sum, which includes {source}, to its own {target}"
            if schedule.ops.reduce[op - schedule.ops.leads[op::-1].argmax()]
            else f"replaces its {target} with the switch's sum, which includes {source}"
        )
        return f"In {problem_place(schedule, op)}, rank {schedule.ops.rank[op]} {deed}"
    deed = (
        f"adds {source} to its own {target}" if hop.content.added else f"replaces its {target} with {source}"
    )
    return f"In {problem_place(schedule, op)}, rank {schedule.ops.rank[op]} {deed}"


def _unset(schedule: Schedule, op: int, position: int) -> Problem:
    ops = schedule.ops
    read = schedule.pieces[ops.source[op]] if ops.kind[op] == COPY else ()
    if ops.kind[op] == SEND or any(start <= position < stop for start, stop in read):
        deed = "sends" if ops.kind[op] == SEND else "copies"
        hint = "A rank can pass on only what it started with or has received in an earlier step."
    else:
        deed = "adds to"
        hint = "Unset memory is not zero. The first receive or copy into it must replace, not add."
    what = (
        f"In {problem_place(schedule, op)}, rank {ops.rank[op]} {deed} its {_chunk(schedule, position)}, "
        "but nothing has been put there yet."
    )
    return blame(schedule, "unset", what, hint, op, at=position)


def _first_slip(schedule: Schedule) -> Problem | None:
    """The first write into a wrong chunk. Later steps may overwrite it, so the end need not show it."""
    if schedule.collective.exchanges:
        return None
    mixed: list[_Hop] = []
    shifted: list[_Hop] = []
    brought_home: list[_Hop] = []

    def watch(op: int, segment: Segment) -> None:
        hop, shifts = _Hop(segment.content, segment.start), {shift for _, shift in segment.content.terms}
        if len(shifts) > 1:
            mixed.append(hop)
        elif segment.start < schedule.length and shifts - {0}:
            shifted.append(hop)
        elif schedule.ops.kind[op] == COPY and segment.start != hop.incoming.position < schedule.length:
            brought_home.append(hop)

    Execution(schedule).run(watch)
    # An algorithm that copies chunks back into place keeps them elsewhere on purpose.
    suspects = mixed + ([] if brought_home else shifted)
    if not suspects:
        return None
    hop = min(suspects, key=lambda hop: step_number(schedule, hop.content.op))
    outcome = (
        "Those are different elements of the vector" if hop.content.added else "It does not belong there"
    )
    what = f"{_action(schedule, hop)}. {outcome}."
    hint = _SUMMING_HINT if schedule.ops.fan[hop.content.op] > 1 else _LANDING_HINT
    return blame(schedule, "misplaced", what, hint, hop.content.op, at=hop.position)


def _lost_before_leaving(schedule: Schedule, wrong: _Wrong, end: _Hop) -> Problem | None:
    """An all-to-all's block is fetched from the right place, but something else has landed there first."""
    (source, shift), op, sent = next(iter(wrong.wanted)), end.content.op, end.incoming
    from_its_home = schedule.ops.peer[op] == source and sent.position == wrong.position + shift
    if end.content.added or not from_its_home or sent.content.op < 0:
        return None
    what = (
        f"{_action(schedule, sent)}, before the block that was there has left. So in "
        f"{problem_place(schedule, op)} it sends rank {wrong.rank} the newcomer, and its own block is lost."
    )
    hint = "Send a block no later than the step that receives into its place, or keep a copy in scratch."
    return blame(schedule, "overwritten", what, hint, sent.content.op, at=sent.position)


def _misplaced(schedule: Schedule, wrong: _Wrong, end: _Hop, rank: int, element: int) -> Problem:
    if schedule.collective.exchanges and (early := _lost_before_leaving(schedule, wrong, end)):
        return early
    path = [end]
    while path[-1].ingredients:
        path.append(next(hop for hop in path[-1].ingredients if hop.times(rank, element)))
    # From the end back to the start, the writes that moved this contribution to another position.
    moves = [hop for hop, source in pairwise(path) if source.position != hop.position]
    if schedule.collective.exchanges:
        culprit = end
    else:
        astray = []
        for hop in moves:
            if hop.position == element:
                break
            if hop.position < schedule.length:
                astray.append(hop)
        culprit = astray[-1] if astray else end
    home, place = _chunk(schedule, element), _chunk(schedule, wrong.position)
    if home == place and element != wrong.position:
        home, place = f"element {element}", f"element {wrong.position}"
    what = f"{_action(schedule, culprit)}. As a result, rank {wrong.rank} ends with rank {rank}'s {home} in its {place}"
    if schedule.collective.exchanges:
        source, shift = next(iter(wrong.wanted))
        what += f", where rank {source}'s {_chunk(schedule, wrong.position + shift)} belongs"
        hint = "On rank r, block j must end as the block r of rank j."
        if schedule.collective.counts:
            hint += " Rank r cuts what it sends by row r of the counts, and what it receives by column r."
    else:
        hint = _LANDING_HINT
    return blame(schedule, "misplaced", what + ".", hint, culprit.content.op, at=culprit.position)


def _doubled(schedule: Schedule, hop: _Hop, rank: int, element: int) -> Problem:
    while earlier := [source for source in hop.ingredients if source.times(rank, element) > 1]:
        hop = earlier[0]
    what = (
        f"{_action(schedule, hop)}. Both already contain rank {rank}'s contribution, so it is counted twice."
    )
    hint = (
        "If what arrives already includes everything the receiver has, it should replace it: leave out "
        "`reduce=True`. Otherwise the same data is being sent along two paths, or for one step too many."
    )
    return blame(schedule, "doubled", what, hint, hop.content.op, at=hop.position)


def _overwritten(schedule: Schedule, end: _Hop, missing: list[Term]) -> Problem | None:
    wanted = [(rank, end.position + shift) for rank, shift in missing]
    erasures, seen, pending = [], set(), [end]
    while pending:
        hop = pending.pop()
        if hop in seen or hop.content.op < 0:
            continue
        seen.add(hop)
        if not hop.content.added:
            if erased := [rank for rank, element in wanted if hop.before.times(rank, element)]:
                erasures.append((hop, erased))
            pending.append(hop.before)
        pending += hop.ingredients
    erasures = [
        (hop, erased) for hop, erased in erasures if not hop.times(erased[0], dict(wanted)[erased[0]])
    ]
    if not erasures:
        return None
    hop, erased = min(erasures, key=lambda erasure: step_number(schedule, erasure[0].content.op))
    what = (
        f"{_action(schedule, hop)}. That erases what {numbered('rank', erased)} contributed, which the new "
        "values do not include."
    )
    if schedule.ops.fan[hop.content.op] and schedule.collective.reduces:
        hint = "The switch adds only what the listed ranks send. To keep this rank's part too, add `reduce=True`."
    elif schedule.collective.reduces:
        hint = (
            "If the new values are a partial sum, they need `reduce=True`. If they were meant to be the finished sum, "
            "the steps before this one did not finish it."
        )
    else:
        hint = "Those elements were already right. Check which piece is sent, and where it is received."
    return blame(schedule, "overwritten", what, hint, hop.content.op, at=hop.position)


def _early(execution: Execution, wrong: _Wrong) -> Problem:
    schedule, op = execution.schedule, wrong.content.op
    unheard = [rank for rank, shift in wrong.wanted if (rank, shift) not in wrong.content.terms]
    when = f"after {problem_place(schedule, op)}" if op >= 0 else "without receiving anything"
    what = (
        f"Rank {wrong.rank} leaves {when}, but no chain of messages has reached it from "
        f"{numbered('rank', unheard)}, which may not have entered yet."
    )
    hint = (
        "A message passes on what its sender had heard when the step began. Having sent one proves nothing, "
        "since a library may buffer it. Is a step missing, or does a message go to the wrong rank?"
    )
    if op >= 0:
        return blame(schedule, "early", what, hint, op)
    site = Site(schedule.source, schedule.source.first_line)
    return Problem("early", what, hint, wrong.rank, rounds_of(schedule).count or None, site=site)


def _lost(execution: Execution, wrong: _Wrong, missing: list[int]) -> Problem:
    schedule = execution.schedule
    chunk, op = _chunk(schedule, wrong.position), wrong.content.op
    what = f"Rank {wrong.rank} ends with nothing from {numbered('rank', missing)} in its {chunk}."
    if op >= 0:
        what += f" It last wrote there in {problem_place(schedule, op)}."
    else:
        what += " It never receives anything there."
        own = schedule.ops.rank == wrong.rank
        receives = own & (schedule.ops.kind == RECV)
        op = int((receives if receives.any() else own).nonzero()[0].max(initial=-1))
    held = [memory.read(wrong.position, wrong.position + 1)[0].content for memory in execution.memories]
    holders = [rank for rank, content in enumerate(held) if content.terms == wrong.wanted]
    question = "Is a step or a phase missing, or does a message go to the wrong rank?"
    if holders and schedule.collective.reduces:
        what += f" The finished sum is on {numbered('rank', holders)}."
        if schedule.collective.wanted != "all":
            question = "This sum ends on the wrong rank. Does it start in the wrong place, or stop too soon?"
    if schedule.collective.counts and missing == [wrong.rank]:
        question = (
            "A rank's block for itself has to move too, as the blocks before it change: use `comm.copy`."
        )
    hint = f"In {schedule.collective.name.replace('_', '-')}, {schedule.collective.promise}. {question}"
    problem = Problem(
        "lost",
        what,
        hint,
        wrong.rank,
        rounds_of(schedule).count or None,
        schedule.chunk_at(wrong.position),
        schedule.site(op) if op >= 0 else Site(schedule.source, schedule.source.first_line),
    )
    return at_own_line(schedule, problem, op)
