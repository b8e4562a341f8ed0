"""What the ranks of a job did during a step, and when: from a model, a real run or a profiler's trace."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.report import Aside, Picture, Report, Reported
from collviz.basics.units import format_time
from collviz.basics.wording import count
from collviz.schedule.timeline import Basis

# "weights" is the half of backward that finds the weights' gradient, where a pipeline runs it apart.
# "compute" is any other kernel. "waiting" is the part of a collective that is spent waiting for a late rank.
Work = Literal["forward", "backward", "weights", "optimiser", "compute", "copy", "communication", "waiting"]
# Pictures count nanoseconds, and a browser holds whole numbers up to 9e15.
_LONGEST = 1_000_000


class Call(NamedTuple):
    """A collective, or "sendrecv". Equal Calls share one animation."""

    collective: str  # as collviz spells it, such as "reduce_scatter"
    size: int | None = None  # bytes of the whole vector
    ranks: int | None = None  # in its group
    group: str = ""  # such as "tensor-parallel"
    network: Any = None  # the Cluster as the group sees it, if NCCL's choice there is to be animated
    algorithm: Any = None  # or the algorithm that ran, if that is known


class Span(NamedTuple):
    """One piece of work, in seconds from the start. A rank's streams are drawn in the order of first use."""

    rank: int
    stream: str
    start: float
    end: float
    kind: Work
    label: str = ""  # plain text, such as "layer 3" or a kernel's name
    micro_batch: int | None = None
    call: Call | None = None
    chunk: int = 0  # which of its rank's runs of layers, in an interleaved pipeline


class Held(NamedTuple):
    """Bytes that a rank holds from `start` to `end`. With one rank, those of a `layer` show in a strip."""

    rank: int
    kind: str  # such as "weights", "gradients", "optimiser", "gathered" or "activations"
    size: float
    start: float = 0.0
    end: float = math.inf
    layer: int | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JobTimeline(Reported):
    """A step across ranks. `animate` plays it and `export` writes it."""

    kind: Basis
    title: str
    # Where the times come from, as a phrase: "8 H100s in one node".
    setting: str
    spans: Sequence[Span]
    # Pairs of places in `spans`: the second needed what the first made, on another rank.
    feeds: Sequence[tuple[int, int]] = ()
    memory: Sequence[Held] = ()
    capacity: float | None = None  # bytes that a rank can hold
    names: Mapping[int, str] = field(default_factory=dict)  # in place of "rank 3", such as "stage 3"
    marks: Sequence[tuple[float, str]] = ()  # moments to flag on the axis, such as where each step begins
    notes: Sequence[str] = ()  # what is simplified or left out
    warning: str = ""  # what changes the conclusion

    @cached_property
    def seconds(self) -> float:
        """When the last rank finished."""
        return max((span.end for span in self.spans), default=0.0)

    @cached_property
    def ranks(self) -> list[int]:
        return sorted({span.rank for span in self.spans})

    def name(self, rank: int) -> str:
        return self.names.get(rank, f"rank {rank}")

    def checked(self) -> JobTimeline:
        """Itself, if it can be drawn."""
        if not self.spans:
            raise InputError("This timeline has no spans, so there is nothing to draw.")
        if self.kind not in get_args(Basis):
            raise unknown_name("kind of timeline", self.kind, get_args(Basis))
        kinds = get_args(Work)
        for place, span in enumerate(self.spans):
            if not isinstance(span, Span):
                raise InputError(f"Span {place} is {span!r}, and must be a Span.")
            if span.kind not in kinds:
                raise unknown_name("kind of span", span.kind, kinds)
            if not 0 <= span.start <= span.end <= _LONGEST:
                raise InputError(
                    f"Span {place} runs from {span.start} to {span.end}. Times are seconds from the start of the "
                    f"step, up to {_LONGEST:,}, and a span cannot end before it begins."
                )
        for feed in self.feeds:
            if not all(0 <= place < len(self.spans) for place in feed):
                raise InputError(f"The feed {feed} must be two places among the {len(self.spans):,} spans.")
        for held in self.memory:
            if not (0 <= held.size < 2**53 and held.start <= held.end):
                raise InputError(f"{held} needs a size in bytes, and cannot end before it begins.")
        return self

    def report(self) -> Report:
        return Report(
            f"{self.title}: {format_time(self.seconds)}, {self.kind}",
            [
                Picture("step.step_figure", self, f"What each rank does over time, {self.kind}"),
                Aside(" ".join([f"{count(len(self.spans), 'span')}; {self.setting}.", *self.notes])),
            ],
            [self.warning],
            {"seconds": self.seconds, "kind": self.kind},
            "note",
        )
