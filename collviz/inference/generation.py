"""What a run of the decoder gave, held against the unsplit model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.report import Aside, Folded, Prose, Report, Reported, Table
from collviz.basics.units import format_size, whole_number
from collviz.basics.wording import sentence
from collviz.inference.routing import Routing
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


class Choices(NamedTuple):
    """The experts that tokens chose."""

    chosen: list[list[np.ndarray]]  # by layer and pass: tokens × top-k, one sequence after another
    homes: list[np.ndarray]  # by pass: the rank that routed each token
    experts: int
    ranks: int

    @classmethod
    def of(cls, by_rank: list[list[list[Any]]], experts: int) -> Choices:
        """From each rank's choices, by layer and pass."""
        layers = [list(zip(*layer, strict=True)) for layer in zip(*by_rank, strict=True)]
        chosen = [[np.concatenate([part.numpy() for part in parts]) for parts in layer] for layer in layers]
        homes = [np.repeat(range(len(parts)), [len(part) for part in parts]) for parts in layers[0]]
        return cls(chosen, homes, experts, len(by_rank))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Generation(Reported):
    """`tokens` is the prompt and what followed; `logits` has a row for each.

    Both are rank 0's tensors, or all the ranks' together if each served its own sequences.
    """

    tokens: Any
    logits: Any
    phases: tuple[Passes, ...]
    tolerance: float  # the difference that rounding alone can explain
    same_bits: bool  # whether all ranks ended with identical logits
    strategy: str | None  # None if the model was not split
    setting: str
    choices: Choices | None = None

    def routing(self, layer: int = 0, step: int = 0, *, ranks: int | None = None) -> Routing:
        """Where one layer's tokens went, in the prefill (step 0) or in a decode step.

        With `ranks`, the same tokens and experts are dealt to that many ranks instead.
        """
        if not (choices := self.choices):
            raise InputError("This decoder has no experts. Make one with cv.Decoder(experts=8).")
        layer = whole_number(layer, "layer", least=0, most=len(choices.chosen) - 1)
        step = whole_number(step, "step", least=0, most=len(choices.homes) - 1)
        prompt = self.tokens.shape[1] - len(choices.homes) + 1
        tokens = self.tokens[:, prompt + step - 1] if step else self.tokens[:, :prompt]
        return Routing(
            choices.chosen[layer][step],
            experts=choices.experts,
            ranks=choices.ranks if ranks is None else ranks,
            homes=choices.homes[step] if ranks is None else None,
            labels=[chr(token) if 32 <= token < 127 else "" for token in tokens.flatten().tolist()],
        )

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
        if self.choices and self.strategy:
            header[3:5] = [
                "all-to-alls",
                "rows sent to others",
                *header[3:5] * bool(self.phases[0].allreduces),
            ]
            passes = [range(1), range(1, len(self.choices.homes))]
            for row, phase, steps in zip(rows, self.phases, passes, strict=False):
                tables = [
                    self.routing(k, step).counts for k in range(len(self.choices.chosen)) for step in steps
                ]
                sent = sum(2 * int(np.sum(table) - np.trace(table)) for table in tables)
                row[3:5] = [2 * len(tables), f"{sent:,}", *row[3:5] * bool(phase.allreduces)]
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
        hint = (
            bool(self.strategy) and not self.ok and Prose("`cv.check` finds where an algorithm goes wrong.")
        )
        parts = [Table(header, rows), Aside(note), hint, bool(traffic) and counts]
        return Report(self.headline, parts, tone="good" if self.ok else "bad")
