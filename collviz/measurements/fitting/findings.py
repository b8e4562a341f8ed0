"""What a fit finds out about its logs: what they leave undetermined, and what does not add up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from collviz.basics.units import format_bandwidth, format_size, format_time
from collviz.basics.wording import count, join
from collviz.measurements.curves import Curve, merged
from collviz.measurements.fitting.calibrated import Calibrated
from collviz.measurements.fitting.parameters import HARDWARE
from collviz.measurements.logs.run import LogRun

_LATENCIES = ("launch", "inside_latency", "fabric_latency")
_POOR_FIT = 0.25
# Runs of one cluster agree within this factor, and its bandwidth falls more slowly than this power of the nodes.
_AGREEMENT, _STEEPEST_CONGESTION = 1.5, 0.5
# Openings of the notes that are warnings. The runs behind them are merged, so only the note is saved.
_OTHER_GPUS, _OTHER_TIMES = "The logs come from different GPUs", "Two runs of the same layout disagree"


def about_the_logs(runs: Sequence[LogRun]) -> Iterator[str]:
    """What was inferred or went wrong in reading. A remark that several logs share is made once."""
    sources: dict[str, dict[str, None]] = {}
    for run in runs:
        for remark in (*run.notes, *run.problems):
            sources.setdefault(remark, {})[run.source] = None
    for remark, names in sources.items():
        if "Source: " not in remark:
            where = next(iter(names)) if len(names) == 1 else count(len(names), "log")
            yield f"{where}: {remark}" if where else remark
    if len(devices := sorted({run.device for run in runs if run.device})) > 1:
        yield f"{_OTHER_GPUS} ({join(devices)}), but a fit describes one cluster."
    layouts: dict[str, list[LogRun]] = {}
    for run in runs:
        layouts.setdefault(run.label, []).append(run)
    for label, repeats in layouts.items():
        if clash := _clash([merged([run]) for run in repeats]):
            yield f"{_OTHER_TIMES} ({label}): {clash}."


def _clash(repeats: list[tuple[np.ndarray, np.ndarray]]) -> str | None:
    """Holds each run's sizes and seconds against those of the run that goes furthest."""
    *others, (sizes, seconds) = sorted(repeats, key=lambda repeat: repeat[0][-1])
    for own_sizes, own_seconds in others:
        gaps = np.log(own_seconds) - np.interp(np.log(own_sizes), np.log(sizes), np.log(seconds))
        # Below the other run's sizes, only being slower than its shortest vector is a contradiction.
        gaps = np.where(own_sizes < sizes[0], np.maximum(gaps, 0), gaps)
        if _apart(gaps[min(np.searchsorted(own_sizes, sizes[0]), len(gaps) - 1) :]):
            at = -1 if _apart(gaps[-1:]) else np.argsort(gaps)[len(gaps) // 2]
            other = min(np.searchsorted(sizes, own_sizes[at]), len(sizes) - 1)
            return (
                f"{format_size(own_sizes[at])} took {format_time(own_seconds[at])} in one, and "
                f"{format_size(sizes[other])} took {format_time(seconds[other])} in the other"
            )
    return None


def _apart(log_ratios: np.ndarray) -> bool:
    """Whether two curves differ at most sizes, or at the longest."""
    return max(abs(np.median(log_ratios)), abs(np.median(log_ratios[-3:]))) > np.log(_AGREEMENT)


def is_warning(note: str) -> bool:
    return note.startswith((_OTHER_GPUS, _OTHER_TIMES))


def disagreements(fit: Calibrated) -> Iterator[str]:
    """One warning, if the logs do not look like those of one cluster in one state."""
    evidence = [note for note in fit.notes if is_warning(note)]
    for curve in _steady(fit):
        peers = sum(other.collective == curve.collective for other in fit.curves) - 1
        gaps = np.log(curve.seconds / fit.physical_seconds(curve.job))[~curve.suspect]
        if peers and not evidence and not curve.collapsed.any() and _apart(gaps):
            evidence.append(f"No one set of links explains both the run of {curve.label} and the others.")
    if (
        not evidence
        and not fit.swapped
        and fit.parameters["congestion"] + fit.parameters["tree_congestion"] > _STEEPEST_CONGESTION
    ):
        evidence.append(
            "The bandwidth out of a node falls steeply from the smaller runs to the larger, "
            "which may also cross an oversubscribed tier of switches."
        )
    if evidence:
        yield (
            f"These logs do not look like one cluster in one state, so do not rely on any prediction. "
            f"{' '.join(evidence[:3])} Fit them separately."
        )


def collapses(fit: Calibrated) -> Iterator[str]:
    """These need no hardware to be named."""
    return (_collapse(curve) for curve in _steady(fit) if curve.collapsed.any())


def _steady(fit: Calibrated) -> list[Curve]:
    """The runs whose bends mean something. On one machine, a CPU's caches and shared cores bend any curve."""
    return [curve for curve, _ in fit.residuals if fit.library == "nccl" or curve.domains > 1]


def _collapse(curve: Curve) -> str:
    at = np.flatnonzero(curve.collapsed)
    before, first = at[0] - 1, at[0]
    return (
        f"{curve.label}: bandwidth collapses from {format_size(curve.sizes[first])} up. That size takes "
        f"{curve.seconds[first] / curve.seconds[before]:.1f} times as long as {format_size(curve.sizes[before])}, "
        f"and measured busbw stays near {format_bandwidth(np.median(curve.busbw[at]))} after a peak of "
        f"{format_bandwidth(curve.busbw.max())}."
    )


def warnings(fit: Calibrated) -> tuple[str, ...]:
    return (*disagreements(fit), *_sickness(fit))


def _sickness(fit: Calibrated) -> Iterator[str]:
    yield from collapses(fit)
    if fit.health and fit.health.status in ("unhealthy", "implausible"):
        yield " ".join([f"{fit.health.headline}.", *fit.health.reasons[:1]])


def about_the_fit(fit: Calibrated) -> Iterator[str]:
    for curve in fit.curves:
        ratio = np.median(curve.seconds / fit.physical_seconds(curve.job))
        has_peers = sum(other.collective == curve.collective for other in fit.curves) > 1
        if has_peers and abs(np.log(ratio)) > np.log1p(_POOR_FIT):
            yield (
                f"The run of {curve.label} takes {ratio:.2g} times as long as the other runs suggest. "
                "Look for a slow node, different settings, or a log from another cluster."
            )
    if poor := [residuals.curve.label for residuals in fit.residuals if residuals.median_error > _POOR_FIT]:
        yield f"The model describes {join(poor)} poorly, so do not rely on its predictions."


def undetermined(fit: Calibrated) -> dict[str, str]:
    reasons: dict[str, str] = {}
    curves = fit.curves
    spanning = [curve for curve in curves if curve.domains > 1]

    def because(reason: str, *names: str) -> None:
        for name in names:
            if fit.ranks_per_node > 1 or not name.startswith("inside"):
                reasons.setdefault(name, reason)

    if fit.ranks_per_node == 1:
        reasons |= dict.fromkeys(
            ("inside_latency", "inside_bandwidth"), "every run had one rank in each node."
        )
    if not spanning and not fit.swapped:
        because(f"no run left its {fit.unit}.", "fabric_latency", "fabric_bandwidth")
    if not any(_slope(curve.sizes, curve.seconds) < 0.4 for curve in curves):
        because(
            "no vector is short enough for latency to dominate. Start the benchmark at 8 bytes.", *_LATENCIES
        )
    if not any(_reaches_bandwidth(fit, curve) for curve in curves):
        reason = "no vector is long enough for bandwidth to dominate. Measure larger sizes."
        because(reason, "inside_bandwidth", "fabric_bandwidth")
    if len({(curve.ranks, curve.nodes) for curve in curves}) == 1:
        other = "nodes" if spanning else "ranks"
        because(f"one layout shows only their sum. Add a log from another number of {other}.", *_LATENCIES)
    elif len({curve.width for curve in curves}) == 1:
        because("one number of ranks per node shows only their sum.", *_LATENCIES[:2])
    if all(curve.domains > 1 for curve in curves):
        reason = f"only the slower of it and the fabric shows. Add a log from one {fit.unit}."
        because(reason, "inside_bandwidth")
    if spanning and not fit.swapped and max(curve.domains for curve in curves) == 2:
        if fit.ranks_per_node > 1 and not all(curve.algorithm == "ring" for curve in spanning):
            reason = (
                f"on two {fit.unit}s a ring sends almost twice the bytes of a tree, and the log does not say "
                f"which ran. Add a log from four or more {fit.unit}s."
            )
            because(reason, "fabric_bandwidth")
        because(f"two {fit.unit}s cannot show how the fabric slows as a job grows.", "congestion", "distance")
    if any(curve.collapsed.any() for curve in spanning):
        because("it is not the same before the collapse and after it.", "fabric_bandwidth")
    for name in HARDWARE:
        low, high = fit.interval(name)
        if high > 3 * low:
            because("it has too little effect on these runs.", name)
    return {name: why for name, why in reasons.items() if not (fit.swapped and name.startswith("fabric"))}


def _reaches_bandwidth(fit: Calibrated, curve: Curve) -> bool:
    """Sizes too close together to show a slope still do if they take far longer than the latency."""
    if curve.sizes[-1] < 2 * curve.sizes[0]:
        return bool(curve.seconds[-1] > 10 * fit.physical_seconds(curve.job._replace(size=0)))
    return _slope(curve.sizes[::-1], curve.seconds[::-1]) > 0.7


def _slope(sizes: np.ndarray, seconds: np.ndarray) -> float:
    """The exponent of time against size, over the first few points. It is 0 for latency, and 1 for bandwidth."""
    last = min(2, len(sizes) - 1)
    if sizes[0] <= 1024:
        return 0.0
    return float(np.log(seconds[last] / seconds[0]) / np.log(sizes[last] / sizes[0])) if last else 0.5
