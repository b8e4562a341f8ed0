"""What `diagnose` returns for flight-recorder dumps."""

from __future__ import annotations

from dataclasses import asdict
from typing import Literal

from collviz.basics.report import Aside, Lead, Part, Picture, Report, Reported, Table, Tone
from collviz.basics.units import format_time
from collviz.basics.wording import count, join, sentence
from collviz.measurements.dumps.blame import causes
from collviz.measurements.dumps.findings import finding
from collviz.measurements.dumps.graph import parties
from collviz.measurements.dumps.job import Job, ranks_named
from collviz.measurements.dumps.lateness import stragglers
from collviz.measurements.dumps.waits import Waits

_MOST_FINDINGS = 5
_MOST_ROWS = 20


class DumpDiagnosis(Reported):
    """`culprits` are the ranks that the evidence singles out, and `suspects` those that it cannot choose among.

    `findings` has each fault, with its operation and line. `certainty` is "certain", "likely" or "uncertain".
    """

    def __init__(self, job: Job) -> None:
        waits = Waits(job)
        found = causes(job, waits)
        self.findings = [finding(job, waits, cause) for cause in found]
        self.parties = parties(job, waits, found)
        self.culprits = sorted({rank for cause in found for rank in cause.culprits})
        self.suspects = sorted({rank for cause in found for rank in cause.suspects}.difference(self.culprits))
        self.ranks, self.missing, self.stale = job.ranks, sorted(job.missing), sorted(waits.stale)
        partial = [dump for dump in job.dumps.values() if not dump.whole]
        self.wrapped = [dump.rank for dump in partial if not dump.only_unfinished]
        self._only_unfinished = len(partial) > len(self.wrapped)
        self._delays = stragglers(job)
        self.stragglers = list(self._delays)
        self._operations, self._groups, self._ranks_known = (
            len(job.meetings),
            len(job.groups),
            job.ranks_known,
        )
        self._backends = sorted({backend for backend, *_ in job.groups})
        self._alone = len(job.dumps) == 1
        # gloo records no sends or receives, but `op_id` counts them.
        self._hidden_messages = any(c.backend == "gloo" and c.op_id > c.number for c in job.meeting_of)

    @property
    def certainty(self) -> Literal["certain", "likely", "uncertain"]:
        if any(not found.culprits for found in self.findings) or self._alone:
            return "uncertain"
        if self.missing or self.stale or (self._hidden_messages and not self.findings):
            return "likely" if self.culprits else "uncertain"
        # If gloo's highest rank died, nothing in the other dumps need show it.
        doubts = [
            self.wrapped,
            *(found.doubt for found in self.findings),
            not (self.findings or self._ranks_known),
        ]
        return "likely" if any(doubts) else "certain"

    @property
    def headline(self) -> str:
        if not self.findings:
            if self._alone:
                return "One rank's dump cannot show who is at fault."
            if self._hidden_messages:
                return "No rank waits in a collective, but a hang in this job's sends and receives would not show."
            among = " among the dumps that are here" * bool(self.missing)
            return f"No sign of a hang{among}: no rank waits for another, and their calls agree."
        if len(self.findings) == 1 or not self.culprits:
            return self.findings[0].summary
        who = ranks_named(self.culprits)
        return sentence(f"{who} hold{'s' * (len(self.culprits) == 1)} the job up.")

    def _warnings(self) -> list[str]:
        warnings = []
        if self.missing:
            warnings.append(
                f"There is no dump from {ranks_named(self.missing)}, which lowers the certainty. A rank that "
                "crashes leaves none, and what it did cannot be checked."
            )
        elif self._alone:
            warnings.append("There is only one dump. A hang is found by comparing those of all the ranks.")
        if self.stale:
            warnings.append(
                f"The dump from {ranks_named(self.stale)} is older than the rest, which lowers the certainty. "
                "The others got through later collectives, which they could not have done alone."
            )
        if self.wrapped and self.findings:
            warnings.append(self._wrapping())
        return warnings

    def _wrapping(self) -> str:
        return (
            f"The recorder wrapped round on {ranks_named(self.wrapped)}, which lowers the certainty. An earlier "
            "fault may have been overwritten: TORCH_FR_BUFFER_SIZE sets how many calls it keeps."
        )

    def _small_print(self) -> str:
        dumps = count(self.ranks - len(self.missing), "dump")
        backends = f" on {join(self._backends)}" * bool(self._backends)
        notes = [
            f"Certainty: {self.certainty}.",
            f"Read {dumps}, with {count(self._operations, 'operation')} in {count(self._groups, 'group')}{backends}.",
        ]
        if self._only_unfinished:
            notes.append("They hold unfinished operations only, so earlier ones were not compared.")
        if "gloo" in self._backends and not self.findings:
            notes.append("gloo records no sends or receives.")
        if self.wrapped and not self.findings:
            notes.append(self._wrapping())
        if not self._ranks_known:
            notes.append(
                f"They do not say how many ranks there were: any after rank {self.ranks - 1} left no dump."
            )
        if self.findings and not any(found.line for found in self.findings):
            notes.append("They have no line of code for it. Only a pickle taken with stack traces can.")
        return " ".join(notes)

    def _table(self) -> Table:
        rows = [
            [
                ranks_named(party.ranks, 30),
                party.part,
                " in ".join(filter(None, [party.doing, party.group])),
                ranks_named([rank for other in party.awaits for rank in other.ranks], 30)
                if party.awaits
                else "",
            ]
            for party in self.parties[:_MOST_ROWS]
        ]
        if rest := [rank for party in self.parties[_MOST_ROWS:] for rank in party.ranks]:
            rows.append([ranks_named(rest, 30), "", "others", ""])
        return Table(["who", "", "where", "waits for"], rows, "llll")

    def report(self) -> Report:
        parts: list[Part] = []
        for found in self.findings[:_MOST_FINDINGS]:
            text = " ".join(filter(None, [found.detail, found.doubt]))
            parts.append(text if found.summary == self.headline else Lead(found.summary.rstrip("."), text))
        if len(self.findings) > _MOST_FINDINGS:
            parts.append(f"{len(self.findings) - _MOST_FINDINGS:,} more are in `findings`, and in the JSON.")
        if self.suspects:
            parts.append(Lead("Cannot be ruled out", sentence(f"{ranks_named(self.suspects)}.")))
        parts += [
            f"Rank {rank} is slow: the others often wait {format_time(delay)} for it, as measured by the ranks' own "
            "clocks. A profiler trace would show why."
            for rank, delay in self._delays.items()
        ]
        if self.parties:
            parts.append(
                Picture("waits.wait_figure", self, f"Who waits for whom. {self.headline}", [self._table()])
            )
        tone: Tone = "bad" if self.culprits else "warning" if self.suspects else "note"
        figures = {
            name: getattr(self, name)
            for name in (
                "culprits",
                "suspects",
                "certainty",
                "ranks",
                "missing",
                "wrapped",
                "stale",
                "stragglers",
            )
        }
        return Report(
            self.headline,
            [*parts, Aside(self._small_print())],
            self._warnings(),
            figures | {"findings": list(map(asdict, self.findings))},
            tone if self.findings or self.certainty == "uncertain" else "good",
        )
