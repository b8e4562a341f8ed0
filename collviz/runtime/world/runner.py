"""`World.run`: copy the arrays in, send the Schedule, copy the results out."""

from __future__ import annotations

import pickle
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from collviz.basics.units import format_size, itemsize, whole_number
from collviz.basics.wording import count
from collviz.runtime import limits
from collviz.runtime.rank import arrays
from collviz.runtime.rank.backends import has_cuda_ipc
from collviz.runtime.rank.engine import Order, Recent
from collviz.runtime.transports.plan import working_room
from collviz.runtime.world import jobs
from collviz.runtime.world.accuracy import relative_error
from collviz.runtime.world.host import Host
from collviz.runtime.world.inputs import Inputs
from collviz.runtime.world.printing import LinePrinter
from collviz.runtime.world.run import Run
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.judgement import Judgement
from collviz.schedule.progress import require_runnable
from collviz.schedule.record import record
from collviz.schedule.schedule import Schedule
from collviz.schedule.timeline import Timeline

if TYPE_CHECKING:
    from collviz.runtime.rank.emulation import Forecast


class _Prepared(NamedTuple):
    order: bytes
    judgement: Judgement
    work: int
    forecast: Forecast | None


class Runner:
    def __init__(self, host: Host, setting: str) -> None:
        self._host, self._setting = host, setting
        self._ranks, self._emulation = host.setup.ranks, host.setup.emulation
        self._builtins, self._prepared = Recent(64), Recent(64)

    def run(self, algorithm: Algorithm, given: Any, op: str) -> Run:
        collective, root = algorithm.collective, 0
        if collective.rooted:
            root = whole_number(algorithm.settings.get("root", 0), "root", least=0, most=self._ranks - 1)
        inputs = Inputs(given, self._ranks, algorithm, op, root)
        schedule, width = self._record(inputs.algorithm, inputs.length), itemsize(inputs.dtype)
        schedule.require_dtype(inputs.dtype)
        prepared = self._prepared.recall(
            (schedule.digest, schedule.name, width), lambda: self._prepare(schedule, width, algorithm)
        )
        vectors, addresses = self._vectors(inputs, width, prepared.work)
        for rank, (raw, array) in enumerate(zip(vectors, inputs.arrays, strict=True)):
            start, stop = schedule.input_span(rank)
            if start < stop:
                arrays.store(raw[start * width : stop * width], array, inputs.dtype)
        samples = inputs.samples(schedule, vectors)
        _settle(vectors)

        op = op if collective.reduces else "sum"
        orders = [(prepared.order, inputs.dtype, op, address) for address in addresses]
        clocks = self._host.do(jobs.run_order, orders, LinePrinter())

        outputs = []
        for rank, raw in enumerate(vectors):
            start, stop = schedule.output_span(rank)
            wanted = (collective.wanted != "root" or rank == root) and not collective.is_barrier
            outputs.append(inputs.output(rank, raw[start * width : stop * width]) if wanted else None)
        return Run(
            outputs=outputs,
            op=op,
            dtype=inputs.dtype,
            pids=self._host.crew().pids,
            inputs=inputs.kept(),
            samples=samples,
            error=relative_error(schedule, op, inputs.arrays, outputs) if schedule.lossy else None,
            wrong=not prepared.judgement.correct,
            **self._timing(schedule, width, prepared, clocks),
        )

    def _record(self, algorithm: Algorithm, length: int) -> Schedule:
        chosen = self._emulation.fitted(algorithm) if self._emulation else algorithm
        if chosen.about is None:
            # A learner's function may read variables of the notebook, which can have changed since last time.
            schedule = record(chosen, self._ranks, length)
            return require_runnable(schedule) if schedule.fault else schedule
        return self._builtins.recall((str(chosen), length), lambda: record(chosen, self._ranks, length))

    def _prepare(self, schedule: Schedule, width: int, algorithm: Algorithm) -> _Prepared:
        order = Order.of(schedule, proved=algorithm.about is not None)
        forecast = self._emulation.forecast(schedule, width) if self._emulation else None
        paced = order._replace(pace=forecast.pace) if forecast else order
        judgement = Judgement.of(schedule, order.problem)
        return _Prepared(pickle.dumps(paced), judgement, working_room(schedule), forecast)

    def _vectors(self, inputs: Inputs, width: int, work: int) -> tuple[list[Any], list[Any]]:
        """Bytes for each rank's vector, and what tells the rank where they are."""
        host, size = self._host, inputs.length * width
        if host.setup.backend == "cuda" and has_cuda_ipc() and all(map(arrays.on_gpu, inputs.arrays)):
            from collviz.runtime.transports.cuda import share

            torch = sys.modules["torch"]
            raws = [torch.empty(max(size, 8), dtype=torch.uint8, device=a.device) for a in inputs.arrays]
            return [raw[:size] for raw in raws], [share(raw) for raw in raws]
        shared = self._ranks * size + work * width
        purpose = (
            f"{count(self._ranks, 'rank')} with {format_size(size)} each, their working room and the results"
        )
        limits.require_memory(max(shared - host.reserved, 0) + self._ranks * size, purpose)
        pairs = host.vectors(size)
        host.reserved = max(host.reserved, shared)
        return [raw for raw, _ in pairs], [place for _, place in pairs]

    def _timing(
        self,
        schedule: Schedule,
        width: int,
        prepared: _Prepared,
        clocks: list[tuple[float, list[float]]],
    ) -> dict[str, Any]:
        forecast, known = prepared.forecast, prepared.judgement
        origin = clocks[0][0] if forecast else min(times[0] for _, times in clocks)
        start = np.array([time for _, times in clocks for time in times[:-1]]) - origin
        end = np.array([time for _, times in clocks for time in times[1:]]) - origin
        if forecast is None:
            timeline = Timeline.from_steps("measured", schedule, width, self._setting, start, end)
            return {"timeline": replace(timeline, known=known)}
        timeline, overruns = forecast.outcome(schedule, start, end)
        return {
            "timeline": replace(timeline, known=known),
            "overruns": overruns,
            "slowdown": forecast.slowdown,
        }


def _settle(vectors: list[Any]) -> None:
    """Copies on a GPU must be over before another process reads them."""
    for raw in filter(arrays.on_gpu, vectors):
        sys.modules["torch"].cuda.synchronize(raw.device)
