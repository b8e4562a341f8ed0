"""What each rank did during its last step, by the clock that all ranks of a machine share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter

from collviz.schedule.job_timeline import Call, JobTimeline, Span, Work
from collviz.schedule.timeline import Basis
from collviz.training.parallel.running.orders import Orders


class Diary:
    """Whatever is not a collective counts as the work that was last begun."""

    def __init__(self, rank: int) -> None:
        self._rank = rank
        self.open()

    def open(self) -> None:
        self.spans: list[Span] = []
        self._now = Span(self._rank, "compute", perf_counter(), 0, "compute")

    def begin(self, kind: Work, label: str = "", micro_batch: int | None = None, chunk: int = 0) -> None:
        self.spans.append(self._now._replace(end=(now := perf_counter())))
        self._now = Span(self._rank, "compute", now, 0, kind, label, micro_batch, None, chunk)

    @contextmanager
    def during(self, call: Call) -> Iterator[None]:
        self.spans.append(self._now._replace(end=(start := perf_counter())))
        yield
        self._now = self._now._replace(start=perf_counter())
        self.spans.append(Span(self._rank, "network", start, self._now.start, "communication", call=call))


def timeline_of(
    diaries: Sequence[Sequence[Span]], title: str, setting: str, orders: Orders | None, *, emulated: bool
) -> JobTimeline:
    """Every rank's step begins as it leaves one barrier."""
    first = min(diary[0].start for diary in diaries)
    spans = [s._replace(start=s.start - first, end=s.end - first) for diary in diaries for s in diary]
    ranks = len(diaries)
    # By rank and visit. Without `orders`, the chunks go round the ranks.
    chunks = {(s, orders.visit(chunk)): chunk for chunk, s in orders.stage_of.items()} if orders else {}
    passes = {
        (
            span.kind,
            span.micro_batch,
            chunks.get((span.rank, span.chunk), span.chunk * ranks + span.rank),
        ): place
        for place, span in enumerate(spans)
        if span.micro_batch is not None and span.kind != "weights"
    }
    feeds = [
        (passes[source], place)
        for (way, batch, chunk), place in passes.items()
        if (source := (way, batch, chunk + (-1 if way == "forward" else 1))) in passes
    ]
    notes = ["This is the last step. A span includes any wait for other ranks, or for a core."]
    notes += ["The collectives run on an emulated network, slowed down. Compute is not slowed."] * emulated
    kind: Basis = "emulated" if emulated else "measured"
    return JobTimeline(kind=kind, title=title, setting=setting, spans=spans, feeds=feeds, notes=notes)
