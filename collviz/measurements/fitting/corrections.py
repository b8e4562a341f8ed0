"""The factor on the model's time at each size, learnt from its residuals."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from collviz.measurements.curves import Curve, Job

# The model's seconds before any correction.
Physics = Callable[[Job], Any]


class Correction(NamedTuple):
    """What the physics leaves unexplained at each size, such as a cache's edge or a change of protocol."""

    log_sizes: np.ndarray
    log_factors: np.ndarray
    scatter: float
    curves: list[Curve]


# By collective, and by whether it crosses the fabric.
Corrections = dict[tuple[str, bool], Correction]


def corrections(physics: Physics, curves: Iterable[Curve]) -> Corrections:
    """Suspected faults are not learnt."""
    groups: dict[tuple[str, bool], list[Curve]] = {}
    for curve in curves:
        groups.setdefault((curve.collective, curve.domains > 1), []).append(curve)
    return {key: _correction(physics, members) for key, members in groups.items()}


def _correction(physics: Physics, curves: list[Curve]) -> Correction:
    knots = np.unique(np.round(np.log2(np.concatenate([curve.sizes for curve in curves])) * 2) / 2)
    rows = []
    for curve in curves:
        sound, at = ~curve.suspect, np.log2(curve.sizes)
        residual = np.log(curve.seconds / physics(curve.job))
        covered = (knots > at[0] - 0.3) & (knots < at[-1] + 0.3)
        rows.append(np.where(covered, np.interp(knots, at[sound], residual[sound]), np.nan))
    shared = np.nanmedian(rows, axis=0)
    # A running median keeps steps and slopes, and drops a lone noisy point.
    padded = np.pad(shared, 1, mode="edge")
    smooth = np.median([padded[:-2], shared, padded[2:]], axis=0)
    return Correction(knots, smooth, float(np.nanquantile(np.abs(np.array(rows) - smooth), 0.8)), curves)


def doublings(curves: Iterable[Curve], job: Job) -> np.ndarray:
    """How far the job's layout is from the nearest measured one."""
    width = job.ranks / job.nodes
    gaps = [np.abs(np.log2(job.nodes / c.nodes)) + np.abs(np.log2(width * c.nodes / c.ranks)) for c in curves]
    return np.min(gaps, axis=0)


def correction(physics: Physics, known: Corrections, job: Job) -> Any:
    """The logarithm of the factor on the physical time. With it, the time never falls as the size grows."""
    learnt = [found.log_sizes for (name, _), found in known.items() if name == job.collective]
    if not learnt:
        return 0.0
    knots = 2 ** np.unique(np.concatenate(learnt))
    size, ranks, nodes = np.broadcast_arrays(job.size, job.ranks, job.nodes)
    layouts, row = np.unique((ranks + 1j * nodes).ravel(), return_inverse=True)
    grid = job._replace(size=knots, ranks=layouts.real[:, None], nodes=layouts.imag[:, None])
    physical = np.log(physics(grid))
    # A vector can always be padded, so it takes no longer than a longer one does.
    times = np.minimum.accumulate((physical + _learnt(known, grid))[:, ::-1], axis=1)[:, ::-1]
    # From one knot to the next, the time rises in step with the physical time.
    row, after = row.reshape(size.shape), np.searchsorted(knots, size)
    low, high = (row, np.maximum(after - 1, 0)), (row, np.minimum(after, len(knots) - 1))
    progress = (np.log(physics(job)) - physical[low]) / np.maximum(physical[high] - physical[low], 1e-12)
    factors = times - physical
    return factors[low] + np.clip(progress, 0, 1) * (factors[high] - factors[low])


def _learnt(known: Corrections, job: Job) -> Any:
    """The correction as the residuals gave it. Far from the measured layouts, half of it is kept."""
    total: Any = 0.0
    for between in (False, True):
        if found := known.get((job.collective, between)):
            trust = 0.5 + 0.5 * np.exp(-doublings(found.curves, job) / 2)
            factor = np.interp(np.log2(np.maximum(job.size, 1)), found.log_sizes, found.log_factors)
            total = total + trust * factor * ((np.asarray(job.domains) > 1) == between)
    return total
