"""Cuts the output of nccl-tests or rccl-tests into runs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from collviz.basics.errors import InputError
from collviz.measurements.logs import nccl_rows
from collviz.measurements.logs.lines import SPEAKER, Line, decimal, words
from collviz.measurements.logs.nccl_rows import NcclRow
from collviz.measurements.logs.nccl_runs import Device, Draft, describe
from collviz.measurements.logs.run import LogRun

_OPENING = re.compile(r"[nr]ccl-tests:? [Vv]ersion|Collective test starting|\bnThreads?:? \d|Using devices")
_FOOTER = re.compile(r"Out of bounds values|Avg bus bandwidth|Collective test concluded")
_HEADING = re.compile(r"\b(?:size count|bytes N) type\b.*\balgbw\b", re.IGNORECASE)
_PROGRAM = re.compile(r"\b([a-z_]+?)_perf(?:_mpi)?\b")
_RANK = re.compile(r"Rank (\d+)(?: Group (\d+))?(?: Pid (\d+))? on (\S+) device \d+ ?(?:\[[^\]]*\])? ?(.*)")
_DEBUG = re.compile(r"[NR]CCL (?:INFO|WARN|TRACE|CALL)\b")
_SPEAKER = re.compile(SPEAKER)
_ELISION = re.compile(r"[#\s]*[\[(<]?(?:\.{2,}|⋮|snip|truncated|omitted)", re.IGNORECASE)
_ALGORITHM = re.compile(r"ALGO(?:=| set by environment to )(\w+)(?![\w,;:])")
_FAILURE = re.compile(r"Test (?:NCCL|CUDA|HIP) failure.*|Test timeout.*")

NO_MPI = (
    "This nccl-tests was built without MPI. The launcher started several separate jobs, each with its own "
    "Rank 0, so nothing crossed between them and the times say nothing about the network. "
    "Rebuild with `make MPI=1 MPI_HOME=...` and run it again."
)


def recognises(text: str) -> bool:
    spaced = " ".join(fields := words(text))
    marked = _OPENING.search(spaced) or _HEADING.search(spaced) or _DEBUG.search(spaced)
    return bool(marked) or nccl_rows.row_start(fields) is not None


def is_rearranged(lines: Sequence[Line]) -> bool:
    """Whether this is a table with the same cells in another order, such as the CSV of rccl-tests."""
    headings = (" ".join(words(line.text)).lower() for line in lines[:20])
    needed = ["size|bytes|numel|count|elem|[kmg]i?b\\b", r"type\b|precision", r"time|lat|dur|[_( ][mu]?s\b"]
    return any(
        all(re.search(word, text) for word in needed)
        and not re.search(r" \d|=", text)
        and not _HEADING.search(text)
        for text in headings
    )


def read(lines: Sequence[Line]) -> list[LogRun]:
    reader = _Reader()
    for line in lines:
        reader.feed(line)
    reader.give_up_on_pending()
    runs = [describe(draft) for draft in reader.drafts if draft.rows or draft.problems or draft.openings]
    alone = [run.collective for run in runs if run.ranks == 1]
    if len(alone) == len(runs) > len(set(alone)):
        raise InputError(NO_MPI)
    return runs


class _Reader:
    def __init__(self) -> None:
        self.drafts = [Draft()]
        self.hosts: set[str] = set()
        self.pending: Line | None = None  # the start of a row that a debug line broke in two
        self.tail_follows = False
        self.open_jobs = 0
        self.program: str | None = None
        self.algorithm: str | None = None

    @property
    def draft(self) -> Draft:
        return self.drafts[-1]

    def feed(self, line: Line) -> None:
        text = line.text
        if "ALGO" in text and (forced := _ALGORITHM.search(text)):
            self.algorithm = forced[1].lower()
        if debug := _DEBUG.search(text):
            text = self.without_debug(text, debug.start())
            if not text:
                return
        fields = words(text)
        spaced = " ".join(fields)
        if nccl_rows.row_start(fields) is not None:
            self.give_up_on_pending()
            self.row(Line(line.number, text), broken=bool(debug))
        elif not self.header(line.number, spaced) and _looks_like_a_row(fields):
            if self.pending:
                whole, self.pending = Line(self.pending.number, f"{self.pending.text} {text}"), None
                self.row(whole, broken=bool(debug))
            elif self.tail_follows:
                self.tail_follows = False
            elif ((self.draft.heading or self.draft.rows) and not self.draft.closed) or any(
                map(nccl_rows.TYPE.fullmatch, fields)
            ):
                self.draft.problems.append(line.unreadable())

    def without_debug(self, text: str, at: int) -> str:
        """What stood on the line before NCCL began to speak. The host's name may be glued to it."""
        for name, value in re.findall(r"\b(n[Rr]anks|nNodes) (\d{1,7})\b", text):
            self.draft.debug.setdefault(name.lower(), int(value))
        speaker = _SPEAKER.search(text, 0, at)
        if not speaker:
            return ""
        before = re.sub(r"\[[\d\s:.-]+\]\s*$", "", text[: speaker.start()]).strip()
        glued = speaker[1]
        if not before:
            self.hosts.add(glued)
            return ""
        known = next((glued[:i] for i in range(len(glued)) if glued[i:] in self.hosts), None)
        cell = re.match(r"-1|[\d.]+(?:e-\d\d)?|sum|prod|max|min|avg|none|float|double|half|", glued)
        return f"{before} {known if known is not None else cell[0] if cell else ''}"

    def header(self, number: int, text: str) -> bool:
        """Takes in any line that describes the run, and says whether this was one."""
        program = _PROGRAM.search(text) if "_perf" in text else None
        if opening := _OPENING.search(text):
            kind = opening[0].rstrip("0123456789")
            if self.draft.rows or self.draft.closed or kind in self.draft.openings:
                self.begin()
            self.draft.openings.add(kind)
            self.draft.start = self.draft.start or number
            self.draft.program = program[1] if program else self.draft.program
        elif rank := _RANK.search(text):
            if self.draft.rows:
                self.begin()
            device = Device(rank[2], rank[3], rank[4], rank[5].strip())
            if self.draft.devices.setdefault(int(rank[1]), device) != device:
                raise InputError(NO_MPI)
            self.hosts.add(device.host)
            self.draft.list_is_cut = False
            self.open_jobs += int(rank[1]) == 0
        elif heading := _HEADING.search(text):
            if self.draft.rows:
                self.begin()
            self.draft.heading = text[heading.start() :].lower()
            self.draft.unit = 1e-3 if self.draft.heading.startswith("bytes") else None
        elif "(GB/s)" in text:
            self.draft.unit = 1e-3 if "(ms)" in text else 1e-6
        elif _FOOTER.search(text):
            self.give_up_on_pending()
            self.draft.closed, self.open_jobs, self.tail_follows = True, 0, False
            self.draft.program = self.draft.program or (program[1] if program else None)
            if "FAILED" in text:
                self.draft.problems.append(f"line {number}: the benchmark says that its results were wrong.")
        elif failure := _FAILURE.search(text):
            self.draft.problems.append(f"line {number}: the benchmark stopped: {failure[0][:120]}")
        elif _ELISION.match(text) and not self.draft.heading and not self.draft.rows:
            self.draft.list_is_cut = True
        else:
            return False
        return True

    def begin(self) -> None:
        self.give_up_on_pending()
        self.drafts.append(Draft())

    def row(self, line: Line, *, broken: bool) -> None:
        heading = self.draft.heading if not self.draft.closed else ""
        row = nccl_rows.parse_row(line.number, line.text, "root" in heading if heading else None)
        if row is None:
            self.pending = line
            return
        if self.draft.rows and not self.continues(row):
            restarted = row.size < self.draft.rows[-1].size
            if restarted and self.open_jobs > 1 and row.size > self.draft.rows[0].size:
                raise InputError(NO_MPI)
            # Another type, operation or cycle of the same job, unless that job has ended.
            same_job = replace(self.draft, rows=[], problems=[], openings=set())
            if row.shape != self.draft.rows[-1].shape:
                same_job.program = None
            self.drafts.append(Draft() if self.draft.closed else same_job)
        if not self.draft.rows:
            self.draft.algorithm = self.algorithm
        self.draft.rows.append(row)
        self.draft.closed, self.tail_follows = False, broken or len(row.checks) < 2

    def continues(self, row: NcclRow) -> bool:
        last = self.draft.rows[-1]
        # Rows grepped out of one job per size have a footer after each, and still make one table.
        ended = self.draft.closed and (self.draft.heading or row.size == last.size)
        relabelled = self.draft.closed and self.algorithm != self.draft.algorithm
        alike = row.type == last.type and row.root == last.root and row.redop in (last.redop, None)
        return row.size >= last.size and not ended and not relabelled and (alike or last.redop is None)

    def give_up_on_pending(self) -> None:
        if self.pending:
            self.draft.problems.append(self.pending.unreadable("it is cut off or has no readable time"))
        self.pending = None


def _looks_like_a_row(fields: Sequence[str]) -> bool:
    numbers = [decimal(cell) is not None for cell in fields]
    if not fields or fields[0].startswith("#"):
        return False
    return (numbers[0] and 2 * sum(numbers) >= len(fields)) or (sum(numbers) >= max(5, len(fields) / 2))
