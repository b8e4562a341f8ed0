"""Fits and forecasts as rows and sentences, for the command line and the notebook alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from collviz.basics.units import format_bandwidth, format_size, format_time
from collviz.basics.wording import count, join
from collviz.measurements.fitting import findings
from collviz.measurements.fitting.curves import Curve, stretches
from collviz.measurements.fitting.parameters import HARDWARE, PARAMETERS, format_value
from collviz.measurements.fitting.prediction import Forecast, median_error

if TYPE_CHECKING:
    from collviz.measurements.fitting.result import Fit

PARAMETER_HEADING = ("parameter", "value", "plausible range", "")
RESIDUAL_HEADING = ("measured run", "sizes", "median error", "uncorrected", "worst error")
CORRECTION = (
    "“Uncorrected” is the physics alone, before a smooth factor for each size is learnt from these runs."
)


def undetermined_sentences(fit: Fit) -> list[str]:
    grouped: dict[str, list[str]] = {}
    for name, reason in fit.undetermined.items():
        grouped.setdefault(reason, []).append(name.replace("_", " "))
    return [f"{join(names).capitalize()}: {reason}" for reason, names in grouped.items()]


def fault_sentences(fit: Fit) -> list[str]:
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


def parameter_rows(fit: Fit) -> list[tuple[str, str, str, str]]:
    """The hardware's parameters, leaving out those of links that the cluster's runs never used."""
    rows, open_ones = [], fit.undetermined
    for name in HARDWARE:
        side = name.partition("_")[0]
        if (side == "inside" and fit.ranks_per_node == 1) or (side == "fabric" and not fit.knows_fabric):
            continue
        value, ends = (
            format_value(name, fit.parameters[name]),
            [format_value(name, x) for x in fit.interval(name)],
        )
        if fit.swapped and side == "fabric":
            rows.append((PARAMETERS[name].meaning, value, "", f"from {fit.swapped.name or 'the given link'}"))
        else:
            status = "partly assumed" if name in open_ones else "fitted"
            rows.append((PARAMETERS[name].meaning, value, " to ".join(ends), status))
    if fit.step_costs:
        latency, bandwidth = fit.step_costs
        rows.append(("α of built-in algorithms, for simulating", format_time(latency), "", "fitted"))
        rows.append(("1/β of built-in algorithms", format_bandwidth(bandwidth), "", "fitted"))
    return rows


def residual_rows(fit: Fit) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []
    for residuals in fit.residuals:
        curve, errors = residuals.curve, residuals.errors
        worst = np.abs(np.log1p(errors)).argmax()
        sizes = curve.span(np.arange(len(curve.sizes)))
        at = f"{errors[worst]:+z.0%} at {format_size(curve.sizes[worst])}"
        uncorrected = median_error(fit.physical_seconds(curve.job), curve.seconds)
        rows.append((curve.label, sizes, f"{residuals.median_error:.0%}", f"{uncorrected:.0%}", at))
    return rows


def verdicts(fit: Fit) -> list[tuple[str, Sequence[str]]]:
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


def _scope(fit: Fit) -> str:
    sizes, nodes = np.concatenate([c.sizes for c in fit.curves]), max(c.nodes for c in fit.curves)
    span = " to ".join(dict.fromkeys(map(format_size, (sizes.min(), sizes.max()))))
    return f", as far as measured: {span} on {count(nodes, 'node')}"


def size_table(fit: Fit) -> tuple[list[str], list[tuple[str, ...]]]:
    """The heading and the rows for a fit's first run, size by size."""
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
    return list(columns), list(zip(*columns.values(), strict=True))


def sections(fit: Fit) -> list[tuple[str, Sequence[str]]]:
    """The titled lists of sentences that follow the tables."""
    titled: list[tuple[str, Sequence[str]]] = [
        ("Points that look like faults", fault_sentences(fit)),
        ("What these logs cannot determine", undetermined_sentences(fit)),
        ("Notes", [note for note in fit.notes if not findings.is_warning(note)]),
    ]
    return [(title, sentences) for title, sentences in titled if sentences]


def report(fit: Fit) -> str:
    lines = [*_listed(verdicts(fit)), f"Fit to {count(len(fit.curves), 'measured run')}"]
    lines += [f"  {meaning}: {value} ({status})" for meaning, value, _, status in parameter_rows(fit)]
    lines += [
        f"  {run}: median error {median}, worst {worst}" for run, _, median, _, worst in residual_rows(fit)
    ]
    return "\n".join([*lines, *_listed(sections(fit))])


def _listed(titled: list[tuple[str, Sequence[str]]]) -> list[str]:
    return [line for title, sentences in titled for line in (title, *(f"  {text}" for text in sentences))]


def about_the_band(forecast: Forecast) -> list[str]:
    """After a warning, the band promises nothing."""
    if forecast.measured is not None:
        return [forecast.verdict]
    return [] if forecast.warnings else ["About nine measurements in ten should fall inside the band."]


def forecast_table(forecast: Forecast) -> tuple[list[str], list[tuple[str, ...]]]:
    """The heading and the rows."""
    band = zip(map(format_time, forecast.low), map(format_time, forecast.high), strict=True)
    columns = {
        "size": list(map(format_size, forecast.sizes)),
        "modelled": list(map(format_time, forecast.seconds)),
        "band": list(map(" to ".join, band)),
        "busbw": list(map(format_bandwidth, forecast.busbw)),
    }
    if forecast.measured is not None:
        columns["measured"] = list(map(format_time, forecast.measured))
        columns["error"] = [f"{error:+z.0%}" for error in forecast.errors]
    return list(columns), list(zip(*columns.values(), strict=True))
