"""Reads FIT.json, which docs/fits.md describes. This loads pydantic."""

from __future__ import annotations

import json
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, create_model, model_validator

from collviz.basics.errors import InputError
from collviz.basics.files import PathLike, read_text
from collviz.basics.saved import Saved, validated
from collviz.hardware.cluster import MAX_RANKS
from collviz.hardware.link import Link
from collviz.hardware.links import LINKS
from collviz.measurements.curves import FORCEABLE, MAX_CURVES, MODELLED, Curve, LibraryName
from collviz.measurements.fitting.parameters import NAMES
from collviz.measurements.fitting.reporting import FORMAT, VERSION
from collviz.measurements.health.verdict import Health, Status

MAX_BYTES = 5_000_000
_ADVICE = "It is damaged; make it again with: collviz fit LOG -o FIT.json"

Positive = Annotated[float, Field(strict=True, gt=0, ge=1e-30, lt=1e30)]
Positives = Annotated[list[Positive], Field(min_length=1)]
Count = Annotated[int, Field(strict=True, ge=1, le=MAX_RANKS)]


def _for_each_parameter(kind: Any) -> Any:
    fields: dict[str, Any] = dict.fromkeys(NAMES, (kind, ...))
    return create_model("Parameters", __base__=Saved, **fields)


class _Run(Saved):
    collective: Literal[MODELLED]  # type: ignore[valid-type]
    ranks: Annotated[Count, Field(ge=2)]
    nodes: Count
    algorithm: Literal[FORCEABLE] | None  # type: ignore[valid-type]
    source: str
    bytes: Positives
    seconds: Positives
    suspect: list[bool]

    @model_validator(mode="after")
    def _is_a_curve(self) -> Self:
        if not len(self.bytes) == len(self.seconds) == len(self.suspect) or self.bytes != sorted(self.bytes):
            raise ValueError("its bytes must rise, and have one time and one mark each")
        if all(self.suspect) or self.nodes > self.ranks:
            raise ValueError("it needs a point that is not suspect, and a rank on every node")
        return self

    def curve(self) -> Curve:
        points = map(np.array, (self.bytes, self.seconds, self.suspect))
        return Curve(self.collective, self.ranks, self.nodes, self.algorithm, self.source, *points)


class _StepCosts(Saved):
    latency: Positive
    bandwidth: Positive


class _Swapped(Saved):
    name: str
    latency: Annotated[float, Field(ge=0)]
    bandwidth: Positive
    overhead: Annotated[float, Field(ge=0)]

    def link(self) -> Link:
        preset = LINKS.get(self.name)
        unchanged = all(getattr(preset, key, None) == value for key, value in self)
        return preset if preset and unchanged else Link(**dict(self))


class _Health(Saved):
    status: Status
    hardware: str
    reasons: tuple[str, ...]


class _FitFile(Saved):
    version: Literal[1]
    name: str
    library: LibraryName
    ranks_per_node: Count
    nics: Annotated[int, Field(strict=True, ge=1, le=4096)]
    parameters: _for_each_parameter(Positive)  # type: ignore[valid-type]
    samples: _for_each_parameter(Positives)  # type: ignore[valid-type]
    runs: Annotated[list[_Run], Field(min_length=1, max_length=MAX_CURVES)]
    step_costs: _StepCosts | None = None
    swapped: _Swapped | None = None
    health: _Health | None = None
    notes: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _samples_form_sets(self) -> Self:
        if len({len(values) for values in dict(self.samples).values()}) > 1:
            raise ValueError('"samples" must hold equally many values of each parameter')
        return self


def read_fields(path: PathLike) -> dict[str, Any]:
    """The fields of the Fit in this file."""
    text = read_text(path, max_bytes=MAX_BYTES)
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        if FORMAT in text[:200]:
            raise InputError(f"{path} is a fit, but is cut off or damaged: {error}.") from None
        data = None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise InputError(f"{path} is not a fit. Make one with: collviz fit LOG -o FIT.json")
    saved = validated(_FitFile, data, path, version=VERSION, advice=_ADVICE)
    return {key: value for key, value in saved if key not in ("version", "runs")} | {
        "parameters": dict(saved.parameters),
        "samples": np.array(list(dict(saved.samples).values())).T,
        "curves": tuple(run.curve() for run in saved.runs),
        "step_costs": saved.step_costs and (saved.step_costs.latency, saved.step_costs.bandwidth),
        "swapped": saved.swapped and saved.swapped.link(),
        "health": saved.health and Health(**dict(saved.health)),
    }
