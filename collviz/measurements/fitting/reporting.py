"""What a fit has to say, in rows, sentences and figures."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from collviz.basics.report import Aside, Bullets, Part, Picture, Report, Strong, Table, Tone
from collviz.basics.units import format_bandwidth, format_size, format_time
from collviz.basics.wording import count, join
from collviz.hardware.gpus import GPUS
from collviz.measurements.curves import Curve, median_error, stretches
from collviz.measurements.fitting import findings
from collviz.measurements.fitting.calibrated import Calibrated
from collviz.measurements.fitting.parameters import HARDWARE, PARAMETERS, format_value

FORMAT, VERSION = "collviz-fit", 2
_LINK_KEYS = ("name", "latency", "bandwidth", "overhead", "kind")
_CORRECTION = (
    "“Uncorrected” is the physics alone, before a smooth factor for each size is learnt from these runs."
)


def report(fit: Calibrated) -> Report:
    """The gravest verdict is the headline."""
    (headline, reasons), *others = _verdicts(fit) or [
        (f"Fit to {count(len(fit.curves), 'measured run')}", [])
    ]
    alt = "Measured and modelled time against size, and their ratio"
    parts: list[Part] = [Bullets(reasons), *_titled(others)]
    if fit.residuals:
        parts += [
            Picture("measurements.fit_figure", fit, alt, [_size_table(fit)] * (len(fit.residuals) == 1)),
            Table(
                ("measured run", "sizes", "median error", "uncorrected", "worst error"), _residual_rows(fit)
            ),
            Aside(_CORRECTION),
        ]
    parts.append(Table(("parameter", "value", "plausible range", ""), _parameter_rows(fit), "lrrl"))
    parts += _titled(
        [
            ("Points that look like faults", _fault_sentences(fit)),
            ("What these logs cannot determine", _undetermined_sentences(fit)),
            ("Notes", [note for note in fit.notes if not findings.is_warning(note)]),
        ]
    )
    warnings = findings.warnings(fit)
    tone: Tone = "bad" if warnings else "good" if fit.health and fit.health.status == "healthy" else "note"
    return Report(headline, parts, figures={"warnings": warnings} | figures(fit), tone=tone)


def _titled(sections: Sequence[tuple[str, Sequence[str]]]) -> list[Part]:
    return [part for title, texts in sections if texts for part in (Strong(title), Bullets(texts))]


def _undetermined_sentences(fit: Calibrated) -> list[str]:
    grouped: dict[str, list[str]] = {}
    for name, reason in findings.undetermined(fit).items():
        grouped.setdefault(reason, []).append(name.replace("_", " "))
    return [f"{join(names).capitalize()}: {reason}" for reason, names in grouped.items()]


def _fault_sentences(fit: Calibrated) -> list[str]:
    """One sentence for each run that has suspect points."""
    sentences = []
    for curve, modelled in fit.residuals:
        if curve.suspect.any():
            worst = np.argmax(curve.seconds / modelled * curve.suspect)
            sentences.append(
                f"{curve.label}: slow at {join([curve.span(at) for at in stretches(curve.suspect)])}. "
                f"{format_size(curve.sizes[worst])} took "
                f"{format_time(curve.seconds[worst])}, {curve.seconds[worst] / modelled[worst]:.1f} times the "
                f"model's time{_overtaker(curve, int(worst))}."
            )
    if sentences:
        setting = "NCCL_PROTO or NCCL_ALGO" if fit.library == "nccl" else "the library's choice of algorithm"
        sentences.append(
            f"A lone slow point is usually noise. A stretch of them is usually a poor switch of protocol: "
            f"try {setting}. Predictions leave them out, but the band allows for them."
        )
    return sentences


def _overtaker(curve: Curve, at: int) -> str:
    faster = np.flatnonzero(curve.seconds[at:] < curve.seconds[at])
    return f" and longer than {format_size(curve.sizes[at + faster[-1]])} did" if len(faster) else ""


def _parameter_rows(fit: Calibrated) -> list[tuple[str, str, str, str]]:
    """The hardware's parameters, leaving out those of links that the cluster's runs never used."""
    rows, open_ones = [], findings.undetermined(fit)
    for name in HARDWARE:
        side = name.partition("_")[0]
        if (side == "inside" and fit.ranks_per_node == 1) or (side == "fabric" and not fit.knows_fabric):
            continue
        meaning = PARAMETERS[name].meaning.replace("node", fit.unit)
        value, ends = (
            format_value(name, fit.parameters[name]),
            [format_value(name, x) for x in fit.interval(name)],
        )
        if fit.swapped and side == "fabric":
            rows.append((meaning, value, "", f"from {fit.swapped.name or 'the given link'}"))
        else:
            status = "partly assumed" if name in open_ones else "fitted"
            rows.append((meaning, value, " to ".join(ends), status))
    if fit.step_costs:
        latency, bandwidth = fit.step_costs
        rows.append(("α of built-in algorithms, for simulating", format_time(latency), "", "fitted"))
        rows.append(("1/β of built-in algorithms", format_bandwidth(bandwidth), "", "fitted"))
    return rows


def _residual_rows(fit: Calibrated) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []
    for residuals in fit.residuals:
        curve, errors = residuals.curve, residuals.errors
        worst = np.abs(np.log1p(errors)).argmax()
        sizes = curve.span(np.arange(len(curve.sizes)))
        at = f"{errors[worst]:+z.0%} at {format_size(curve.sizes[worst])}"
        uncorrected = median_error(fit.physical_seconds(curve.job), curve.seconds)
        rows.append((curve.label, sizes, f"{residuals.median_error:.0%}", f"{uncorrected:.0%}", at))
    return rows


def _verdicts(fit: Calibrated) -> list[tuple[str, Sequence[str]]]:
    """The titled lists of sentences that come before any figure, the gravest first."""
    titled: list[tuple[str, Sequence[str]]] = [("Warning: the logs disagree", [*findings.disagreements(fit)])]
    collapses = [*findings.collapses(fit)]
    if fit.health and fit.health.status == "unhealthy":
        titled.append((fit.health.headline, [*collapses, *fit.health.reasons]))
    else:
        titled.append(("Warning: long vectors collapse", collapses))
        if fit.health:
            scope = _scope(fit) if fit.health.status == "healthy" else ""
            titled.append((fit.health.headline + scope, fit.health.reasons))
    return [(title, sentences) for title, sentences in titled if sentences]


def _scope(fit: Calibrated) -> str:
    sizes, nodes = np.concatenate([c.sizes for c in fit.curves]), max(c.nodes for c in fit.curves)
    span = " to ".join(dict.fromkeys(map(format_size, (sizes.min(), sizes.max()))))
    return f", as far as measured: {span} on {count(nodes, 'node')}"


def _size_table(fit: Calibrated) -> Table:
    """A fit's first run, size by size."""
    curve, modelled = fit.residuals[0]
    columns = {
        "size": list(map(format_size, curve.sizes)),
        "measured": list(map(format_time, curve.seconds)),
        "busbw": list(map(format_bandwidth, curve.busbw)),
        "modelled": list(map(format_time, modelled)),
        "error": [f"{error:+z.0%}" for error in fit.residuals[0].errors],
    }
    marks = np.where(curve.suspect, "fault?", "")
    if fit.comparisons:
        columns["expected"] = list(map(format_time, fit.comparisons[0].expected))
        marks = np.where(fit.comparisons[0].slow, "slow", marks)
    columns[""] = np.where(curve.collapsed & any(findings.collapses(fit)), "collapse", marks).tolist()
    return Table(list(columns), list(zip(*columns.values(), strict=True)), "l".rjust(len(columns), "r"))


def figures(fit: Calibrated) -> dict[str, Any]:
    """FIT.json without its samples."""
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
        **{
            key: getattr(fit, key)
            for key in ("name", "library", "ranks_per_node", "nics", "nodes_per_domain")
        },
        "gpu": fit.gpu.name if fit.gpu in GPUS.values() and fit.gpu else None,
        "parameters": fit.parameters,
        "undetermined": findings.undetermined(fit),
        "health": fit.health and fit.health._asdict(),
        "notes": fit.notes,
        "step_costs": fit.step_costs and dict(zip(("latency", "bandwidth"), fit.step_costs, strict=True)),
        "swapped": fit.swapped and {key: getattr(fit.swapped, key) for key in _LINK_KEYS},
        "runs": runs,
    }
