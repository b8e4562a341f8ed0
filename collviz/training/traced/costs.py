"""The cost of a bucket on the network that a job was traced on."""

from __future__ import annotations

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.units import format_bandwidth, format_time
from collviz.measurements.traces.job import TracedJob
from collviz.training.ddp.costs import BUCKET_OVERHEAD, Calibration, Costs, Prices
from collviz.training.traced.gradients import TracedDdp


def traced_costs(job: TracedJob, ddp: TracedDdp, ranks: int | None = None) -> Costs:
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
