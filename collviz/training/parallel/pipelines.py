"""The order in which a pipeline's stage runs its passes: GPipe, 1F1B and interleaved (Narayanan et al. 2021)."""

from __future__ import annotations

from typing import NamedTuple

from collviz.training.parallel.layout import Layout


class Pass(NamedTuple):
    direction: str  # "forward" or "backward"
    micro_batch: int
    chunk: int


def in_flight(layout: Layout, stage: int, micro_batches: int) -> int:
    """The forward passes that a stage runs before its first backward. It holds the activations of that many."""
    later, virtual = layout.pipeline - 1 - stage, layout.virtual_stages
    if layout.schedule == "gpipe":
        return micro_batches
    ahead = later if virtual == 1 else 2 * later + (virtual - 1) * layout.pipeline
    return min(ahead + 1, micro_batches * virtual)


def passes(layout: Layout, stage: int, micro_batches: int) -> list[Pass]:
    """Some forwards, then a backward and a forward in turn, and then the backwards that remain."""
    stages, virtual = layout.pipeline, layout.virtual_stages
    forwards, backwards = [], []
    for turn in range(micro_batches * virtual):
        # A group of as many micro-batches as there are stages goes through one chunk before the next.
        group, visit = divmod(turn // stages, virtual)
        micro_batch = group * stages + turn % stages
        forwards.append(Pass("forward", micro_batch, visit * stages + stage))
        backwards.append(Pass("backward", micro_batch, (virtual - 1 - visit) * stages + stage))
    ahead = in_flight(layout, stage, micro_batches)
    steady = [one for pair in zip(backwards, forwards[ahead:], strict=False) for one in pair]
    return [*forwards[:ahead], *steady, *backwards[-ahead:]]
