"""From an entrant's file to a proved Schedule, or to the reason why there is none."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import partial
from types import FrameType
from typing import Any, NamedTuple

from collviz.algorithms.lookup import catalogue
from collviz.basics.errors import CollvizError, InputError
from collviz.basics.files import read_text
from collviz.basics.wording import join, sentence
from collviz.course.borrowing import Call, Spy
from collviz.course.cells import code_cells
from collviz.course.grading import probe
from collviz.course.grading.examiner import Unjudged, examine, genuine
from collviz.course.grading.execution import run_cells
from collviz.course.grading.submissions import NOTEBOOKS, Submission
from collviz.course.homework.loading import MAX_BYTES
from collviz.hardware.cluster import Cluster
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.checker import MAX_VERBS, prove
from collviz.schedule.collectives import collective_named
from collviz.schedule.judgement import judge_schedule
from collviz.schedule.record import record
from collviz.schedule.schedule import Schedule
from collviz.simulator.simulation import Simulation, on_cluster, simulate

SUFFIXES = (*NOTEBOOKS, ".py")


class Case(NamedTuple):
    ranks: int
    length: int
    cluster: Cluster


@dataclass(frozen=True)
class Entry:
    """Only an entry that is proved, and is the entrant's own, has a `simulation`."""

    submission: Submission
    simulation: Simulation | None = None
    note: str = ""


def judge_entry(submission: Submission, case: Case, seconds: float) -> Entry:
    """This executes the entrant's code."""
    try:
        parcels, mishaps = run_cells(_cells(submission), seconds, probe.Entry)
        if submission.path.suffix.lower() == ".py":
            mishaps = [mishap.replace("code cell 1", "the file") for mishap in mishaps]
        ran = f"{sentence('; '.join(mishaps))}." if mishaps else ""
        if probe.ENTRY not in parcels:
            raise InputError(ran or 'It has no function with @cv.algorithm("allreduce") above it.')
        # A fit is not needed to record, and need not be picklable.
        judge = partial(_record, case._replace(cluster=replace(case.cluster, fit=None)))
        result = examine(judge, {probe.ENTRY: parcels[probe.ENTRY]}, seconds)[probe.ENTRY]
        if isinstance(result, Unjudged):
            raise InputError(result.reason)
        # What is timed is the very recording that is proved, here, where no entrant's code has run.
        schedule = Schedule(**result[0], collective=collective_named("allreduce"), options={})
        if warning := judge_schedule(schedule).warning:
            raise InputError(warning)
        return Entry(submission, simulate(schedule, network=case.cluster), f"{result[1]} {ran}".strip())
    except CollvizError as error:
        return Entry(submission, note=str(error))


def _cells(submission: Submission) -> list[str]:
    path = submission.path
    if not path.name.lower().endswith(SUFFIXES):
        raise InputError(f"{path.name} is neither a notebook nor a Python file.")
    if path.suffix.lower() == ".py":
        # Code pasted from a web page is often indented with no-break spaces.
        cells = [read_text(path, max_bytes=MAX_BYTES).replace("\xa0", " ")]
    else:
        cells = [cell.code for cell in code_cells(path)]
    if not "".join(cells).strip():
        raise InputError(f"{path.name} is empty: it has no code.")
    return cells


def _record(case: Case, _: str, entered: tuple[Algorithm, int]) -> tuple[dict[str, Any], str] | Unjudged:
    """The fields of the Schedule for the contest's case, as plain data, and a note."""
    algorithm, candidates = genuine(entered[0]), entered[1]
    chosen = f"{algorithm.name} is the last of its {candidates} allreduces. " * (candidates > 1)
    try:
        schedule, note = _proved(on_cluster(algorithm, case.cluster), case)
    except CollvizError as error:
        return Unjudged(f"{error} {chosen}".strip())
    plain = [field.name for field in fields(schedule) if field.name not in ("collective", "options")]
    return {name: getattr(schedule, name) for name in plain}, (chosen + note).strip()


def _proved(algorithm: Algorithm, case: Case) -> tuple[Schedule, str]:
    if algorithm.collective.name != "allreduce":
        raise InputError(f"{algorithm.name} is marked as {algorithm.collective.name}, not as an allreduce.")
    built_in = {known.function.__code__: known for known in catalogue()}

    def describe(frame: FrameType) -> Call | None:
        known = built_in.get(frame.f_code)
        return Call(known.name, (known.collective.name, frame.f_locals["comm"].size)) if known else None

    spy = Spy(algorithm.function, describe)
    schedule = spy.run(partial(record, max_verbs=MAX_VERBS), algorithm, case.ranks, case.length)
    for call in spy.calls:
        if call.kind == ("allreduce", case.ranks):
            raise InputError(f"It leaves the whole job to the built-in {call.name}.")
    if schedule.fault:
        raise InputError(judge_schedule(schedule).warning)
    if schedule.lossy or schedule.uses_switch:
        how = "rounds what it sends" if schedule.lossy else "leaves work to a switch"
        raise InputError(f"It {how}. The contest is for exact sums, made by the ranks.")
    if not (verdict := prove(algorithm, [case.ranks], every_case=False)):
        raise InputError(f"{verdict.headline}: {verdict.problems[0].title.lower()}.")
    used = sorted({call.name for call in spy.calls})
    return schedule, f"It uses the built-in {join(used)}." if used else ""
