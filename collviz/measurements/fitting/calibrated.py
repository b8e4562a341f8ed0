"""The calibrated model and the curves behind it: a Library whose parameters came from logs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.units import parse_size, whole_number
from collviz.costs.libraries.library import Library, Times
from collviz.costs.libraries.nccl.job import Job as NcclJob
from collviz.hardware.cluster import MAX_RANKS, Cluster
from collviz.hardware.gpus import Gpu
from collviz.hardware.link import Link
from collviz.hardware.links import get_link
from collviz.hardware.presets import get_network
from collviz.measurements.curves import MODELLED, Curve, Job, LibraryName, median_error
from collviz.measurements.devices import RACK
from collviz.measurements.fitting.corrections import Corrections, correction, corrections
from collviz.measurements.fitting.model import model_seconds
from collviz.measurements.fitting.parameters import NAMES, nccl_figures
from collviz.measurements.health.verdict import Comparison, Health
from collviz.measurements.logs.run import ROUND_TRIPS, STREAMS
from collviz.schedule.collectives import CLASSIC_COLLECTIVES


class Residuals(NamedTuple):
    """A fitted run beside the model."""

    curve: Curve
    modelled: np.ndarray

    @property
    def errors(self) -> np.ndarray:
        """Modelled / measured − 1, at each size."""
        return self.modelled / self.curve.seconds - 1

    @property
    def median_error(self) -> float:
        return median_error(self.modelled, self.curve.seconds)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Calibrated(Library):
    """What a Fit computes with."""

    name: str
    library: LibraryName
    ranks_per_node: int
    nics: int
    # Nodes that NVLink joins. Where there are several, the fabric's parameters are those between racks.
    nodes_per_domain: int = 1
    gpu: Gpu | None = None
    parameters: dict[str, float]
    # Other parameters that explain the logs about as well: one set in each row.
    samples: np.ndarray
    curves: tuple[Curve, ...]
    # Latency and bandwidth of one step, where built-in algorithms were timed.
    step_costs: tuple[float, float] | None = None
    notes: tuple[str, ...] = ()
    health: Health | None = None
    # The curves behind `health`, for its picture. They are not saved.
    comparisons: tuple[Comparison, ...] = ()
    # The link that took the place of the measured one between nodes.
    swapped: Link | None = None

    title = "the fitted library"

    @property
    def knows_fabric(self) -> bool:
        return self.swapped is not None or any(curve.domains > 1 for curve in self.curves)

    @property
    def unit(self) -> str:
        return self.curves[0].unit

    @property
    def no_fabric(self) -> str:
        return (
            f"This fit has seen only one {self.unit}, so it knows nothing of the links between {self.unit}s. "
            f"Add a log from two or more {self.unit}s, or name a fabric: --fabric infiniband-ndr "
            f"--nics {self.ranks_per_node}, or fit.with_fabric(...) in Python."
        )

    @property
    def collective(self) -> str:
        """The collective that is predicted unless another is asked for."""
        measured = [curve.collective for curve in self.curves]
        return (
            "allreduce" if "allreduce" in measured or measured[0] in (*ROUND_TRIPS, *STREAMS) else measured[0]
        )

    @cached_property
    def cluster(self) -> Cluster:
        """The fitted links, on which any algorithm can be simulated."""
        values = self.parameters
        latency, bandwidth = self.step_costs or (values["inside_latency"], values["inside_bandwidth"])
        measured_inside = self.ranks_per_node > 1
        inside = Link(
            latency=latency,
            bandwidth=bandwidth,
            name="fitted links" if measured_inside else "assumed links",
            in_node=self.library == "nccl",
            kind=get_link(self.gpu.link).kind if self.gpu and self.library == "nccl" else "",
        )
        if self.swapped:
            fabric = self.swapped
        elif self.knows_fabric:
            bandwidth = values["fabric_bandwidth"] / self._nics_in_use(self.nics)
            name = "the fitted fabric" + ", all NICs pooled" * (self.nics == 1 and measured_inside)
            fabric = Link(latency=values["fabric_latency"], bandwidth=bandwidth, name=name)
        else:
            # NVLink refuses to join nodes. More ranks on a CPU are taken to fare like the measured ones.
            fabric = inside if inside.in_node else replace(inside, name="a fabric assumed to be the same")
        nics = self.nics if self.knows_fabric or inside.in_node else self.ranks_per_node
        return Cluster(
            name=self.name,
            fabric=fabric,
            inside=inside,
            ranks_per_node=self.ranks_per_node,
            nics=nics,
            nodes_per_domain=self.nodes_per_domain,
            gpu=self.gpu,
        )

    def _nics_in_use(self, nics: int) -> int:
        """Of a whole domain, with `nics` in each node. NCCL drives only some of a rack's."""
        if self.nodes_per_domain == 1:
            return nics
        racks = replace(
            RACK, nics=nics, ranks_per_node=self.ranks_per_node, nodes_per_domain=self.nodes_per_domain
        )
        return NcclJob("allreduce", racks, racks.ranks_per_domain).nics

    def times(self, collective: str, sizes: np.ndarray, cluster: Cluster, ranks: int) -> Times:
        """`cluster` gives the layout alone."""
        seconds = self.seconds(collective, np.append(sizes, 0), ranks, cluster.nodes_for(ranks))
        latency = np.minimum(seconds[:-1], seconds[-1])
        return Times(latency, seconds[:-1] - latency, np.zeros(len(sizes)), [self.title] * len(sizes))

    def seconds(self, collective: str, size: Any, ranks: Any, nodes: Any = None) -> Any:  # type: ignore[override]
        """The library's modelled time. Sizes, ranks and nodes may be arrays. By default, nodes are filled.

        It also takes what every Library's `seconds` does: a collective, sizes, a cluster and ranks.
        """
        if isinstance(ranks, Cluster):
            ranks, nodes = nodes, ranks.nodes_for(nodes)
        job = self.job(collective, size, ranks, nodes)
        return np.where(job.ranks > 1, self.corrected_seconds(job), 0.0)[()]

    def with_fabric(self, link: Link | str, *, nics: int | None = None) -> Self:
        """The same nodes and library, with `nics` of another link between them. By default, as many as now."""
        link = get_link(link)
        if link.in_node and link.kind:
            raise InputError(f"{link.name} joins ranks inside a node. Name a fabric, such as infiniband-ndr.")
        nics = self.nics if nics is None else whole_number(nics, "nics", most=4096)
        latency = link.latency
        if self.library == "nccl" and link.kind:
            # A data sheet leaves out the library's own work at each hop, which a fitted latency includes.
            latency = nccl_figures(get_network("dgx-h100", fabric=link), 2)["fabric_latency"]
        changes = {
            "fabric_latency": max(latency + link.overhead, 1e-12),
            "fabric_bandwidth": link.bandwidth * self._nics_in_use(nics),
        }
        if link.kind and self.ranks_per_node > 1:
            exponent = math.log(min(nics, self.ranks_per_node)) / math.log(self.ranks_per_node)
            changes["nic_sharing"] = 1 / min(max(exponent, 1e-3), 1 - 1e-3) - 1
        samples = self.samples.copy()
        for name, value in changes.items():
            samples[:, NAMES.index(name)] = value
        parameters = self.parameters | changes
        unjudged = replace(self, health=None, comparisons=())
        return replace(unjudged, parameters=parameters, samples=samples, nics=nics, swapped=link)

    @property
    def _applicable(self) -> list[Curve]:
        """With a swapped fabric, only runs on one node still apply."""
        return [curve for curve in self.curves if curve.domains == 1 or not self.swapped]

    @cached_property
    def residuals(self) -> tuple[Residuals, ...]:
        """Each fitted run beside the model."""
        return tuple(Residuals(curve, self.corrected_seconds(curve.job)) for curve in self._applicable)

    @cached_property
    def corrections(self) -> Corrections:
        return corrections(self.physical_seconds, self._applicable)

    def interval(self, parameter: str) -> tuple[float, float]:
        """The range that holds nine in ten of the plausible values."""
        if parameter not in NAMES:
            raise unknown_name("parameter", parameter, NAMES)
        low, high = np.quantile(self.samples[:, NAMES.index(parameter)], [0.05, 0.95])
        return min(float(low), self.parameters[parameter]), max(float(high), self.parameters[parameter])

    def job(self, collective: str, size: Any, ranks: Any, nodes: Any) -> Job:
        """The checked arguments of `seconds`."""
        if collective not in MODELLED:
            raise unknown_name("collective", collective, CLASSIC_COLLECTIVES)
        try:
            size = np.asarray(parse_size(size) if isinstance(size, str) else size, float)
            ranks = np.asarray(ranks, float)
            nodes = np.ceil(ranks / self.ranks_per_node) if nodes is None else np.asarray(nodes, float)
            size, ranks, nodes = np.broadcast_arrays(size, ranks, nodes)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Sizes, ranks and nodes must be numbers, or arrays that go together: {error}"
            ) from None
        if not np.all(
            (size >= 0) & (size < 2.0**62) & (nodes >= 1) & (ranks >= nodes) & (ranks <= MAX_RANKS)
        ):
            raise InputError(f"Sizes cannot be negative, and 1 ≤ nodes ≤ ranks ≤ {MAX_RANKS:,} must hold.")
        if not self.knows_fabric:
            if self.library == "nccl" and nodes.max(initial=1) > self.nodes_per_domain:
                raise InputError(self.no_fabric)
            nodes = np.minimum(nodes, self.nodes_per_domain)
        forced = {curve.algorithm for curve in self.curves}
        return Job(
            collective, size, ranks, nodes, forced.pop() if len(forced) == 1 else None, self.nodes_per_domain
        )

    def physical_seconds(self, job: Job) -> Any:
        """The model's time before the correction for what it leaves unexplained."""
        return model_seconds(self.parameters, self.library, self.ranks_per_node, job)

    def corrected_seconds(self, job: Job) -> Any:
        return self.physical_seconds(job) * np.exp(correction(self.physical_seconds, self.corrections, job))
