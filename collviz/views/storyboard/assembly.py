"""Puts a Storyboard together from a Schedule."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from collviz.basics.errors import InputError
from collviz.basics.units import format_size
from collviz.basics.wording import count, join
from collviz.schedule.about import default_ranks_per_node
from collviz.schedule.judgement import Judgement, judge_schedule
from collviz.schedule.problem import Problem
from collviz.schedule.repair import explain
from collviz.schedule.rounds import rounds_of, step_number
from collviz.schedule.schedule import SEND, Schedule
from collviz.schedule.source import Site, Source
from collviz.schedule.timeline import Timeline
from collviz.schedule.wires import WIRES
from collviz.views.storyboard import captions, lateness
from collviz.views.storyboard.action import Action, Script
from collviz.views.storyboard.arranging import LAYOUTS, layouts_for
from collviz.views.storyboard.frames import Cast
from collviz.views.storyboard.lanes import timeline_lanes
from collviz.views.storyboard.ledger import Ledger, Numbers, friendly_numbers
from collviz.views.storyboard.model import Clock, Listing, Step, Storyboard, Trouble, Wait
from collviz.views.storyboard.shapes import Point
from collviz.views.storyboard.switch import mark_switched, switch_caption

MAX_RANKS = 128
MAX_VERBS = 140_000
MAX_CELLS = 256
MAX_STEPS = 1000
WIDE: Point = (960, 430)
NARROW: Point = (440, 460)
LANES_HEIGHT = 150
_STUCK = ("deadlock", "unreceived", "unsent")


def refuse_ranks(ranks: int) -> None:
    if ranks > MAX_RANKS:
        raise InputError(
            f"A picture can show at most {MAX_RANKS} ranks, not {ranks:,}. The pattern is the same with fewer, "
            "and collviz.simulate gives the time for any number."
        )


def assemble(
    schedule: Schedule,
    *,
    timeline: Timeline | None = None,
    numbers: Numbers | None = None,
    itemsize: int | None = None,
    layout: str | None = None,
    suggested: str | None = None,
    stage: Point | None = None,
) -> Storyboard:
    """With `itemsize`, messages are sized in bytes. With `stage`, there is one arrangement, of that size."""
    _refuse_size(schedule)
    # A function with no verbs yet is unfinished rather than wrong, until it is given a time.
    begun = len(schedule.ops.kind) or schedule.fault
    judgement = timeline.judgement if timeline else judge_schedule(schedule)
    if not (begun or timeline):
        judgement = Judgement(schedule.name)
    problem = judgement.problem if begun else None
    if problem and stage is None:
        # Only a whole player shows the line to blame, which takes a search.
        problem = explain(schedule)[0]
        judgement = replace(judgement, problem=problem)
    numbers = numbers or friendly_numbers(schedule)
    ledger = Ledger(schedule, numbers, mark_strays=problem is not None)
    chunks, cells = len(schedule.cuts) - 1, len(ledger.edges) - 1
    _refuse(schedule, cells, MAX_CELLS, "chunks")
    script = Script(schedule, ledger, timeline, epilogue=problem is None)
    actions = script.actions
    if schedule.uses_switch:
        mark_switched(schedule, ledger, actions)
    trouble = _trouble(schedule, problem) if problem else None
    if trouble and (not timeline or trouble.step >= len(actions)):
        actions = [*actions, Action()][: trouble.step + 1]

    per_node = _ranks_per_node(schedule, timeline)
    if "ranks_per_node" in schedule.options:
        suggested = suggested or "nodes"
    sources = list(dict.fromkeys([schedule.source, *(site.source for site in schedule.sites)]))
    narrator = _Narrator(schedule, ledger, script.start, sources, itemsize)
    total = len(actions) - 1 if problem else rounds_of(schedule).count
    steps = [Step("Start", "", *captions.opening(schedule), [], [], 0, [])]
    for number, action in enumerate(actions[1:], 1):
        title = "Afterwards" if number > total else f"Step {number}" + f" of {total}" * (problem is None)
        steps.append(narrator.step(title, action, per_node if suggested in ("nodes", "channels") else None))
    steps = lateness.retold(steps, timeline)
    if problem and trouble and problem.site:
        sources += [problem.site.source] * (problem.site.source not in sources)
        sites = [problem.site, *(schedule.site(op) for op in problem.ops)]
        steps[trouble.step].listing, steps[trouble.step].lines = _running(
            [problem.site] * len(sites) + sites, sources
        )

    looks = ledger.looks
    cast = Cast(
        schedule.ranks,
        chunks,
        cells,
        [[move for move in step.moves if move.src != move.dst] for step in steps[1:]],
        trouble.waits if trouble else [],
        max((len(number) for look in looks for number in look.numbers), default=0),
        per_node,
        [f"step {number}" if number <= total else "after" for number in range(1, len(steps))],
        getattr(timeline, "topology", None),
    )
    names = layouts_for(cast, asked=layout, suggested=suggested)[: 1 if stage else None]
    amount = format_size(schedule.length * itemsize) if itemsize else count(schedule.length, "element")
    spare = range(cells - chunks)
    return Storyboard(
        title=schedule.name,
        subtitle=count(schedule.ranks, "rank") + f", {amount}" * (not schedule.collective.is_barrier),
        ranks=schedule.ranks,
        cells=[str(c) if chunks > 1 else "data" * (cells > 1) for c in range(chunks)]
        + [f"s{c}" if len(spare) > 1 else "scratch" for c in spare],
        cell_names=[f"chunk {c}" if chunks > 1 else "vector" for c in range(chunks)]
        + [f"scratch {c}" if len(spare) > 1 else "scratch" for c in spare],
        operator=numbers.operator,
        looks=looks,
        holdings=ledger.holdings,
        start=script.start,
        wanted=ledger.wanted,
        steps=steps,
        listings=[Listing(source.name, source.first_line, source.lines) for source in sources],
        trouble=trouble,
        clock=_clock(timeline, lanes=stage is None) if timeline else None,
        arrangements=[LAYOUTS[name](cast, *(stage or WIDE)) for name in names],
        narrow=[] if stage else [LAYOUTS[name](cast, *NARROW) for name in names],
        warning=judgement.headline,
        judgement=judgement,
    )


def _refuse(schedule: Schedule, amount: int, most: int, what: str) -> None:
    if amount > most:
        raise InputError(
            f"{schedule.name} with {schedule.case} has {amount:,} {what}, and a picture can show at most {most:,}. "
            "Use fewer ranks or a shorter vector."
        )


def _refuse_size(schedule: Schedule) -> None:
    refuse_ranks(schedule.ranks)
    if not schedule.length:
        raise InputError("The vector is empty, so there is nothing to draw.")
    _refuse(schedule, len(schedule.ops.kind), MAX_VERBS, "sends, receives and copies")
    _refuse(schedule, len(schedule.cuts) - 1, MAX_CELLS, "chunks")
    _refuse(schedule, rounds_of(schedule).count, MAX_STEPS, "steps")


def _ranks_per_node(schedule: Schedule, timeline: Timeline | None) -> int:
    """As the algorithm groups them, or else as the modelled cluster does, or else as nearly square as can be."""
    option = schedule.options.get("ranks_per_node")
    if type(option) is int and option >= 1:
        return option
    cluster = getattr(timeline, "cluster", None)
    return cluster.ranks_per_node if cluster else default_ranks_per_node(schedule.ranks)


def _clock(timeline: Timeline, *, lanes: bool) -> Clock:
    drawn = [timeline_lanes(timeline, width, LANES_HEIGHT) for width, _ in (WIDE, NARROW) if lanes]
    return Clock(timeline.kind, timeline.setting, timeline.seconds, drawn)


def _trouble(schedule: Schedule, problem: Problem) -> Trouble:
    ops, step, waits = schedule.ops, problem.step or 0, []
    if problem.kind in _STUCK:
        step = max(step_number(schedule, op) for op in problem.ops)
        for op in problem.ops:
            verb = "send" if ops.kind[op] == SEND else "receive"
            waits.append(Wait(int(ops.rank[op]), int(ops.peer[op]), f"waits to {verb}"))
    rank, cell = (-1 if place is None else int(place) for place in (problem.rank, problem.chunk))
    step = min(step, rounds_of(schedule).count + 1)
    return Trouble(step, problem.title, problem.what, problem.hint, rank, -1 if waits else cell, waits)


def _running(sites: Sequence[Site], sources: list[Source]) -> tuple[int, list[int]]:
    """The function that most of these sites are in, and their lines in it."""
    if not sites:
        return 0, []
    source = Counter(site.source for site in sites).most_common(1)[0][0]
    return sources.index(source), sorted({site.line for site in sites if site.source == source})


class _Narrator:
    """Makes the Steps in order, keeping count of the finished cells."""

    def __init__(
        self,
        schedule: Schedule,
        ledger: Ledger,
        start: list[list[int]],
        sources: list[Source],
        itemsize: int | None,
    ) -> None:
        self._schedule, self._sources, self._itemsize = schedule, sources, itemsize
        looks = ledger.looks
        self._is_finished = [looks[holding.look].finished for holding in ledger.holdings]
        self._finished = [[self._is_finished[holding] for holding in row] for row in start]
        self._wanted = sum(ledger.wanted)

    def step(self, title: str, action: Action, ranks_per_node: int | None) -> Step:
        schedule, ops = self._schedule, self._schedule.ops
        for change in action.changes:
            self._finished[change.rank][change.cell] = self._is_finished[change.holding]
        labels = Counter(schedule.steps.label[ops.step[action.ops]].tolist()).most_common(3)
        sites = [schedule.sites[site] for site in dict.fromkeys(ops.site[action.ops].tolist())]
        return Step(
            title,
            join([schedule.labels[label] for label, _ in labels if schedule.labels[label]]),
            switch_caption(schedule, action) or captions.caption(schedule, action, ranks_per_node),
            self._note(action),
            action.moves,
            action.changes,
            *_running(sites, self._sources),
        )

    def _note(self, action: Action) -> str:
        schedule, lengths = self._schedule, action.lengths
        noun = "rank" if schedule.collective.is_barrier else "chunk" if len(schedule.cuts) > 2 else "vector"
        progress = f"{sum(map(sum, self._finished)):,} of {count(self._wanted, noun)} finished"
        if not lengths:
            return progress
        if schedule.collective.is_barrier:
            return f"{count(len(lengths), 'signal')}, leaving {progress}"
        most, wire = max(lengths), WIRES.get(int(schedule.ops.wire[action.ops].max()))
        size = count(most, "element")
        if self._itemsize:
            size = format_size(wire.bytes(most) if wire else most * self._itemsize)
        size += f", rounded to {wire.name}" if wire else ""
        return f"{count(len(lengths), 'message')} of {'up to ' * (min(lengths) < most)}{size}, leaving {progress}"
