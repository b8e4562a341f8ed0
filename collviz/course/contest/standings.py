"""The entries in order, beside the best built-in and the lower bound."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from collviz.algorithms.lookup import catalogue
from collviz.basics.errors import CollvizError
from collviz.basics.report import Aside, Bullets, Report, Reported, Table
from collviz.basics.units import format_size, format_time
from collviz.course.contest.entries import Case, Entry
from collviz.course.grading.submissions import Student
from collviz.hardware.faults import topology_of
from collviz.simulator.simulation import Simulation, simulate

WIDTH = 4  # bytes in an element
BOUND = "The bound is one latency, plus the bytes that must cross the network."
# Sums of the same times in another order differ by less than this share.
_TIE = 1e-9


class Standing(NamedTuple):
    entrant: str
    entry: Entry
    # Shared by a tie. None for an entry that is not ranked, which has no `seconds` either.
    place: int | None = None
    seconds: float | None = None
    note: str = ""


@dataclass(frozen=True, repr=False)
class Standings(Reported):
    case: Case
    rows: list[Standing]
    built_in: Simulation
    bound: float

    @property
    def ranked(self) -> list[Standing]:
        return [row for row in self.rows if row.place]

    @property
    def unranked(self) -> list[Standing]:
        return [row for row in self.rows if not row.place]

    @property
    def setting(self) -> str:
        size, cluster = format_size(self.case.length * WIDTH), self.case.cluster
        return f"Allreduce of {size} on {self.case.ranks} ranks, {cluster.name or cluster.fabric}"

    @property
    def headline(self) -> str:
        winners = [row.entrant for row in self.rows if row.place == 1]
        if len(winners) > 1:
            return (
                f"{' and '.join(winners) if len(winners) == 2 else f'{len(winners)} entries'} tie for first"
            )
        return f"{winners[0]} wins" if winners else "No entry could be ranked"

    def label(self, row: Standing) -> str:
        """'1', or '=2' for a tie."""
        return f"{'=' * (sum(other.place == row.place for other in self.rows) > 1)}{row.place}"

    def lines(self) -> list[tuple[float, Standing | str]]:
        """The ranked entries and the two yardsticks, by time. A built-in comes after the entries that equal it."""
        lines: list[tuple[float, Standing | str]] = [(row.seconds or 0, row) for row in self.ranked]
        name = self.built_in.schedule.name.removeprefix("allreduce/").partition("(")[0]
        for seconds, text in [(self.built_in.seconds, f"best built-in: {name}"), (self.bound, "lower bound")]:
            lines.insert(sum(time <= seconds * (1 + _TIE) for time, _ in lines), (seconds, text))
        return lines

    def report(self) -> Report:
        rows = [
            ("", line, *times, "")
            if isinstance(line, str)
            else (self.label(line), line.entrant, *times, line.note)
            for seconds, line in self.lines()
            for times in [(format_time(seconds), f"{seconds / self.bound:.3f}")]
        ]
        table = Table(["place", "entrant", "modelled time", "time / bound", "note"], rows, "rlrrl")
        out = Bullets([f"{row.entrant} is not ranked. {row.note}" for row in self.unranked])
        return Report(f"{self.headline}. {self.setting}.", [table, Aside(BOUND), out])

    def records(self) -> list[dict[str, Any]]:
        return [
            {"entrant": row.entrant, "correct": bool(row.place), "seconds": row.seconds}
            | {"place": row.place, "file": row.entry.submission.file, "note": row.note}
            for row in self.rows
        ]


def standings(entries: Sequence[Entry], case: Case) -> Standings:
    """Each entrant stands once, with their fastest proved file."""
    grouped: dict[Student, list[Entry]] = {}
    for entry in sorted(entries, key=lambda entry: entry.simulation.seconds if entry.simulation else np.inf):
        grouped.setdefault(entry.submission.student, []).append(entry)
    rows: list[Standing] = []
    for student, (entry, *others) in grouped.items():
        namesakes = sum(other.name == student.name for other in grouped) > 1
        name = f"{student.name} ({student.id})" if namesakes and student.id else student.name
        note = f"{entry.note} {f'From {entry.submission.file}, of {len(others) + 1} files.' * bool(others)}".strip()
        if entry.simulation is None:
            rows.append(Standing(name, entry, note=note))
            continue
        place, seconds = len(rows) + 1, entry.simulation.seconds
        if rows and seconds <= (rows[-1].seconds or 0) * (1 + _TIE):
            place, seconds = rows[-1].place or place, rows[-1].seconds or seconds
        rows.append(Standing(name, entry, place, seconds, note))
    rows.sort(key=lambda row: (row.place or np.inf, row.entrant.casefold()))
    return Standings(case, rows, best_built_in(case), lower_bound(case))


def best_built_in(case: Case) -> Simulation:
    """Among the catalogue's allreduces that can run here and keep to the rules, with their default options."""
    simulations = []
    for algorithm in catalogue("allreduce"):
        with suppress(CollvizError):
            simulations.append(
                simulate(algorithm, ranks=case.ranks, size=case.length * WIDTH, network=case.cluster)
            )
    allowed = [each for each in simulations if not (each.schedule.lossy or each.schedule.uses_switch)]
    return min(allowed, key=lambda simulation: simulation.seconds)


def lower_bound(case: Case) -> float:
    """No allreduce among the ranks is faster in the simulator.

    Each element must be sent 2(g − 1) times between any g groups of ranks (Patarasuk and Yuan, 2009). Each such
    message crosses the narrowest link of its route, so those links together must carry it all. The groups are the
    ranks, and then the nodes. Latency counts once, since a rank may send to all the others together.
    """
    topology = topology_of(case.cluster, case.ranks)
    src, dst = np.nonzero(~np.eye(case.ranks, dtype=bool))
    routes, bounds = topology.routes(src, dst), []
    narrowest = routes[np.arange(len(routes)), topology.capacity[routes].argmin(axis=1)]
    divisions = [
        (case.ranks, src != dst),
        (case.cluster.domains_for(case.ranks), ~topology.is_local(src, dst)),
    ]
    for groups, crossing in divisions:
        if crossing.any():
            capacity = topology.capacity[np.unique(narrowest[crossing])].sum()
            latency = topology.latency(src[crossing], dst[crossing]).min()
            bounds.append(float(latency + 2 * (groups - 1) * case.length * WIDTH / capacity))
    return max(bounds)
