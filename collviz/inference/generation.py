"""What a run of the decoder gave, held against the unsplit model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from collviz.basics.display import Displayed
from collviz.basics.units import format_size
from collviz.basics.wording import count
from collviz.inference.strategies import Traffic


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
class Generation(Displayed):
    """`tokens` is the prompt and what followed; `logits` has a row for each. Both are rank 0's tensors."""

    tokens: Any
    logits: Any
    phases: tuple[Passes, ...]
    tolerance: float  # the difference that rounding alone can explain
    same_bits: bool  # whether all ranks ended with identical logits
    strategy: str | None  # None if the model was not split
    setting: str

    _card = "generation"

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

    def __str__(self) -> str:
        lines = [f"{self.headline} ({self.setting})."]
        for phase in self.phases:
            sums = f"{count(phase.allreduces, 'allreduce')} of {format_size(phase.size)}, " * bool(
                self.strategy
            )
            lines.append(f"{phase.name}: {sums}largest difference {phase.difference:.1e}")
        return "\n".join(lines)

    __repr__ = __str__
