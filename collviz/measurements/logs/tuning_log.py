"""What NCCL says of its own choices in a TUNING log. None of it is a measurement."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from collviz.basics.errors import InputError, Unsupported
from collviz.basics.report import Aside, Folded, Part, Report, Reported, Table
from collviz.basics.units import format_bandwidth, format_size, format_time
from collviz.basics.wording import count, join
from collviz.costs.libraries.nccl import Nccl
from collviz.hardware.presets import NetworkLike, NetworkOptions, place

Pair = tuple[str, str]
_RANGES_SHOWN = 60


class Rating(NamedTuple):
    """NCCL estimates `latency` + bytes / `bandwidth` for this pair, in seconds."""

    collective: str
    choice: Pair
    latency: float
    bandwidth: float


class Decision(NamedTuple):
    """`bytes` is as logged, and `per_rank` says that it is one rank's block. `modelled` is collviz's choice."""

    collective: str | None
    bytes: int
    choice: Pair
    per_rank: bool = False
    nccl_estimate: float | None = None
    modelled: Pair | None = None


@dataclass(frozen=True, repr=False)
class TuningLog(Reported):
    """One table of NCCL's, the variables that were set, and the choices that follow. What is unknown is None."""

    table: tuple[Rating, ...]
    choices: tuple[Decision, ...]
    settings: Mapping[str, str]
    version: str | None = None
    ranks: int | None = None
    nodes: int | None = None
    source: str = ""
    # The lines of the file from this table to the next.
    lines: range = field(default=range(0))
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()

    @property
    def rated_algorithms(self) -> list[str]:
        """Those that the table rates for allreduce, if Ring or Tree is missing: nothing but a setting bars them."""
        rated = list(dict.fromkeys(each.choice[0] for each in self.table if each.collective == "allreduce"))
        return [] if {"Ring", "Tree"} <= set(rated) or self.problems else rated

    def size_of(self, decision: Decision) -> int:
        """Bytes of the whole vector, if the ranks are known."""
        return decision.bytes * ((self.ranks or 1) if decision.per_rank else 1)

    def naming(self, collective: str | None) -> TuningLog:
        """With `collective` for the choices that name none, as those of older logs do."""
        named = (each._replace(collective=each.collective or collective) for each in self.choices)
        return replace(self, choices=tuple(named))

    def beside(self, hardware: NetworkLike) -> TuningLog:
        """With what the model of NCCL chooses on `hardware`, under the same NCCL_ALGO and NCCL_PROTO."""
        if not self.ranks:
            raise InputError("To compare with the model, give the ranks: --ranks (ranks= in read_logs).")
        layout: NetworkOptions = {"ranks_per_node": -(-self.ranks // self.nodes)} if self.nodes else {}
        cluster, ranks = place(hardware, self.ranks, layout)
        algorithm = self.settings.get("NCCL_ALGO") or ",".join(self.rated_algorithms) or None
        modelled: dict[Decision, Pair] = {}
        notes = [f"The model is of {cluster.describe(ranks)}."]
        for collective in dict.fromkeys(each.collective for each in self.choices):
            logged = [each for each in self.choices if each.collective == collective]
            sizes = np.array([self.size_of(each) for each in logged], float)
            try:
                if collective is None:
                    raise Unsupported("This log does not name the collective. Give --collective.")
                nccl = Nccl(algorithm, self.settings.get("NCCL_PROTO"))
                modelled.update(
                    zip(logged, nccl.times(collective, sizes, cluster, ranks).choices, strict=True)
                )
            except InputError as error:
                notes.append(f"The model has no choice for {collective or 'some sizes'}: {error}")
        if modelled:
            agreed = sum(each.choice == choice for each, choice in modelled.items())
            notes.append(f"It agrees with {agreed:,} of {count(len(modelled), 'logged choice')}.")
        choices = tuple(each._replace(modelled=modelled.get(each)) for each in self.choices)
        return replace(self, choices=choices, notes=(*self.notes, " ".join(notes)))

    def report(self) -> Report:
        counts = [count(n, noun) for n, noun in [(self.ranks, "rank"), (self.nodes, "node")] if n]
        version = f" {self.version}" if self.version else ""
        headline = ", ".join(filter(None, [f"The choices of NCCL{version}", " on ".join(counts)]))
        settings = join([f"{name}={value}" for name, value in self.settings.items()])
        only = self.rated_algorithms * ("NCCL_ALGO" not in self.settings)
        ratings = [
            (each.collective, *each.choice, format_time(each.latency), format_bandwidth(each.bandwidth))
            for each in self.table
        ]
        table = Table(("collective", "algorithm", "protocol", "latency", "bandwidth"), ratings, "lllrr")
        rule = (
            "NCCL takes the pair with the least latency + size / bandwidth, after a few corrections by size. "
            "These figures are its own estimates, and were not measured."
        )
        parts: list[Part] = [
            settings and f"Set in the environment: {settings}.",
            bool(only) and f"For allreduce the table rates only {join(only)}, so NCCL_ALGO was probably set.",
            *self._choice_parts(),
            *map(Aside, self.notes),
            bool(ratings) and Folded("NCCL's table of estimates", [rule, table], in_text=True),
        ]
        return Report(headline, parts, self.problems, self._figures(), tone="note")

    def _choice_parts(self) -> list[Part]:
        if not self.choices:
            return ["No choice is logged. NCCL prints one at each call, on rank 0."]
        rows = list(self._ranges())
        header = ("collective", "sizes", "NCCL chose", "its estimate, not measured", "the model chooses")
        used = [column for column in range(len(header)) if any(row[column] for row in rows)]
        cells = [[row[column] for column in used] for row in (header, *rows[:_RANGES_SHOWN])]
        cut = f"The first {_RANGES_SHOWN} of {len(rows):,} ranges are shown."
        return [Table(cells[0], cells[1:], "l" * len(used)), len(rows) > _RANGES_SHOWN and Aside(cut)]

    def _ranges(self) -> Iterator[tuple[str, ...]]:
        """Neighbouring sizes with one choice make one row."""
        rising = sorted(self.choices, key=lambda each: (each.collective or "", self.size_of(each)))
        for (collective, choice, modelled), group in groupby(
            rising, lambda each: (each.collective, each.choice, each.modelled)
        ):
            alike = list(group)
            ends = alike[0], alike[-1]
            sizes = " to ".join(dict.fromkeys(format_size(self.size_of(each)) for each in ends))
            times = dict.fromkeys(format_time(each.nccl_estimate) for each in ends if each.nccl_estimate)
            yield (
                collective or "not named",
                sizes + " for each rank" * (alike[0].per_rank and not self.ranks),
                " ".join(choice),
                " to ".join(times),
                "" if not modelled else "the same" if modelled == choice else " ".join(modelled),
            )

    def _figures(self) -> dict[str, Any]:
        choices = [
            each._replace(bytes=self.size_of(each), per_rank=each.per_rank and not self.ranks)._asdict()
            for each in self.choices
        ]
        facts = {key: getattr(self, key) for key in ("version", "ranks", "nodes", "notes", "problems")}
        table = [each._asdict() for each in self.table]
        return facts | {"settings": dict(self.settings), "table": table, "choices": choices}
