"""`estimate_experts`: the modelled time of one layer of experts, for a given routing."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Unpack

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.report import Aside, Report, Reported, Table
from collviz.basics.units import format_time, whole_number
from collviz.basics.wording import count
from collviz.costs.libraries.deepep import Exchange
from collviz.hardware.gpus import Gpu
from collviz.hardware.presets import NetworkLike, NetworkOptions
from collviz.inference import experts
from collviz.inference.estimates import MAX_BATCH, InferenceEstimate, estimate_inference
from collviz.inference.routing import Routing
from collviz.models import kernels
from collviz.models.architectures import ModelLike
from collviz.models.routing import Spread
from collviz.models.transformer import expert_kernels
from collviz.schedule.job_timeline import Call, JobTimeline, Span

_LEFT_OUT = "Attention and the router are left out, and nothing overlaps."
_CHECKED = "The all-to-alls are DeepEP's low-latency kernels. Only they were held against measurements."


@dataclass(frozen=True, eq=False, repr=False)
class ExpertStep(Reported):
    """The dispatch, the experts' work and the combine, in seconds. `animate` plays it."""

    routing: Routing
    scale: int
    _served: InferenceEstimate

    kind: ClassVar[str] = "modelled"

    @property
    def dispatch(self) -> float:
        return self._exchanges.dispatch

    @property
    def combine(self) -> float:
        return self._exchanges.combine

    @cached_property
    def working(self) -> list[float]:
        """For each rank, how long its experts take."""
        routing = self.routing
        touched = np.bincount(routing.placement[np.flatnonzero(routing.visits)], minlength=routing.ranks)
        return list(map(self._work, routing.loads, touched.tolist()))

    @property
    def seconds(self) -> float:
        return self.dispatch + max(self.working) + self.combine

    @cached_property
    def even_seconds(self) -> float:
        """If the same visits, and the experts that they touch, were spread evenly over the ranks."""
        routing = self.routing
        load, touched = routing.chosen.size / routing.ranks, np.count_nonzero(routing.visits) / routing.ranks
        return sum(self._exchange(load)) + self._work(load, max(float(touched), 1))

    @property
    def waiting(self) -> float:
        """The share of the step that the average rank spends waiting for the slowest."""
        return (max(self.working) - float(np.mean(self.working))) / self.seconds

    @property
    def setting(self) -> str:
        served = self._served
        many = f", with each token standing for {self.scale:,}" * (self.scale > 1)
        return f"experts as large as {served.model}'s, on {served.ranks:,} × {served.gpu}{many}"

    @cached_property
    def timeline(self) -> JobTimeline:
        ranks, last = self.routing.ranks, self.dispatch + max(self.working)
        call, spans = Call("alltoallv", None, ranks), []
        for rank, (load, working) in enumerate(zip(self.routing.loads, self.working, strict=True)):
            done = self.dispatch + working
            spans += [
                Span(rank, "GPU", 0, self.dispatch, "communication", "dispatch", call=call),
                Span(rank, "GPU", self.dispatch, done, "compute", count(load * self.scale, "visit")),
                Span(rank, "GPU", done, last, "waiting"),
                Span(rank, "GPU", last, self.seconds, "communication", "combine", call=call),
            ]
        spans = [span for span in spans if span.end > span.start]
        return JobTimeline(
            kind="modelled", title="A layer of experts", setting=self.setting, spans=spans, notes=[_LEFT_OUT]
        )

    @cached_property
    def _exchanges(self) -> Exchange:
        return self._exchange(max(self.routing.loads))

    def _exchange(self, load: float) -> Exchange:
        routing, served = self.routing, self._served
        if routing.ranks == 1:
            return Exchange(0.0, 0.0)
        return experts.exchange_of(
            replace(served.model, experts=routing.experts, top_k=routing.top_k),
            served.gpu,
            served.cluster,
            routing.ranks,
            int(np.bincount(routing.homes).max()) * self.scale,
            load * self.scale,
            served.precision.arithmetic,
        )

    def _work(self, load: float, touched: float) -> float:
        if not load:
            return 0.0
        model, (weights, _, arithmetic) = self._served.model, self._served.precision
        work = expert_kernels(model, Spread(1, 1, 1), load * self.scale, touched, weights, arithmetic)
        return kernels.seconds(self._served.gpu, *work) / model.expert_layers

    def report(self) -> Report:
        rows = [
            [rank, f"{load * self.scale:,}", *map(format_time, [working, max(self.working) - working])]
            for rank, (load, working) in enumerate(zip(self.routing.loads, self.working, strict=True))
        ]
        served = self._served
        names = ("kind", "seconds", "even_seconds", "dispatch", "working", "combine", "waiting", "scale")
        return Report(
            f"This layer of experts takes {format_time(self.seconds)}, against {format_time(self.even_seconds)} "
            "with even loads (modelled)",
            [
                f"The dispatch takes {format_time(self.dispatch)}, and the combine {format_time(self.combine)}.",
                Table(["rank", "visits", "works", "waits"], rows),
                Aside(f"For {self.setting}. {_LEFT_OUT} {_CHECKED}"),
            ],
            experts.hardware_cautions(served.gpu, served.cluster, served.ranks) * (served.ranks > 1),
            figures={name: getattr(self, name) for name in names},
        )


def estimate_experts(
    routing: Routing,
    /,
    model: ModelLike = "mixtral-8x7b",
    *,
    scale: int = 256,
    gpu: Gpu | str | None = None,
    network: NetworkLike = None,
    **options: Unpack[NetworkOptions],
) -> ExpertStep:
    """The modelled time of one layer of experts with this routing: who works, who waits, and for how long.

    model: a mixture, which gives an expert's size and precision. The routing gives how many experts there are.
    scale: how many tokens each of the routing's stands for. The default makes a few dozen into a prefill.
    gpu, network, options: as in `estimate_inference`.
    """
    if not isinstance(routing, Routing):
        raise InputError(
            f"Expected a Routing, from cv.Routing or a generation's .routing(), not {type(routing).__name__}."
        )
    served = estimate_inference(model, gpu=gpu, ranks=routing.ranks, network=network, **options)
    if not served.model.experts:
        raise InputError(f'{served.model} has no experts. Choose a mixture, such as "mixtral-8x7b".')
    return ExpertStep(routing, whole_number(scale, "scale", most=MAX_BATCH), served)
