"""What a run of the decoder gave, held against the unsplit model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from collviz.basics.report import Aside, Folded, Prose, Report, Reported, Table
from collviz.basics.units import format_size
from collviz.basics.wording import sentence
from collviz.inference.strategies import TRAFFIC_HEADER, Traffic


class Passes(NamedTuple):
    """The prefill, or all the decode steps together."""

    name: str
    passes: int
    tokens: int  # in one pass, over all sequences
    allreduces: int  # in all passes, as counted on the ranks
    size: int  # bytes of one allreduce
    difference: float  # the largest in any rank's logits from the unsplit model's
    traffic: Traffic | None  # of one allreduce


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Generation(Reported):
    """`tokens` is the prompt and what followed; `logits` has a row for each. Both are rank 0's tensors."""

    tokens: Any
    logits: Any
    phases: tuple[Passes, ...]
    tolerance: float  # the difference that rounding alone can explain
    same_bits: bool  # whether all ranks ended with identical logits
    strategy: str | None  # None if the model was not split
    setting: str

    @property
    def difference(self) -> float:
        """The largest difference between any rank's logits and the unsplit model's."""
        return max(phase.difference for phase in self.phases)

    @property
    def ok(self) -> bool:
        return self.difference <= self.tolerance

    @property
    def headline(self) -> str:
        if self.strategy is None:
            return "The unsplit model, with its KV cache, " + (
                "agrees with a single pass over all the tokens" if self.ok else "differs from a single pass"
            )
        verdict = "equal the unsplit model's, within rounding" if self.ok else "are not the unsplit model's"
        return f"With {self.strategy}, the logits {verdict}"

    def report(self) -> Report:
        header = ["", "passes", "tokens in each", "allreduces", "size of each", "largest difference"]
        rows = [
            [
                p.name,
                p.passes,
                p.tokens,
                p.allreduces,
                format_size(p.size) * bool(p.allreduces),
                f"{p.difference:.1e}",
            ]
            for p in self.phases
        ]
        note = f"{sentence(self.setting)}. Rounding explains differences up to {self.tolerance:.0e}."
        if traffic := [[phase.name, *phase.traffic.cells()] for phase in self.phases if phase.traffic]:
            note += (
                " All ranks have the same bits."
                if self.same_bits
                else " The ranks' logits are not identical."
            )
        counts = Folded(
            "What the busiest rank does in each allreduce", [Table(["", *TRAFFIC_HEADER], traffic)]
        )
        hint = bool(traffic) and not self.ok and Prose("`cv.check` finds where an algorithm goes wrong.")
        parts = [Table(header, rows), Aside(note), hint, bool(traffic) and counts]
        return Report(self.headline, parts, tone="good" if self.ok else "bad")
