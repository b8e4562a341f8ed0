"""Reads FIT.json, which docs/fits.md describes. This loads pydantic."""

from __future__ import annotations

import json
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, create_model, model_validator

from collviz.basics.errors import InputError
from collviz.basics.files import PathLike, read_text
from collviz.basics.saved import Saved, validated
from collviz.hardware.cluster import MAX_RANKS, Cluster
from collviz.hardware.clusters import CLUSTERS
from collviz.hardware.gpus import GPUS
from collviz.hardware.link import Kind, Link
from collviz.hardware.links import LINKS
from collviz.measurements.curves import FORCEABLE, MAX_CURVES, MODELLED, Curve, LibraryName
from collviz.measurements.fitting.parameters import NAMES
from collviz.measurements.fitting.reporting import FORMAT, VERSION
from collviz.measurements.health.verdict import Health, Status

MAX_BYTES = 5_000_000
_ADVICE = "It is damaged; make it again with: collviz fit LOG -o FIT.json"

Positive = Annotated[float, Field(strict=True, gt=0, ge=1e-30, lt=1e30)]
Positives = Annotated[list[Positive], Field(min_length=1)]
Count = Annotated[int, Field(ge=1, le=MAX_RANKS)]


# Version 1 lacks these parameters, and was fitted as if they were next to nothing.
_ADDED = ("tree_congestion", "relaying", "switch_latency")
_NOTHING = 1e-20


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

    def curve(self, nodes_per_domain: int) -> Curve:
        sizes, seconds, suspect = map(np.array, (self.bytes, self.seconds, self.suspect))
        return Curve(
            self.collective,
            self.ranks,
            self.nodes,
            self.algorithm,
            self.source,
            sizes,
            seconds,
            suspect,
            nodes_per_domain,
        )


class _StepCosts(Saved):
    latency: Positive
    bandwidth: Positive


class _Swapped(Saved):
    name: str
    latency: Annotated[float, Field(ge=0)]
    bandwidth: Positive
    overhead: Annotated[float, Field(ge=0)]
    kind: Kind = ""

    def link(self) -> Link:
        preset = LINKS.get(self.name)
        unchanged = all(getattr(preset, key, None) == getattr(self, key) for key in self.model_fields_set)
        return preset if preset and unchanged else Link(**dict(self))


class _Health(Saved):
    status: Status
    hardware: str
    reasons: tuple[str, ...]


class _FitFile(Saved):
    version: Literal[1, 2]
    name: str
    library: LibraryName
    ranks_per_node: Count
    nics: Annotated[int, Field(ge=1, le=4096)]
    nodes_per_domain: Annotated[int, Field(ge=1, le=4096)] = 1
    gpu: Literal[tuple(GPUS)] | None = None  # type: ignore[valid-type]
    parameters: _for_each_parameter(Positive)  # type: ignore[valid-type]
    samples: _for_each_parameter(Positives)  # type: ignore[valid-type]
    runs: Annotated[list[_Run], Field(min_length=1, max_length=MAX_CURVES)]
    step_costs: _StepCosts | None = None
    swapped: _Swapped | None = None
    health: _Health | None = None
    notes: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, data: Any) -> Any:
        match data:
            case {"version": 1, "parameters": dict(values), "samples": {"launch": list(rows)} as samples}:
                return data | {
                    "parameters": dict.fromkeys(_ADDED, _NOTHING) | values,
                    "samples": dict.fromkeys(_ADDED, [_NOTHING] * len(rows)) | dict(samples),
                }
        return data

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
    # Version 1 names no GPU, but its verdict may name hardware that has one.
    judged = saved.health.hardware if saved.health else ""
    named = CLUSTERS.get(judged) or (Cluster(fabric=judged) if judged in LINKS else None)
    return {key: value for key, value in saved if key not in ("version", "runs")} | {
        "gpu": GPUS[saved.gpu] if saved.gpu else named and named.gpu,
        "parameters": dict(saved.parameters),
        "samples": np.array(list(dict(saved.samples).values())).T,
        "curves": tuple(run.curve(saved.nodes_per_domain) for run in saved.runs),
        "step_costs": saved.step_costs and (saved.step_costs.latency, saved.step_costs.bandwidth),
        "swapped": saved.swapped and saved.swapped.link(),
        "health": saved.health and Health(**dict(saved.health)),
    }
