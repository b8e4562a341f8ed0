"""What DDP's tuner needs, read from a trace: when each gradient was ready, and what an allreduce cost."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate
from statistics import median, mode
from typing import NamedTuple, cast

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.report import Prose
from collviz.measurements.traces.collectives import needed
from collviz.measurements.traces.job import TracedJob
from collviz.measurements.traces.rank_trace import Gradient, Operation
from collviz.training.profiles.profile import Parameter, Profile
from collviz.training.traced.replay import Backward, Replay, replays

_TYPES = {"float": "float32", "double": "float64", "c10::Half": "float16", "c10::BFloat16": "bfloat16"}
# Assumed, where the buckets are too alike in size to show it: the shortest allreduce, by NCCL and by gloo.
_LATENCY = {"nccl": 20e-6, "gloo": 200e-6}


COARSE = Prose(
    "A smaller cap cannot be judged from this trace. It does not show which gradients fill each bucket, so "
    "buckets can be joined but not split. That needs `record_shapes=True`, and one DDP module with one dtype, "
    "without `find_unused_parameters` or a hook that compresses."
)


class _TracedProfile(Profile):
    @property
    def optimiser_origin(self) -> str:
        return "with all else that follows backward in the trace"


@dataclass(frozen=True)
class TracedDdp:
    profile: Profile
    layout: tuple[tuple[int, ...], ...]  # the buckets as traced: places in the profile's parameters
    buckets: list[Operation]  # of every step
    splits: bool  # whether the gradients within a bucket are known

    def line(self, backend: str) -> tuple[float, float]:
        """The latency, and the seconds for each byte, that fit the buckets' transfers."""
        by_size = defaultdict(list)
        for bucket in self.buckets:
            by_size[bucket.size or 0].append(needed(bucket))
        sizes, seconds = np.array([(size, median(times)) for size, times in by_size.items()]).T
        latency = np.polyfit(sizes, seconds, 1)[1] if sizes.max() > 4 * sizes.min() else 0.0
        latency = float(min(max(latency, _LATENCY[backend]), 0.9 * seconds.min()))
        calls = np.array([len(times) for times in by_size.values()])
        return latency, float(calls @ (seconds - latency) / (calls @ sizes))


class _Pass(NamedTuple):
    gradients: list[Gradient]
    layout: tuple[tuple[int, ...], ...]
    splits: bool


def traced_ddp(job: TracedJob, steps: list[Replay] | None = None) -> TracedDdp:
    steps = [step for step in steps or replays(job) if step.backward]
    if not steps:
        raise InputError(
            "This trace shows no DistributedDataParallel allreducing its buckets in backward, so there is no "
            "cap to change. FSDP and DeepSpeed ignore it. `collviz diagnose` says where the time goes."
        )
    buckets = [bucket for step in steps for bucket in cast(Backward, step.backward).buckets]
    if not all(bucket.size for bucket in buckets):
        raise InputError(
            "The trace does not have the sizes of DDP's buckets. Record with record_shapes=True."
        )
    passes = [_pass(step) for step in steps]
    # DDP rebuilds its buckets after the first step, so a tie goes to the later ones.
    usual = mode((each.layout, tuple(g.bytes for g in each.gradients)) for each in reversed(passes))
    alike = [
        (step, each)
        for step, each in zip(steps, passes, strict=True)
        if (each.layout, tuple(g.bytes for g in each.gradients)) == usual
    ]
    moments = []
    for step, each in alike:
        backward = cast(Backward, step.backward)
        times = step.own(
            step.trace.reached([backward.start, *(g.issued for g in each.gradients), backward.end])
        )
        moments.append([step.own_seconds - times[-1], times[0], *(times[1:] - times[0])])
    rest, forward, *ready, last = np.median(moments, axis=0).clip(0).tolist()
    gradients, layout, splits = alike[0][1]
    device, noun = "cuda" if job.on_gpu else "cpu", "gradient" if splits else "bucket"
    parameters = tuple(
        Parameter(
            f"{noun} {place}",
            len(gradients) - 1 - place,
            g.elements,
            g.bytes,
            _TYPES.get(g.dtype, "float32"),
            device,
            at,
        )
        for place, (g, at) in enumerate(zip(gradients, ready, strict=True))
    )
    profile = _TracedProfile(
        name="the traced model",
        kind="measured",
        hardware=job.first.device or ("a GPU" if job.on_gpu else "a CPU"),
        parameters=parameters,
        forward=forward,
        backward=max(last, *ready),
        measured_optimiser=rest,
        notes=tuple(_notes(job, splits)),
    )
    return TracedDdp(profile, layout, buckets, splits)


def _pass(step: Replay) -> _Pass:
    """Each gradient, if they add up to the buckets. Otherwise each bucket stands in for its gradients."""
    backward, spans = cast(Backward, step.backward), step.trace.phases["backward"]
    # A gradient is in its bucket once the hooks that follow it have run.
    gradients = [
        each._replace(issued=float(spans.ends[min(np.searchsorted(spans.ends, each.issued), len(spans) - 1)]))
        for each in step.trace.gradients
        if backward.start <= each.issued <= backward.end and each.bytes
    ]
    left, layout, first = [bucket.size for bucket in backward.buckets], [], 0
    totals = [0, *accumulate(each.bytes for each in gradients)]
    for after, total in enumerate(totals):
        # Gloo's two threads may start neighbouring buckets in either order.
        if (size := total - totals[first]) in left[:2]:
            left.remove(size)
            layout.append(tuple(range(first, after)))
            first = after
    if not left and first == len(gradients):
        return _Pass(gradients, tuple(layout), True)
    whole = [
        Gradient(each.issued, -(-(each.size or 0) // 4), each.size or 0, "float") for each in backward.buckets
    ]
    return _Pass(whole, tuple((place,) for place in range(len(whole))), False)


def _notes(job: TracedJob, splits: bool) -> list[str]:
    notes = [
        "The times come from a trace, so they include the profiler's overhead, DDP's copies into its buckets and "
        "any slowing by the communication beside them."
    ]
    notes += [COARSE] * (not splits)
    if len(job.traces) < (job.world_size or 0):
        notes.append(
            "Some ranks' files are missing, so the traced allreduces may include waiting for those ranks."
        )
    return notes
