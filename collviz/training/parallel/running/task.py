"""What is trained, and which splits of it are impossible."""

from __future__ import annotations

from typing import NamedTuple

from collviz.training.parallel.running.orders import Orders

SCHEMES = {
    "data": "data parallelism",
    "zero1": "ZeRO-1",
    "zero2": "ZeRO-2",
    "zero3": "ZeRO-3",
    "tensor": "tensor parallelism",
    "sequence": "tensor and sequence parallelism",
    "gpipe": "a GPipe pipeline",
    "1f1b": "a 1F1B pipeline",
    "interleaved": "an interleaved pipeline",
    "expert": "expert parallelism",
}
VOCABULARY = 32
EXPERTS_PER_TOKEN = 2
_MOST_NUMBERS = 25_000_000


class Task(NamedTuple):
    scheme: str
    ranks: int
    steps: int
    layers: int
    width: int
    heads: int
    batch: int
    sequence: int
    experts: int  # 0 for a plain MLP
    micro_batches: int
    virtual_stages: int
    orders: Orders | None = None  # a pipeline's, in place of the scheme's own

    @property
    def name(self) -> str:
        return "your pipeline schedule" if self.orders else SCHEMES[self.scheme]

    def obstacle(self) -> str:
        """Why this cannot be trained, or ''."""
        if self.ranks < 2:
            return "there is nothing to split over one rank."
        if self._numbers > _MOST_NUMBERS:
            return (
                f"every rank also trains the unsplit model, which would take about {self._numbers:,} numbers, "
                f"and the limit is {_MOST_NUMBERS:,}. Make the model or the batch smaller."
            )
        for name, parts, noun in self._divisions():
            if (value := getattr(self, name)) % parts:
                return f"{name} is {value:,}, which does not divide evenly among {parts:,} {noun}."
        return ""

    def _divisions(self) -> list[tuple[str, int, str]]:
        heads, batch, sequence, experts, micro_batches = (
            (name, self.ranks, "ranks") for name in ("heads", "batch", "sequence", "experts", "micro_batches")
        )
        pipeline = [
            ("layers", self.orders.chunks, "chunks")
            if self.orders
            else ("layers", self.ranks * self.virtual_stages, "stages"),
            ("batch", self.micro_batches, "micro-batches"),
        ]
        divisions = {
            "tensor": [heads],
            "sequence": [heads, sequence],
            "gpipe": pipeline,
            "1f1b": pipeline,
            "interleaved": [*pipeline, micro_batches],
            "expert": [batch, experts],
        }
        return [("width", self.heads, "heads"), *divisions.get(self.scheme, [batch])]

    @property
    def _numbers(self) -> int:
        """Roughly: eight copies of the weights, for two models with their gradients and moments, and activations."""
        mlps = max(self.experts, 1)
        weights = (4 + 8 * mlps) * self.width**2
        per_token = (12 + 10 * mlps) * self.width + 2 * self.heads * self.sequence
        return self.layers * (8 * weights + self.batch * self.sequence * per_token)
