"""What `tune` does differently for a trace."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.units import format_bandwidth, format_time
from collviz.measurements.traces.job import TracedJob
from collviz.training.ddp.costs import BUCKET_OVERHEAD, Calibration, Costs, Prices
from collviz.training.ddp.curve import Tuning
from collviz.training.traced.gradients import COARSE, TracedDdp


class TracedTuning(Tuning):
    """What the trace cannot tell comes before the conclusion."""

    @cached_property
    def warnings(self) -> list[str]:
        return [*super().warnings, *[COARSE] * (COARSE in self.profile.notes)]

    @cached_property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(super().notes))


def traced_costs(job: TracedJob, ddp: TracedDdp, ranks: int | None = None) -> Costs:
    """The cost of a bucket on the network that the job was traced on."""
    traced = ddp.buckets[0].ranks or job.world_size or len(job.traces)
    if ranks not in (None, traced):
        raise InputError(f"The trace timed {traced:,} ranks. For {ranks:,}, name a network or a fit.")
    latency, per_byte = ddp.line(job.first.backend)
    sizes = np.array([0.0, 2.0 * ddp.profile.bytes + 8])
    seconds = latency + per_byte * sizes
    setting = (
        f"as traced ({job.setting}), where an allreduce takes {format_time(latency)} and then "
        f"{format_bandwidth(1 / max(per_byte, 1e-18))}"
    )
    return Costs(
        Calibration(setting, sizes, Prices(seconds, seconds, 0 * seconds)), traced, overhead=BUCKET_OVERHEAD
    )
