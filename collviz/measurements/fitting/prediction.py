"""Predictions: the corrected model's time, its error band, and what to know before trusting it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.report import Aside, Picture, Report, Reported, Table
from collviz.basics.units import (
    Quantity,
    format_bandwidth,
    format_size,
    format_time,
    parse_size,
    whole_number,
)
from collviz.basics.wording import count
from collviz.costs.libraries.choosing import evened_out
from collviz.hardware.cluster import MAX_RANKS
from collviz.measurements.curves import Job, median_error, usable_runs
from collviz.measurements.fitting import findings
from collviz.measurements.fitting.calibrated import Calibrated
from collviz.measurements.fitting.corrections import doublings
from collviz.measurements.fitting.model import model_seconds
from collviz.measurements.fitting.parameters import NAMES
from collviz.measurements.logs.reading import as_runs
from collviz.measurements.logs.run import LogRun, bus_factor

MAX_SIZES = 10_000

# The band's half-widths, as natural logarithms of a factor. They add in quadrature.
_REPEATABILITY = 0.08
_PER_ROOT_DOUBLING = 0.17  # of nodes or ranks per node, away from the nearest measured run
_PER_SIZE_DOUBLING = 0.04  # beyond the measured sizes
_OTHER_COLLECTIVE = 0.5
_DATA_SHEET = 0.3
# Surprises are mostly bad: a cluster can be far slower than its links allow, and never much faster.
_UPWARD = 1.7


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Forecast(Reported):
    """Modelled `seconds` at each of `sizes`. Nine measurements in ten should lie between `low` and `high`."""

    collective: str
    ranks: int
    nodes: int
    sizes: np.ndarray
    seconds: np.ndarray
    low: np.ndarray
    high: np.ndarray
    setting: str
    notes: tuple[str, ...]
    # These change what the times mean, so they are shown first.
    warnings: tuple[str, ...] = ()
    measured: np.ndarray | None = None

    kind: ClassVar[str] = "modelled"

    @property
    def label(self) -> str:
        return LogRun((), self.collective, self.ranks, self.nodes).label

    @property
    def busbw(self) -> np.ndarray:
        """Bus bandwidth in bytes per second, as nccl-tests defines it."""
        return bus_factor(self.collective, self.ranks) * self.sizes / self.seconds

    @property
    def _measured(self) -> np.ndarray:
        if self.measured is None:
            raise InputError("Nothing was measured here. Use `fit.compare(log)` to get errors.")
        return self.measured

    @property
    def errors(self) -> np.ndarray:
        """Modelled / measured − 1, for a result of `Fit.compare`."""
        return self.seconds / self._measured - 1

    @property
    def median_error(self) -> float:
        return median_error(self.seconds, self._measured)

    @property
    def coverage(self) -> float:
        """The share of the measured times that lie inside the band."""
        return float(np.mean((self.low <= self._measured) & (self._measured <= self.high)))

    @property
    def verdict(self) -> str:
        worst = np.abs(np.log1p(self.errors)).argmax()
        return (
            f"The median error is {self.median_error:.0%}, and the worst {self.errors[worst]:+.0%} at "
            f"{format_size(self.sizes[worst])}. The band holds {self.coverage:.0%} of the measurements."
        )

    def report(self) -> Report:
        band = zip(map(format_time, self.low), map(format_time, self.high), strict=True)
        columns = {
            "size": map(format_size, self.sizes),
            "modelled": map(format_time, self.seconds),
            "band": map(" to ".join, band),
            "busbw": map(format_bandwidth, self.busbw),
        }
        figures = {"bytes": self.sizes, "seconds": self.seconds, "low": self.low, "high": self.high}
        # After a warning, the band promises nothing.
        promise = "" if self.warnings else "About nine measurements in ten should fall inside the band."
        if self.measured is not None:
            columns["measured"] = map(format_time, self.measured)
            columns["error"] = map("{:+z.0%}".format, self.errors)
            figures["measured"], promise = self.measured, self.verdict
        table = Table(list(columns), list(zip(*columns.values(), strict=True)), "r" * len(columns))
        alt = "Predicted time and bus bandwidth against size, in a band"
        rows = zip(*(column.tolist() for column in figures.values()), strict=True)
        return Report(
            f"{self.label}: modelled" + " and measured" * (self.measured is not None),
            [
                promise,
                Picture("measurements.forecast_figure", self, alt, [table]),
                *map(Aside, (f"{self.setting}.", *self.notes)),
            ],
            warnings=[f"Warning: {warning}" for warning in self.warnings],
            figures={"rows": [dict(zip(figures, row, strict=True)) for row in rows]},
            tone="bad" if self.warnings else "note",
        )


def _band(fit: Calibrated, job: Job) -> tuple[np.ndarray, np.ndarray]:
    """The logarithms of the factors down and up from the prediction."""
    values = dict(zip(NAMES, fit.samples.T[:, :, None], strict=True))
    plausible = np.log(
        model_seconds(values, fit.library, fit.ranks_per_node, job) / fit.physical_seconds(job)
    )
    below, above = np.quantile(plausible, [0.05, 0.95], axis=0)

    between = bool(job.domains[0] > 1)
    found = fit.corrections.get((job.collective, between))
    curves = found.curves if found else fit.curves
    at = np.log2(np.maximum(job.size, 1))
    measured = np.log2(np.concatenate([curve.sizes for curve in curves]))
    beyond = np.maximum(at - measured.max(), 0) + np.maximum(min(measured.min(), 64) - np.maximum(at, 10), 0)
    variance = _REPEATABILITY**2 + (found.scatter if found else 0) ** 2 + (_PER_SIZE_DOUBLING * beyond) ** 2
    variance = variance + _PER_ROOT_DOUBLING**2 * doublings(curves, job)
    variance += _DATA_SHEET**2 * bool(fit.swapped and between)
    variance += _OTHER_COLLECTIVE**2 * all(curve.collective != job.collective for curve in fit.curves)

    # A fault that was seen at some size may well return there.
    faults = np.zeros(len(at))
    for curve in found.curves if found else ():
        excess = np.log(curve.seconds / fit.corrected_seconds(curve.job)) * curve.suspect
        seen = np.interp(at, np.log2(curve.sizes), excess, left=0, right=0)
        faults = np.maximum(faults, seen * np.exp(-doublings([curve], job) / 4))
    # More ranks in a node than were measured may bring more NICs into use.
    more_nics = max(np.log(job.ranks[0] / job.nodes[0] / fit.ranks_per_node), 0) * between
    down = np.sqrt(np.minimum(below, 0) ** 2 + variance) + more_nics
    if job.domains[0] > 2 and not fit.swapped and max(curve.domains for curve in fit.curves) == 2:
        # If the two nodes ran a ring, the fabric is faster than a tree would have needed it to be.
        faster = fit.parameters["fabric_bandwidth"] * (2 - 1 / fit.ranks_per_node if not job.algorithm else 1)
        hopeful = model_seconds(
            fit.parameters | {"fabric_bandwidth": faster}, fit.library, fit.ranks_per_node, job
        )
        down = np.maximum(down, np.log(fit.physical_seconds(job) / hopeful))
    return down, np.maximum(
        np.sqrt(np.maximum(above, 0) ** 2 + _UPWARD**2 * variance), faults + _REPEATABILITY
    )


def forecast(
    fit: Calibrated,
    collective: str,
    sizes: Quantity | Iterable[Quantity] | None,
    ranks: int | None,
    nodes: int | None,
    per_node: int | None,
) -> Forecast:
    ranks, nodes = _layout(fit, ranks, nodes, per_node)
    job = fit.job(collective, _sizes(fit, sizes), ranks, nodes)
    seconds = fit.seconds(collective, job.size, ranks, nodes)
    down, up = _band(fit, job)
    cluster = replace(fit.cluster, ranks_per_node=-(-ranks // nodes))
    return Forecast(
        collective=collective,
        ranks=ranks,
        nodes=nodes,
        sizes=job.size.astype(np.int64),
        seconds=seconds,
        low=seconds * np.exp(-down),
        high=seconds * np.exp(up),
        setting=cluster.describe(ranks),
        notes=tuple(_caveats(fit, job)),
        warnings=(*_warnings(fit, nodes), *evened_out(collective, cluster, ranks)),
    )


def comparison(fit: Calibrated, measured: Any) -> Forecast:
    runs, _ = usable_runs(as_runs(measured), fit.library, fit.ranks_per_node)
    matching = [run for run in runs if run.collective == fit.collective] or runs
    if len(matching) > 1:
        raise InputError(
            f"This log has {len(matching)} runs. Compare one at a time, as in read_logs(log)[0]."
        )
    run = matching[0]
    timed = (run.sizes > 0) & (run.seconds > 0)
    predicted = forecast(fit, run.collective or "", run.sizes[timed], run.ranks, run.nodes, None)
    return replace(predicted, measured=run.seconds[timed])


def _layout(fit: Calibrated, ranks: int | None, nodes: int | None, per_node: int | None) -> tuple[int, int]:
    given = {"ranks": ranks, "nodes": nodes, "ranks per node": per_node}
    ranks, nodes, per_node = (
        n if n is None else whole_number(n, key, most=MAX_RANKS) for key, n in given.items()
    )
    several = fit.knows_fabric or fit.nodes_per_domain > 1
    if ranks is None and nodes is None and several:
        raise InputError("Say how many nodes, or how many ranks, to predict for.")
    if nodes is None:
        nodes = -(-ranks // (per_node or fit.ranks_per_node)) if ranks and (per_node or several) else 1
    ranks = whole_number(ranks or nodes * (per_node or fit.ranks_per_node), "ranks", least=2, most=MAX_RANKS)
    if nodes > ranks or (per_node and -(-ranks // per_node) != nodes):
        spread = f", {per_node:,} to a node," if per_node else ""
        raise InputError(f"{count(ranks, 'rank')}{spread} do not fill {count(nodes, 'node')}.")
    if nodes > fit.nodes_per_domain and not fit.knows_fabric:
        raise InputError(fit.no_fabric)
    return ranks, nodes


def _sizes(fit: Calibrated, sizes: Quantity | Iterable[Quantity] | None) -> np.ndarray:
    if sizes is None:
        return np.unique(2.0 ** np.round(np.log2(np.concatenate([curve.sizes for curve in fit.curves]))))
    listed = list(sizes) if isinstance(sizes, Iterable) and not isinstance(sizes, str) else [sizes]
    if not 0 < len(listed) <= MAX_SIZES:
        raise InputError(f"Give from 1 to {MAX_SIZES:,} sizes, not {len(listed):,}.")
    return np.array([parse_size(size) for size in listed], float)


def _warnings(fit: Calibrated, nodes: int) -> Iterable[str]:
    if nodes <= fit.nodes_per_domain and all(curve.domains > 1 for curve in fit.curves):
        yield from findings.disagreements(fit)
        yield f"No log ran on one {fit.unit}, so the speed of the links inside it is largely assumed."
    else:
        yield from findings.warnings(fit)


def _caveats(fit: Calibrated, job: Job) -> Iterable[str]:
    nodes, width = int(job.nodes[0]), job.ranks[0] / job.nodes[0]
    most = max(curve.nodes for curve in fit.curves)
    sizes = np.concatenate([curve.sizes for curve in fit.curves])
    if all(curve.collective != job.collective for curve in fit.curves):
        yield f"No log measured {job.collective}, so it is derived from the links alone."
    if fit.swapped and job.domains[0] > 1:
        yield f"The fabric is {count(fit.nics, 'NIC')} of {fit.swapped} in each node: given, not measured."
    elif nodes > 2 * most:
        yield (
            f"This is {nodes / most:.3g} times the largest measured run. The band allows for gradual congestion, "
            "but not for an oversubscribed tier of switches that the logs never crossed."
        )
    if fit.unit == "rack" and job.domains[0] > 2 >= max(curve.domains for curve in fit.curves):
        yield (
            "From four racks up, a tree sends twice as much out of a rack as on two. How many NICs share that "
            "is assumed, and the model of it is untested. Add a log from four racks."
        )
    if width > fit.ranks_per_node and nodes > 1:
        yield f"The logs have at most {count(fit.ranks_per_node, 'rank')} in a node. More are given no more NICs."
    if job.size.max() > 2 * sizes.max() or max(job.size.min(), 1024) < sizes.min() / 2:
        yield f"The logs cover only {format_size(sizes.min())} to {format_size(sizes.max())}."
    if job.algorithm:
        yield f"The logs ran with the {job.algorithm} algorithm forced, and so does this prediction."
