"""FIT.json: a Fit on disk. docs/fits.md describes the format."""

from __future__ import annotations

import json
import math
from typing import Any

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.files import PathLike, read_text, replacing
from collviz.basics.units import whole_number
from collviz.hardware.cluster import MAX_RANKS
from collviz.hardware.link import Link
from collviz.hardware.links import LINKS
from collviz.measurements.fitting.curves import MAX_CURVES, Curve
from collviz.measurements.fitting.health import STATUSES, Health
from collviz.measurements.fitting.model import FORCEABLE, MODELLED
from collviz.measurements.fitting.parameters import LIBRARIES, NAMES
from collviz.measurements.fitting.result import Fit

FORMAT, VERSION = "collviz-fit", 1
MAX_BYTES = 5_000_000
_LINK_KEYS = ("name", "latency", "bandwidth", "overhead")


def as_json(fit: Fit) -> dict[str, Any]:
    modelled = {id(residuals.curve): residuals.modelled.tolist() for residuals in fit.residuals}
    runs = [
        {key: getattr(curve, key) for key in ("collective", "ranks", "nodes", "algorithm", "source")}
        | {"bytes": [int(size) for size in curve.sizes], "seconds": curve.seconds.tolist()}
        | {"suspect": curve.suspect.tolist(), "modelled": modelled.get(id(curve))}
        for curve in fit.curves
    ]
    return {
        "format": FORMAT,
        "version": VERSION,
        **{key: getattr(fit, key) for key in ("name", "library", "ranks_per_node", "nics", "parameters")},
        "undetermined": fit.undetermined,
        "health": fit.health and fit.health._asdict(),
        "notes": fit.notes,
        "step_costs": fit.step_costs and dict(zip(("latency", "bandwidth"), fit.step_costs, strict=True)),
        "swapped": fit.swapped and {key: getattr(fit.swapped, key) for key in _LINK_KEYS},
        "runs": runs,
        "samples": dict(zip(NAMES, fit.samples.T.tolist(), strict=True)),
    }


def write_fit(fit: Fit, path: PathLike) -> None:
    # One key on each line, so that the part that people read is not buried in the samples.
    lines = [
        f" {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in as_json(fit).items()
    ]
    with replacing(path) as draft:
        draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def load_fit(path: PathLike) -> Fit:
    """Read what `collviz fit -o` or `Fit.save` wrote."""
    text = read_text(path, max_bytes=MAX_BYTES)
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        if FORMAT in text[:200]:
            raise InputError(f"{path} is a fit, but is cut off or damaged: {error}.") from None
        data = None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise InputError(f"{path} is not a fit. Make one with: collviz fit LOG -o FIT.json")
    version = data.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"{path} has version {version}, and this collviz reads up to {VERSION}. Upgrade collviz."
        )
    try:
        _one_of(version, "version", [VERSION])
        return _fit(data)
    except KeyError as error:
        raise InputError(f"{path} is damaged: {error} is missing.") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{path} is damaged: {str(error).rstrip('.')}.") from None


def _fit(data: dict[str, Any]) -> Fit:
    if not 0 < len(data["runs"]) <= MAX_CURVES:
        raise ValueError(f"it must hold from 1 to {MAX_CURVES} runs")
    health, steps, swapped = (data.get(key) for key in ("health", "step_costs", "swapped"))
    if health:
        status = _one_of(health["status"], "status", STATUSES)
        health = Health(status, str(health["hardware"]), tuple(map(str, health["reasons"])))
    if steps:
        steps = tuple(_positive([steps["latency"], steps["bandwidth"]], "step_costs").tolist())
    if swapped:
        preset = LINKS.get(swapped["name"])
        unchanged = preset and all(getattr(preset, key) == swapped[key] for key in _LINK_KEYS)
        swapped = preset if unchanged else Link(**{key: swapped[key] for key in _LINK_KEYS})
    return Fit(
        name=str(data["name"]),
        library=_one_of(data["library"], "library", LIBRARIES),
        ranks_per_node=whole_number(data["ranks_per_node"], "ranks_per_node", most=MAX_RANKS),
        nics=whole_number(data["nics"], "nics", most=4096),
        parameters={name: _positive([data["parameters"][name]], name).item() for name in NAMES},
        samples=np.array([_positive(data["samples"][name], name) for name in NAMES]).T,
        curves=tuple(map(_curve, data["runs"])),
        step_costs=steps,
        notes=tuple(map(str, data.get("notes", ()))),
        health=health,
        swapped=swapped,
    )


def _curve(run: dict[str, Any]) -> Curve:
    sizes, seconds = _positive(run["bytes"], "bytes"), _positive(run["seconds"], "seconds")
    suspect = np.array(run["suspect"], bool)
    if not sizes.shape == seconds.shape == suspect.shape or suspect.all() or (np.diff(sizes) < 0).any():
        raise ValueError("a run's bytes must rise, and have one time and one mark each")
    nodes = whole_number(run["nodes"], "nodes", most=MAX_RANKS)
    ranks = whole_number(run["ranks"], "ranks", least=max(nodes, 2), most=MAX_RANKS)
    collective = _one_of(run["collective"], "collective", MODELLED)
    algorithm = _one_of(run["algorithm"], "algorithm", [None, *FORCEABLE])
    return Curve(collective, ranks, nodes, algorithm, str(run["source"]), sizes, seconds, suspect)


def _positive(values: Any, name: str) -> np.ndarray:
    if not values or not all(
        type(x) in (int, float) and math.isfinite(x) and 1e-30 < x < 1e30 for x in values
    ):
        raise ValueError(f"{name} must be positive and finite")
    return np.array(values, float)


def _one_of(value: Any, name: str, allowed: Any) -> Any:
    if value not in allowed:
        raise ValueError(f"{name} cannot be {value!r}")
    return value
