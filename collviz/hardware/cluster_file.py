"""Clusters as TOML files. This loads pydantic, so it is imported only when a file is read or written."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, StrictBool, model_validator

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.files import PathLike, read_text, replacing
from collviz.basics.saved import Saved, validated
from collviz.basics.units import parse_bandwidth, parse_time
from collviz.hardware.gpus import GPUS, usual_gpu
from collviz.hardware.link import Kind, Link
from collviz.hardware.links import LINKS, get_link
from collviz.hardware.wiring import wiring_named

VERSION = 2
MAX_BYTES = 100_000

# What word processors, chat programs and web pages do to pasted text.
_TYPOGRAPHY = str.maketrans({"“": '"', "”": '"', "‘": "'", "’": "'", "\xa0": " ", "\u200b": None})

# Quantities go in quotes, so people quote counts too. As text, true is no longer 1.
_Count = Annotated[int, BeforeValidator(str)]
_Seconds = Annotated[float, BeforeValidator(parse_time)]


class _Table(Saved):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        # A link may be given by its name alone.
        table = table if isinstance(table, dict) else {"preset": table}
        table = {key.replace("-", "_"): value for key, value in table.items()}
        for key in table:
            if key not in cls.model_fields:
                hint = " Keys of the cluster go above the first [table]." * (key in ClusterFile.model_fields)
                raise InputError(f"{unknown_name('key', key, cls.model_fields)}{hint}")
        return table


class LinkTable(_Table):
    preset: str | None = None
    name: str | None = None
    kind: Kind | None = None
    latency: _Seconds | None = None
    bandwidth: Annotated[float, BeforeValidator(parse_bandwidth)] | None = None
    overhead: _Seconds | None = None
    reduction: _Seconds | None = None
    in_node: StrictBool | None = None
    in_switch: StrictBool | None = None

    @model_validator(mode="after")
    def _makes_a_link(self) -> LinkTable:
        self.link()
        return self

    def link(self) -> Link:
        figures = self.model_dump(exclude_none=True, exclude={"preset"})
        if self.preset is not None:
            link = get_link(self.preset)
            return replace(link.adjusted(), **figures) if figures else link
        if missing := [figure for figure in ("latency", "bandwidth") if figure not in figures]:
            raise InputError(f"Give its {' and '.join(missing)}, or a preset to start from.")
        return Link(**figures)


class ClusterFile(_Table):
    # A file with no version may be from before there was a second.
    version: Annotated[_Count, Field(ge=1, le=VERSION)] = 1
    name: str | None = None
    source: str | None = None
    gpu: str | None = None
    nodes: _Count | None = None
    ranks_per_node: _Count = 1
    nodes_per_domain: _Count = 1
    nics: _Count = 1
    nodes_per_leaf: _Count | None = None
    oversubscription: str | None = None
    routing: Annotated[Literal["adaptive", "ecmp"], BeforeValidator(lambda word: str(word).lower())] = (
        "adaptive"
    )
    topology: Annotated[str, BeforeValidator(wiring_named)] | None = None
    fabric: LinkTable | None = None
    inside: LinkTable | None = None

    @model_validator(mode="after")
    def _complete(self) -> ClusterFile:
        if self.fabric is None:
            raise InputError('Name the link between nodes, as in fabric = "infiniband-ndr".')
        if self.inside is None and self.ranks_per_node * self.nodes_per_domain > 1:
            raise InputError(
                'With several ranks in a node or domain, name the link between them, as in inside = "nvlink4".'
            )
        inside = self.inside or self.fabric
        origin = get_link(inside.preset) if inside.preset else None
        if self.version == 1:
            origin = origin or _preset_named_in(inside)
            for table in (self.fabric, inside):
                table.kind = table.kind or _kind_in_name(table)
        # An adjusted link no longer tells which GPU it came with.
        if self.gpu is None and origin and (usual := usual_gpu(origin)):
            self.gpu = usual.name
        return self


def _preset_named_in(table: LinkTable) -> Link | None:
    """As in "nvlink3, adjusted"."""
    return next((link for name, link in LINKS.items() if re.match(rf"{name}\b", table.name or "")), None)


def _kind_in_name(table: LinkTable) -> Kind | None:
    """Version 1 had no `kind`, and went by the name."""
    if (table.name or "").startswith("pcie") and table.link().in_node:
        return "pcie"
    named = None if table.preset else _preset_named_in(table)
    return named.kind if named and named.in_node == bool(table.in_node) else None


def read_settings(path: PathLike) -> dict[str, Any]:
    """The keywords for a Cluster."""
    saved = validated(ClusterFile, _parse(path), path, version=VERSION)
    given = {key: value for key, value in saved if value is not None and key != "version"}
    return {key: value.link() if isinstance(value, LinkTable) else value for key, value in given.items()}


def _parse(path: PathLike) -> dict[str, Any]:
    text = read_text(path, max_bytes=MAX_BYTES)
    repaired = re.sub(r"(?m)^\s*```\w*\s*$|\x1a", "", text.translate(_TYPOGRAPHY))
    for attempt in (text, repaired):
        try:
            return tomllib.loads(attempt)
        except (ValueError, RecursionError) as error:
            cause = error
    raise InputError(
        f'{path}: This is not valid TOML: {cause}. Quantities with a unit go in quotes, as in "2us".'
    )


def write_settings(settings: Mapping[str, Any], path: PathLike) -> None:
    def assignments(values: Mapping[str, Any], table: type[_Table]) -> list[str]:
        plain = {key: values.get(key) for key in table.model_fields if key not in ("fabric", "inside")}
        return [f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in plain.items() if v not in (None, "")]

    if (gpu := settings["gpu"]) and GPUS.get(gpu.name) != gpu:
        raise InputError(f"A cluster file names its GPU, and {gpu} is not a built-in one.")
    lines = assignments({**settings, "version": VERSION, "gpu": gpu and gpu.name}, ClusterFile)
    for key in ("fabric", "inside"):
        link = settings[key]
        values = {"preset": link.name} if LINKS.get(link.name) == link else vars(link)
        lines += ["", f"[{key}]", *assignments(values, LinkTable)]
    with replacing(path) as draft:
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8")
