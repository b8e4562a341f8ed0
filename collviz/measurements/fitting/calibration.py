"""`fit`: from logs to a calibrated model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from collviz.algorithms.lookup import get_algorithm
from collviz.basics.errors import unknown_name
from collviz.basics.units import whole_number
from collviz.hardware.cluster import Cluster
from collviz.hardware.presets import NetworkLike
from collviz.measurements.curves import (
    LIBRARIES,
    Curve,
    Job,
    LibraryName,
    built_in,
    curves_of,
    usable_runs,
    with_slow_points,
)
from collviz.measurements.devices import RACK, device_gpu, sign_of_a_rack
from collviz.measurements.fitting import findings
from collviz.measurements.fitting.least_squares import least_squares
from collviz.measurements.fitting.model import model_seconds
from collviz.measurements.fitting.parameters import NAMES, Prior, priors, rack_rate
from collviz.measurements.fitting.result import Fit
from collviz.measurements.fitting.sampling import sample_posterior
from collviz.measurements.health.expected import Hardware, expected_busbw, named_hardware
from collviz.measurements.health.verdict import TOLERATED_TRANSFER, compare, judge
from collviz.measurements.logs.reading import as_runs, complete
from collviz.measurements.logs.run import LogRun
from collviz.measurements.traces import split_traces

_KEPT_SAMPLES = 128
# A measurement's usual distance from the model, as a share of its time. Long transfers are steadier.
_SCATTER, _SCATTER_OF_LONG = 0.07, 0.035
_LONG = 100  # times the run's shortest time
# Neighbouring sizes err together, so a point is worth less than an independent measurement.
_POINT_WORTH = 0.6
_MOST_POINTS = 240

Predictor = Callable[[np.ndarray], np.ndarray]


def fit(
    *logs: Any,
    collective: str | None = None,
    ranks: int | None = None,
    nodes: int | None = None,
    ranks_per_node: int | None = None,
    hardware: NetworkLike = None,
    nics: int | None = None,
    library: LibraryName | None = None,
    name: str = "fit",
) -> Fit:
    """Calibrate a model on measurements of one cluster. The result is accepted wherever a network is.

    Each of `logs` is a path, a log's text, runs from `read_logs`, a result of `bench`, rows of (bytes, seconds),
    or a job's profiler traces. `collective`, `ranks`, `nodes` and `ranks_per_node` are as in `read_logs`.

    hardware: what the cluster is meant to be, such as "dgx-h100" or "infiniband-ndr", to judge its health.
    nics: NICs in a node. Without it, or `hardware`, they are treated as one.
    library: "nccl" or "mpi", whose algorithms the model follows. By default, "nccl" only for nccl-tests and
        NCCL's traces.
    """
    traced, others = split_traces(logs)
    runs = traced + [run for log in others for run in as_runs(log)]
    runs = complete(runs, collective, ranks, nodes, ranks_per_node) if runs else runs
    if library is None:
        library = "nccl" if any(run.tool in ("nccl-tests", "nccl trace") for run in runs) else "mpi"
    elif library not in LIBRARIES:
        raise unknown_name("library", library, LIBRARIES)
    nics = None if nics is None else whole_number(nics, "nics", most=4096)
    machine = None if hardware is None else named_hardware(hardware, nics)
    runs, remarks = usable_runs(runs, library, machine.ranks_per_node if machine else None)
    curves = curves_of(runs, library)
    width = max(curve.width for curve in curves)
    device = next((run.device for run in runs if run.device), None)
    per_domain = machine.nodes_per_domain if machine else 1
    if (
        library == "nccl"
        and not (machine and machine.ranks_per_node)
        and (sign := sign_of_a_rack(curves, device))
    ):
        per_domain = RACK.nodes_per_domain
        remarks.append(f"Assumed: NVLink joins {per_domain} nodes, as in {RACK.name}, since {sign}.")
    curves = [replace(curve, nodes_per_domain=per_domain) for curve in curves]
    machine = machine and machine.suited_to(curves, library, device)

    usual = RACK if per_domain > 1 else None
    nics = (machine and machine.nics) or nics or (usual.nics if usual else 1)
    beliefs = priors(library, device, width, machine.cluster(width) if machine else usual)
    beliefs |= _hardware_priors(machine, curves)
    if usual:
        beliefs |= _rack_priors(machine.cluster(width) if machine and machine.fabric else usual, curves)
    values, samples = _calibrate(curves, beliefs, library, width)
    # A CPU's caches bend its curve by more than this, and that is no fault.
    if library == "nccl":
        curves = [with_slow_points(c, model_seconds(values, library, width, c.job)) for c in curves]
    result = Fit(
        name=str(name),
        library=library,
        ranks_per_node=width,
        nics=nics,
        nodes_per_domain=per_domain,
        gpu=(machine.gpu if machine else None) or device_gpu(device) or (usual.gpu if usual else None),
        parameters=values,
        samples=samples,
        curves=tuple(curves),
        step_costs=_step_costs(runs),
    )
    notes = [*findings.about_the_logs(runs), *remarks, *findings.about_the_fit(result)]
    result = replace(result, notes=tuple(notes))
    if not machine:
        return result
    health = judge(curves, machine, result.collective)
    if health.status == "healthy" and result.warnings:
        health = health._replace(status="inconclusive", reasons=("Settle the warning first.",))
    return replace(result, health=health, comparisons=compare(curves, machine))


def _hardware_priors(machine: Hardware | None, curves: Sequence[Curve]) -> dict[str, Prior]:
    """A data sheet settles what a small log leaves open. Where the log disagrees, the log prevails."""
    beliefs = {}
    if machine and machine.inside:
        widest = max(curves, key=lambda curve: (curve.collective == "allreduce", curve.width))
        hosts = min(widest.nodes, widest.nodes_per_domain)
        one_domain = widest.job._replace(ranks=max(widest.width * hosts, 2), nodes=hosts)
        beliefs["inside_bandwidth"] = Prior(expected_busbw(machine, one_domain), 0.4)
    if machine and machine.fabric and machine.nodes_per_domain == 1:
        rate = machine.fabric.bandwidth * (machine.nics or 1)
        spanning = [c for c in compare(curves, machine) if c.curve.domains > 1]
        reached = max((c.curve.busbw.max() / c.busbw for c in spanning), default=1)
        # A fabric falls short of its data sheet far more often than the links in a node do.
        if reached * TOLERATED_TRANSFER < 1 and any(c.slow[-1] and c.is_long for c in spanning):
            rate = reached * min(rate, max(c.busbw for c in spanning))
        beliefs["fabric_bandwidth"] = Prior(rate, 0.5)
        # A busbw that stops just at the NICs' rate is the mark of a ring: on two nodes a tree would pass it.
        pairs = [c for c in curves if c.domains == 2 and c.width > 2 and c.collective == "allreduce"]
        if any(0.9 < curve.busbw.max() / rate < 1.1 for curve in pairs):
            beliefs["tree_waste"] = Prior(0.3, 0.7, floor=0.5)
    return beliefs


def _rack_priors(racks: Cluster, curves: Sequence[Curve]) -> dict[str, Prior]:
    """Two racks run at NVLink's pace, so they show only that the fabric keeps up, and the prior counts."""
    rate = rack_rate(racks)
    if long := [curve for curve in curves if curve.domains > 1 and curve.sizes[-1] >= 2**30]:
        # Midway between what the logs prove and what is hoped for, but no more than a ring would have needed.
        proven, ring = max(curve.proven_rate for curve in long), max(curve.busbw.max() for curve in long)
        rate = min(np.sqrt(rate * proven), ring)
    return {"fabric_bandwidth": Prior(rate, 0.3)}


