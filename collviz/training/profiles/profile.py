"""A Profile: when each gradient of a model becomes ready. It is plain data, and needs no torch."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal, NamedTuple

from collviz.basics.files import PathLike, replacing
from collviz.basics.report import Lead, Part, Picture, Prose, Report, Reported, Table
from collviz.basics.units import format_size, format_time
from collviz.basics.wording import count, join

FORMAT, VERSION = "collviz-profile", 2
MAX_PARAMETERS = 100_000
# Fused Adam reads a gradient, and reads and writes the weight and two moments. A copy makes two such trips.
_ADAM_IN_COPIES = 7 / 2


class Parameter(NamedTuple):
    """One tensor that needs a gradient."""

    name: str
    position: int  # in the order of `named_parameters`
    elements: int
    bytes: int
    dtype: str
    device: str
    ready: float | None  # seconds after backward starts; None if the loss does not use it
    sparse_bytes: int | None = None  # the rows that one batch touches, if the gradient is sparse

    @property
    def group(self) -> str:
        """Only parameters of one group can share a bucket."""
        return f"{self.dtype} on {self.device}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Profile(Reported):
    """One training step on one device, without DDP. Times are in seconds, and sizes in bytes."""

    name: str
    kind: Literal["measured", "modelled"]
    hardware: str
    parameters: tuple[Parameter, ...]  # as their gradients become ready; unused ones last
    forward: float
    backward: float
    measured_optimiser: float | None = None
    # Copying a gradient into or out of its bucket takes copy_overhead + bytes * copy_per_byte.
    copy_overhead: float = 0.0
    copy_per_byte: float = 0.0
    # The order in which DDP closes each group's last bucket, which comes from a C++ hash table.
    leftovers: tuple[str, ...] = ()
    varies: bool = False  # steps differ in which parameters they use
    frozen_bytes: int = 0
    buffer_bytes: int = 0
    memory: int | None = None  # of the device
    notes: tuple[str, ...] = ()

    @cached_property
    def bytes(self) -> int:
        """The size of all the gradients."""
        return sum(parameter.bytes for parameter in self.parameters)

    @property
    def seconds(self) -> float:
        """Of one batch: forward and backward."""
        return self.forward + self.backward

    @property
    def optimiser(self) -> float:
        """Adam's seconds: as measured, or else modelled from the cost of a copy."""
        if self.measured_optimiser is not None:
            return self.measured_optimiser
        updated = sum(p.bytes for p in self.parameters if p.ready is not None and p.sparse_bytes is None)
        return _ADAM_IN_COPIES * updated * self.copy_per_byte

    @property
    def optimiser_origin(self) -> str:
        return "modelled as fused Adam" if self.measured_optimiser is None else "measured for AdamW"

    @property
    def unused(self) -> list[str]:
        return [parameter.name for parameter in self.parameters if parameter.ready is None]

    @property
    def on_gpu(self) -> bool:
        return any(parameter.device != "cpu" for parameter in self.parameters)

    @property
    def origin(self) -> str:
        return f"{self.kind} {'on' if self.kind == 'measured' else 'for'} {self.hardware}"

    def save(self, path: PathLike) -> None:
        """Write a JSON file, which is accepted wherever a model is. It holds no weights and no data."""
        with replacing(path) as draft:
            draft.write_text(json.dumps(self._document(), indent=1, allow_nan=False) + "\n", encoding="utf-8")

    def _document(self) -> dict[str, Any]:
        facts = {
            field.name: getattr(self, field.name) for field in fields(self) if field.name != "parameters"
        }
        parameters = [parameter._asdict() for parameter in self.parameters]
        return {"format": FORMAT, "version": VERSION, **facts, "parameters": parameters}

    def facts(self) -> list[tuple[str, str]]:
        largest = max(self.parameters, key=lambda parameter: parameter.bytes)
        dtypes = join(sorted({parameter.dtype for parameter in self.parameters}))
        weights = count(sum(parameter.elements for parameter in self.parameters), "weight")
        facts = [
            (
                "gradients",
                f"{format_size(self.bytes)} in {count(len(self.parameters), 'tensor')}: {weights}, {dtypes}",
            ),
            ("largest", f"{largest.name}, {format_size(largest.bytes)}"),
            ("forward", format_time(self.forward)),
            ("backward", format_time(self.backward)),
        ]
        facts += [("optimiser", f"{format_time(self.optimiser)}, {self.optimiser_origin}")] * bool(
            self.optimiser
        )
        facts += [("frozen", format_size(self.frozen_bytes))] * bool(self.frozen_bytes)
        return facts + [("unused", some_names(self.unused))] * bool(self.unused)

    def report(self) -> Report:
        alt = "The bytes of gradient that are ready, against time in backward"
        parts: list[Part] = [
            Table([], self.facts(), "ll"),
            Picture("bucket_lanes.readiness_figure", self, alt),
        ]
        return Report(
            f"{self.name}, {self.origin}", [*parts, *noted(self.notes)], figures=self._document(), tone="note"
        )


def noted(notes: Iterable[str]) -> list[Lead]:
    return [Lead("Note", Prose(note)) for note in notes]


def some_names(names: list[str]) -> str:
    """'a, b, c and 7 more'."""
    return join(names if len(names) <= 4 else [*names[:3], f"{len(names) - 3:,} more"])
