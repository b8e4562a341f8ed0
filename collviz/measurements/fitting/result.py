"""A Fit: the calibrated model, the curves behind it, and what can be said of both."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from collviz.basics.display import Displayed
from collviz.basics.errors import InputError, unknown_name
from collviz.basics.files import PathLike
from collviz.basics.units import Quantity, parse_size, whole_number
from collviz.hardware.cluster import MAX_RANKS, Cluster
from collviz.hardware.link import Link
from collviz.hardware.links import get_link
from collviz.measurements.fitting import findings, prediction, wording
from collviz.measurements.fitting.corrections import Correction, correction, corrections
from collviz.measurements.fitting.curves import Curve
from collviz.measurements.fitting.model import MODELLED, Job, model_seconds
from collviz.measurements.fitting.parameters import NAMES, NCCL_HOP_SECONDS, Library
from collviz.measurements.logs.run import ROUND_TRIPS, STREAMS
from collviz.schedule.collectives import COLLECTIVES

if TYPE_CHECKING:
    from collviz.measurements.fitting.health import Comparison, Health
    from collviz.measurements.fitting.prediction import Forecast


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
        return prediction.median_error(self.modelled, self.curve.seconds)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Displayed):
    """A cluster and its library, as calibrated by `fit`. It is accepted wherever a network is."""

    name: str
    library: Library
    ranks_per_node: int
    nics: int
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

    _card = "fit"

    @property
    def knows_fabric(self) -> bool:
        return self.swapped is not None or any(curve.nodes > 1 for curve in self.curves)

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
        )
        if self.swapped:
            fabric = self.swapped
        elif self.knows_fabric:
            bandwidth = values["fabric_bandwidth"] / self.nics
            name = "the fitted fabric" + ", all NICs pooled" * (self.nics == 1 and measured_inside)
            fabric = Link(latency=values["fabric_latency"], bandwidth=bandwidth, name=name)
        else:
            # NVLink refuses to join nodes. More ranks on a CPU are taken to fare like the measured ones.
            fabric = inside if inside.in_node else replace(inside, name="a fabric assumed to be the same")
        nics = self.nics if self.knows_fabric or inside.in_node else self.ranks_per_node
        return Cluster(
            name=self.name, fabric=fabric, inside=inside, ranks_per_node=self.ranks_per_node, nics=nics
        )

    def seconds(self, collective: str, size: Any, ranks: Any, nodes: Any = None) -> Any:
        """The library's modelled time. Sizes, ranks and nodes may be arrays. By default, nodes are filled."""
        job = self.job(collective, size, ranks, nodes)
        seconds = self.physical_seconds(job) * np.exp(correction(self, job))
        return np.where(job.ranks > 1, seconds, 0.0)[()]

    def predict(
        self,
        *,
        nodes: int | None = None,
        ranks: int | None = None,
        ranks_per_node: int | None = None,
        sizes: Quantity | Iterable[Quantity] | None = None,
        collective: str | None = None,
    ) -> Forecast:
        """Times on another number of nodes, with an error band. By default, at the sizes that were measured."""
        return prediction.forecast(self, collective or self.collective, sizes, ranks, nodes, ranks_per_node)

    def compare(self, measured: Any) -> Forecast:
        """The prediction for a run that the fit has not seen, beside its measured times."""
        return prediction.comparison(self, measured)

    def with_fabric(self, link: Link | str, *, nics: int | None = None) -> Fit:
        """The same nodes and library, with `nics` of another link between them. By default, as many as now."""
        link = get_link(link)
        if link.in_node and link.datasheet:
            raise InputError(f"{link.name} joins ranks inside a node. Name a fabric, such as infiniband-ndr.")
        nics = self.nics if nics is None else whole_number(nics, "nics", most=4096)
        # A data sheet leaves out the library's own work at each hop, which a fitted latency includes.
        software = NCCL_HOP_SECONDS if self.library == "nccl" and link.datasheet else 0.0
        changes = {
            "fabric_latency": max(link.latency + link.overhead + software, 1e-12),
            "fabric_bandwidth": link.bandwidth * nics,
        }
        if link.datasheet and self.ranks_per_node > 1:
            exponent = math.log(min(nics, self.ranks_per_node)) / math.log(self.ranks_per_node)
            changes["nic_sharing"] = 1 / min(max(exponent, 1e-3), 1 - 1e-3) - 1
        samples = self.samples.copy()
        for name, value in changes.items():
            samples[:, NAMES.index(name)] = value
        parameters = self.parameters | changes
        unjudged = replace(self, health=None, comparisons=())
        return replace(unjudged, parameters=parameters, samples=samples, nics=nics, swapped=link)

    def save(self, path: PathLike) -> None:
        """Write the fit as JSON, for `load_fit`, `collviz predict` and `--network`."""
        from collviz.measurements.fitting.fit_file import write_fit

        write_fit(self, path)

    @cached_property
    def residuals(self) -> tuple[Residuals, ...]:
        """Each fitted run beside the model. With a swapped fabric, only runs on one node still apply."""
        curves = [curve for curve in self.curves if curve.nodes == 1 or not self.swapped]
        times = [self.physical_seconds(c.job) * np.exp(correction(self, c.job)) for c in curves]
        return tuple(map(Residuals, curves, times))

    @cached_property
    def corrections(self) -> dict[tuple[str, bool], Correction]:
        return corrections(self)

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """What to know before trusting any prediction: the logs disagree, or the cluster is sick."""
        return (*findings.disagreements(self), *findings.sickness(self))

    @property
    def undetermined(self) -> dict[str, str]:
        """The parameters that these logs cannot determine, each with the reason."""
        return findings.undetermined(self)

    def interval(self, parameter: str) -> tuple[float, float]:
        """The range that holds nine in ten of the plausible values."""
        if parameter not in NAMES:
            raise unknown_name("parameter", parameter, NAMES)
        low, high = np.quantile(self.samples[:, NAMES.index(parameter)], [0.05, 0.95])
        return min(float(low), self.parameters[parameter]), max(float(high), self.parameters[parameter])

    def job(self, collective: str, size: Any, ranks: Any, nodes: Any) -> Job:
        """The checked arguments of `seconds`."""
        if collective not in MODELLED:
            raise unknown_name("collective", collective, COLLECTIVES)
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
            if self.library == "nccl" and nodes.max(initial=1) > 1:
                raise InputError(prediction.NO_FABRIC)
            nodes = np.ones_like(nodes)
        forced = {curve.algorithm for curve in self.curves}
        return Job(collective, size, ranks, nodes, forced.pop() if len(forced) == 1 else None)

    def physical_seconds(self, job: Job) -> Any:
        """The model's time before the correction for what it leaves unexplained."""
        return model_seconds(self.parameters, self.library, self.ranks_per_node, job)

    def __repr__(self) -> str:
        return f"<Fit: {self.cluster}>"

    def __str__(self) -> str:
        return wording.report(self)