def _calibrate(
    curves: Sequence[Curve], beliefs: dict[str, Prior], library: LibraryName, width: int
) -> tuple[dict[str, float], np.ndarray]:
    """The central parameters, and rows of others that explain the curves about as well."""
    medians, spreads, floors = np.array([beliefs[name] for name in NAMES]).T

    def values_of(rows: np.ndarray) -> np.ndarray:
        return floors + medians * np.exp(spreads * np.clip(rows, -12, 12))

    def predictor(jobs: Sequence[Job]) -> Predictor:
        def log_seconds(rows: np.ndarray) -> np.ndarray:
            values = dict(zip(NAMES, values_of(rows).T[:, :, None], strict=True))
            with np.errstate(over="ignore", invalid="ignore"):
                parts = [model_seconds(values, library, width, job) for job in jobs]
            return np.log(np.fmin(np.concatenate(parts, axis=1), 1e30))

        return log_seconds

    stride = -(-sum(len(curve.sizes) for curve in curves) // _MOST_POINTS)
    picks = [np.flatnonzero(~curve.suspect)[::-stride] for curve in curves]
    jobs = [curve.job._replace(size=curve.sizes[pick]) for curve, pick in zip(curves, picks, strict=True)]
    measured = np.log(
        np.concatenate([curve.seconds[pick] for curve, pick in zip(curves, picks, strict=True)])
    )
    on_measured = predictor(jobs)
    # Where collectives disagree, allreduce decides, as it is what people predict.
    has_allreduce = any(job.collective == "allreduce" for job in jobs)
    say = [0.2 if has_allreduce and job.collective != "allreduce" else 1.0 for job in jobs]
    worth = _POINT_WORTH * np.repeat(say, [len(pick) for pick in picks])

    long = np.concatenate(
        [c.seconds[pick] > _LONG * c.seconds.min() for c, pick in zip(curves, picks, strict=True)]
    )
    scatter = np.where(long, _SCATTER_OF_LONG, _SCATTER)

    def log_likelihood(rows: np.ndarray) -> np.ndarray:
        # Student's t with three degrees of freedom, whose heavy tails forgive an outlier.
        return -2 * (worth * np.log1p(((on_measured(rows) - measured) / scatter) ** 2 / 3)).sum(axis=1)

    crowd = sample_posterior(log_likelihood, len(NAMES))

    # The central set is the one whose curves, here and at larger scale, lie nearest the crowd's median ones.
    larger = [
        job._replace(ranks=job.ranks * k, nodes=job.nodes * k) for job in jobs[-2:] for k in (4, 16, 64)
    ]
    everywhere = predictor(jobs + [job for job in larger if max(curve.domains for curve in curves) > 1])
    curves_of_crowd = everywhere(crowd)
    target, centre, spread = np.median(curves_of_crowd, axis=0), np.median(crowd, axis=0), crowd.std(axis=0)
    start = crowd[np.abs(curves_of_crowd - target).sum(axis=1).argmin()]

    def misfit(rows: np.ndarray) -> np.ndarray:
        return np.hstack([everywhere(rows) - target, 0.05 * (rows - centre) / (spread + 1e-3)])

    best = least_squares(misfit, start)
    return dict(zip(NAMES, values_of(best).tolist(), strict=True)), values_of(crowd[:_KEPT_SAMPLES])


def _step_costs(runs: Sequence[LogRun]) -> tuple[float, float] | None:
    """α and 1/β of one machine, from built-in algorithms, whose steps and bytes are known exactly."""
    rows = []
    for run in runs:
        if (name := built_in(run)) and run.nodes == 1 and (about := (found := get_algorithm(name)).about):
            terms = about.cost.terms(run.ranks or 1, **found.settings)
            timed = [row for row in run.rows if row.bytes and row.seconds]
            rows += [(terms.latency, terms.transfer * row.bytes, row.seconds) for row in timed]
    if len({traffic for _, traffic, _ in rows}) < 2:
        return None
    steps, traffic, seconds = np.array(rows).T
    start = np.log([(seconds / steps).min(), (seconds / traffic).min()])

    def misfit(costs: np.ndarray) -> np.ndarray:
        errors = np.log(np.exp(costs) @ np.array([steps, traffic]) / seconds)
        errors = np.hstack([errors, 0.01 * (costs - start)])
        # Squared, these grow only linearly beyond a fifth, so that an outlier counts for little.
        return errors * np.sqrt(2 / (1 + np.hypot(1, errors / 0.2)))

    latency, per_byte = np.exp(least_squares(misfit, start))
    return float(latency), float(1 / per_byte)
