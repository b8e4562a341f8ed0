"""What a fit finds out about its logs: what they leave undetermined, and what does not add up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from collviz.network.fitting.parameters import HARDWARE
from collviz.network.logs.run import LogRun
from collviz.schedule.wording import count, join

if TYPE_CHECKING:
    from collviz.network.fitting.result import Fit

_LATENCIES = ("launch", "inside_latency", "fabric_latency")
_POOR_FIT = 0.25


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
        yield f"The logs come from different GPUs ({join(devices)}), but a fit describes one cluster."


def about_the_fit(fit: Fit) -> Iterator[str]:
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


def undetermined(fit: Fit) -> dict[str, str]:
    reasons: dict[str, str] = {}
    curves = fit.curves
    spanning = [curve for curve in curves if curve.nodes > 1]

    def because(reason: str, *names: str) -> None:
        for name in names:
            if fit.ranks_per_node > 1 or not name.startswith("inside"):
                reasons.setdefault(name, reason)

    if fit.ranks_per_node == 1:
        reasons |= dict.fromkeys(
            ("inside_latency", "inside_bandwidth"), "every run had one rank in each node."
        )
    if not spanning and not fit.swapped:
        because("no run left its node.", "fabric_latency", "fabric_bandwidth")
    if not any(_slope(curve.sizes, curve.seconds) < 0.4 for curve in curves):
        because(
            "no vector is short enough for latency to dominate. Start the benchmark at 8 bytes.", *_LATENCIES
        )
    if not any(_slope(curve.sizes[::-1], curve.seconds[::-1]) > 0.7 for curve in curves):
        reason = "no vector is long enough for bandwidth to dominate. Measure larger sizes."
        because(reason, "inside_bandwidth", "fabric_bandwidth")
    if len({(curve.ranks, curve.nodes) for curve in curves}) == 1:
        other = "nodes" if spanning else "ranks"
        because(f"one layout shows only their sum. Add a log from another number of {other}.", *_LATENCIES)
    elif len({curve.width for curve in curves}) == 1:
        because("one number of ranks per node shows only their sum.", *_LATENCIES[:2])
    if all(curve.nodes > 1 for curve in curves):
        reason = "only the slower of it and the fabric shows. Add a log from one node."
        because(reason, "inside_bandwidth")
    if spanning and not fit.swapped and max(curve.nodes for curve in curves) == 2:
        if fit.ranks_per_node > 1 and not all(curve.algorithm == "ring" for curve in spanning):
            reason = (
                "on two nodes a ring sends almost twice the bytes of a tree, and the log does not say which ran. "
                "Add a log from four or more nodes."
            )
            because(reason, "fabric_bandwidth")
        because("two nodes cannot show how the fabric slows as a job grows.", "congestion", "distance")
    for name in HARDWARE:
        low, high = fit.interval(name)
        if high > 3 * low:
            because("it has too little effect on these runs.", name)
    return {name: why for name, why in reasons.items() if not (fit.swapped and name.startswith("fabric"))}


def _slope(sizes: np.ndarray, seconds: np.ndarray) -> float:
    """The exponent of time against size, over the first few points. It is 0 for latency, and 1 for bandwidth."""
    last = min(2, len(sizes) - 1)
    if sizes[0] <= 1024:
        return 0.0
    return float(np.log(seconds[last] / seconds[0]) / np.log(sizes[last] / sizes[0])) if last else 0.5
