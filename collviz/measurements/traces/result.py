"""What the traces of a job show."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from statistics import mean, median
from typing import Any, ClassVar

from collviz.basics.errors import InputError
from collviz.basics.report import (
    Aside,
    Bullets,
    Folded,
    Lead,
    Part,
    Picture,
    Prose,
    Report,
    Reported,
    Strong,
    Table,
)
from collviz.basics.units import format_time
from collviz.basics.wording import count, number_list, numbered, sentence
from collviz.measurements.traces import gaps
from collviz.measurements.traces.breakdown import Breakdown, break_down
from collviz.measurements.traces.collectives import Collective, Model, gather
from collviz.measurements.traces.job import TracedJob
from collviz.measurements.traces.stragglers import FEWEST_STEPS, Lateness, late_ranks
from collviz.measurements.traces.tables import breakdown_table, collective_row
from collviz.measurements.traces.timeline import step_timeline
from collviz.schedule.job_timeline import JobTimeline

_MOST_ROWS, _MOST_FOLDED = 16, 400
# Computing beside a collective slows it somewhat. Beyond this many times the model, it is worth a look.
_SLOW = 2.0
_LONG_STEP = 3.0  # times the median


@dataclass(frozen=True, eq=False, repr=False)
class TraceDiagnosis(Reported):
    """Where a job's time went. Times are in seconds, and all are measured but a collective's `expected`."""

    job: TracedJob
    _model: Model | None = None

    kind: ClassVar[str] = "measured"

    @cached_property
    def ranks(self) -> list[Breakdown]:
        """Each rank that has a file: over the whole file, and in its `steps`."""
        return [break_down(rank, trace) for rank, trace in self.job.traces.items()]

    @cached_property
    def collectives(self) -> list[Collective]:
        return gather(self.job.traces, self._model)

    @cached_property
    def _late(self) -> list[Lateness]:
        return late_ranks(self.job.traces, self.job.matching.collectives)

    @property
    def stragglers(self) -> list[int]:
        """The ranks that the evidence shows to keep the others waiting."""
        return sorted(each.rank for each in self._late if not each.doubt)

    @property
    def seconds(self) -> float:
        """The median step, or the whole file if it marks none."""
        return self.job.seconds

    @cached_property
    def timeline(self) -> JobTimeline:
        """The step of median length, across ranks."""
        steps = sorted(self.job.steps, key=self.job.steps.__getitem__)
        return step_timeline(self.job, steps[(len(steps) - 1) // 2] if steps else None, self._model)

    def step(self, number: int) -> JobTimeline:
        """Another step across ranks, by the profiler's number for it."""
        if number not in self.job.steps:
            known = (
                f"Choose from {number_list(self.job.steps)}." if self.job.steps else "No steps are marked."
            )
            raise InputError(f"There is no step {number!r} on every rank. {known}")
        return step_timeline(self.job, number, self._model)

    @cached_property
    def notes(self) -> list[str]:
        """What these files cannot tell, and how to record it."""
        return gaps.unknowns(self.job)

    @cached_property
    def warnings(self) -> list[str]:
        return gaps.warnings(self.job)

    def _share(self, part: str) -> float:
        return mean((getattr(rank, part) or 0.0) / (rank.seconds or 1) for rank in self.ranks)

    @property
    def headline(self) -> str:
        length = f"{'A step takes' if self.job.steps else 'The trace lasts'} {format_time(self.seconds)}"
        if named := [each for each in self._late if not each.doubt]:
            who = sentence(numbered("rank", self.stragglers))
            verb = "is a straggler" if len(named) == 1 else "are stragglers"
            within = f" in a step of {format_time(self.seconds)}" if self.job.steps else " at a time"
            return f"{who} {verb}: the others wait {format_time(named[0].seconds)}{within} (measured)"
        compute, exposed, idle = (self._share(part) for part in ("compute", "exposed", "idle"))
        return f"{length}: {compute:.0%} computing, {exposed:.0%} exposed communication and {idle:.0%} idle (measured)"

    def report(self) -> Report:
        alt = "Each rank's time, split into compute, overlapped and exposed communication, waiting and idle"
        steps = [step for rank in self.ranks for step in rank.steps]
        steps.sort(key=lambda each: (each.step, each.rank))
        # Of many ranks, those that waited least and most say the most.
        ranks = sorted(self.ranks, key=lambda rank: rank.exposed)
        ranks[_MOST_ROWS // 2 : -_MOST_ROWS // 2] = []
        ranks.sort(key=lambda rank: rank.rank)
        by_rank: list[Part] = [
            breakdown_table(ranks),
            len(ranks) < len(self.ranks)
            and Aside("These ranks have the least and most exposed time. --json has all."),
        ]
        parts: list[Part] = [
            Aside(self.job.setting + f"; {count(len(self.job.steps), 'step')}" * bool(self.job.steps) + "."),
            Picture("traces.breakdown_figure", self, alt, by_rank),
            len(self.job.steps) > 1
            and Folded(
                "By step", [breakdown_table(steps[:_MOST_FOLDED])], in_text=len(steps) <= 2 * _MOST_ROWS
            ),
            *self._findings(),
            *self._collectives(),
            bool(self.notes) and Strong("What these files cannot tell"),
            Bullets(self.notes),
        ]
        return Report(
            self.headline, parts, self.warnings, self._figures(), "warning" if self.stragglers else "note"
        )

    def _findings(self) -> list[Part]:
        found: list[Part] = []
        # Of the ranks that are not named, the latest is enough.
        doubted = [each for each in self._late if each.doubt][: not self.stragglers]
        for each in [each for each in self._late if not each.doubt][:8] + doubted:
            evidence = f"waited {format_time(each.seconds)} longer than it did, in {each.late_steps} of "
            evidence += count(each.steps, "step") if self.job.steps else f"{each.steps} stretches"
            if each.doubt:
                found.append(
                    Lead("No straggler is shown", f"Rank {each.rank}'s peers {evidence}, but {each.doubt}.")
                )
            else:
                found.append(Lead(f"Rank {each.rank} is late", f"Its peers {evidence}. {each.cause}"))
        if pipeline := self._pipeline():
            found.append(pipeline)
        elif self.job.matching.collectives and not self._late:
            few = 0 < len(self.job.steps) < FEWEST_STEPS
            more = f" It takes {FEWEST_STEPS} steps or more to show one." * few
            found.append(
                Lead("No straggler is shown", f"No rank keeps the others waiting step after step.{more}")
            )
        steps = self.job.steps
        if steps and steps[longest := max(steps, key=steps.__getitem__)] > _LONG_STEP * self.seconds:
            text = f"It took {format_time(steps[longest])}, and the median step {format_time(self.seconds)}. "
            text += f"To play it, use `--step {longest}` or `.step({longest})`."
            found.append(Lead(f"Step {longest} stands out", Prose(text)))
        exposed, waiting = self._share("exposed"), self._share("waiting")
        if exposed > 0.1 and waiting > exposed / 2 and not self.stragglers:
            text = f"{waiting / exposed:.0%} of the exposed communication is waiting for a rank that comes later. "
            found.append(
                Lead("The network is not the main cost", text + "A faster network would not shorten that.")
            )
        if self.job.on_gpu and (idle := self._share("idle")) > 0.3:
            text = f"For {idle:.0%} of the time it has nothing to do, and no network would change that. Look at the "
            found.append(
                Lead("The GPU waits for its host", text + "data loader, and the profiler's own overhead.")
            )
        return found

    def _pipeline(self) -> Part:
        """Waiting in sends and receives is not judged, so where they matter no all-clear is given."""
        sending = sum(c.calls * c.seconds for c in self.collectives if c.collective == "sendrecv")
        if len(self.ranks) < 2 or self.stragglers or sending < 0.1 * self.ranks[0].seconds:
            return None
        least, *others = sorted(self.ranks, key=lambda rank: rank.exposed)
        return Lead(
            "Much of the time is in sends and receives",
            f"Who waits for whom in them is unknown. Rank {least.rank} has the least exposed communication: "
            f"{format_time(least.exposed)}, against {format_time(median(rank.exposed for rank in others))} for the "
            "median of the others. In a pipeline, the slowest stage waits least.",
        )

    def _collectives(self) -> list[Part]:
        if not self.collectives:
            return []
        model, rows = self._model, [collective_row(each) for each in self.collectives[:_MOST_FOLDED]]
        header = (
            "collective",
            "size",
            "ranks",
            "calls",
            "time",
            "waiting",
            "transfer",
            "busbw",
            "modelled",
            "ratio",
        )
        columns = len(header) - 2 * (model is None)
        tables = [Table(header[:columns], [row[:columns] for row in part]) for part in (rows[:10], rows[10:])]
        basis = "Times are measured, for one call: the mean time and waiting, and the median transfer. "
        if model:
            basis += f"Modelled is {model.library.title} on {model.cluster.name}, and the ratio is transfer to that."
            gpu, device = model.cluster.gpu, self.job.first.device
            if gpu and device and gpu.title.split()[0] not in device:
                basis += f" That cluster's GPU is the {gpu.title}, and the trace's is not."
        else:
            basis += "Name the network that it ran on to see the model's times too."
        slow = [c for c in self.collectives if c.transfer and c.expected and c.transfer > _SLOW * c.expected]
        lost = sum(c.calls * ((c.transfer or 0) - (c.expected or 0)) for c in slow)
        whole = len(self.job.traces) == self.job.world_size
        return [
            Strong("Collectives"),
            tables[0],
            bool(rows[10:])
            and Folded(f"{len(self.collectives) - 10:,} more, which took less time", tables[1:]),
            bool(rows[10:])
            and Aside(f"These are the 10 of {len(self.collectives):,} kinds that took longest."),
            Aside(basis),
            whole
            and lost > 0.05 * self.ranks[0].seconds
            and Lead(
                "Slower than the model",
                Prose(
                    f"Even without waiting, {count(len(slow), 'kind')} of collective took over twice the modelled "
                    f"time, which adds {format_time(lost)} to the trace. Benchmark them on the idle cluster, "
                    "and `collviz fit --hardware` will say whether the network is at fault."
                ),
            ),
        ]

    def _figures(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "setting": self.job.setting,
            "world_size": self.job.world_size,
            "seconds": self.seconds,
            "ranks": [rank.figures() for rank in self.ranks],
            "collectives": [each._asdict() for each in self.collectives],
            "stragglers": self.stragglers,
            "late": [each._asdict() for each in self._late],
            "notes": self.notes,
        }
