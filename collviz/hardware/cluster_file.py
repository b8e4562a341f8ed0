"""Clusters as TOML files."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.files import PathLike, read_text, replacing
from collviz.basics.units import whole_number
from collviz.hardware.cluster import Cluster
from collviz.hardware.link import Link
from collviz.hardware.links import LINKS, get_link

VERSION = 1
MAX_BYTES = 100_000

_LAYOUT = [
    "name",
    "source",
    "nodes",
    "ranks_per_node",
    "nics",
    "nodes_per_leaf",
    "oversubscription",
    "routing",
]
_COUNTS = ["version", "nodes", "ranks_per_node", "nics", "nodes_per_leaf"]
_FIGURES = ["name", "latency", "bandwidth", "overhead", "reduction", "in_node", "in_switch"]
# What word processors, chat programs and web pages do to pasted text.
_TYPOGRAPHY = str.maketrans({"“": '"', "”": '"', "‘": "'", "’": "'", "\xa0": " ", "\u200b": None})


def read_cluster(path: PathLike) -> Cluster:
    text = read_text(path, max_bytes=MAX_BYTES)
    try:
        return _cluster(_parse(text), Path(path).stem)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parse(text: str) -> dict[str, Any]:
    repaired = re.sub(r"(?m)^\s*```\w*\s*$|\x1a", "", text.translate(_TYPOGRAPHY))
    for attempt in (text, repaired):
        try:
            return tomllib.loads(attempt)
        except (ValueError, RecursionError) as error:
            cause = error
    raise InputError(f'This is not valid TOML: {cause}. Quantities with a unit go in quotes, as in "2us".')


def _cluster(table: dict[str, Any], name: str) -> Cluster:
    # Quantities go in quotes, so people quote counts too.
    table |= {key: int(table[key]) for key in _COUNTS if re.fullmatch(r"[0-9]{1,9}", str(table.get(key)))}
    version = whole_number(table.pop("version", VERSION), "version")
    if version > VERSION:
        raise InputError(
            f"This file has version {version}, but this collviz reads {VERSION}. Upgrade collviz."
        )
    table = _known(table, [*_LAYOUT, "fabric", "inside"])
    if "fabric" not in table:
        raise InputError('Name the link between nodes, as in fabric = "infiniband-ndr".')
    links = {key: _link(key, table[key]) for key in ("fabric", "inside") if key in table}
    settings: dict[str, Any] = {"name": name} | table | links
    cluster = Cluster(**settings)
    if cluster.ranks_per_node > 1 and "inside" not in table:
        raise InputError(
            'With several ranks in a node, name the link between them, as in inside = "nvlink4".'
        )
    return cluster


def _link(key: str, value: Any) -> Link:
    try:
        if not isinstance(value, dict):
            return get_link(value)
        figures = _known(value, [*_FIGURES, "preset"])
        if "preset" in figures:
            link = get_link(figures.pop("preset"))
            changed = {"name": f"{link.name}, adjusted", "datasheet": None, **figures}
            return replace(link, **changed) if figures else link
        if missing := [figure for figure in ("latency", "bandwidth") if figure not in figures]:
            raise InputError(f"Give its {' and '.join(missing)}, or a preset to start from.")
        return Link(**figures)
    except InputError as error:
        raise InputError(f"in [{key}]: {error}") from None


def _known(table: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    table = {key.replace("-", "_"): value for key, value in table.items()}
    for key in table:
        if key not in keys:
            hint = " Keys of the cluster go above the first [table]." if key in _LAYOUT else ""
            raise InputError(f"{unknown_name('key', key, keys)}{hint}")
    return table


def write_cluster(cluster: Cluster, path: PathLike) -> None:
    def assignments(owner: object, keys: list[str]) -> list[str]:
        values = {key: getattr(owner, key) for key in keys}
        return [
            f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in values.items() if v not in (None, "")
        ]

    lines = [f"version = {VERSION}", *assignments(cluster, _LAYOUT)]
    for key, link in [("fabric", cluster.fabric), ("inside", cluster.inside)]:
        preset = LINKS.get(link.name) == link
        lines += ["", f"[{key}]", *([f'preset = "{link.name}"'] if preset else assignments(link, _FIGURES))]
    with replacing(path) as draft:
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8")
