"""`what_if`: a traced step on another network, or with another cap."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import median
from typing import Any, ClassVar, Unpack

from collviz.basics.errors import InputError
from collviz.basics.report import Aside, Part, Report, Reported, Table
from collviz.basics.units import Quantity, format_time
from collviz.basics.wording import count, join
from collviz.hardware.presets import NetworkLike, NetworkOptions
from collviz.measurements.traces import gaps, model_on, traced_job
from collviz.measurements.traces.collectives import Model, needed
from collviz.measurements.traces.job import TracedJob
from collviz.measurements.traces.rank_trace import Operation
from collviz.training.ddp.costs import BUCKET_OVERHEAD, Costs
from collviz.training.ddp.overlap import Overlap, Switches
from collviz.training.ddp.packing import Layout, cap_phrase, parse_cap
from collviz.training.profiles.profile import noted
from collviz.training.traced.gradients import COARSE, TracedDdp, traced_ddp
from collviz.training.traced.replay import Replay, replays
from collviz.training.traced.tuning import traced_costs


@dataclass(frozen=True, repr=False, kw_only=True)
class WhatIf(Reported):
    """A step's `seconds` after the change, which are modelled, beside the `traced` ones."""

    change: str
    seconds: float
    traced: float
    floor: float  # if communication took no time at all
    setting: str
    warnings: list[str]
    notes: list[str]

    kind: ClassVar[str] = "modelled"

    def report(self) -> Report:
        ratio = self.seconds / self.traced
        verdict = f"{abs(ratio - 1):.0%} {'longer' if ratio > 1 else 'shorter'} than traced"
        verdict = (
            "as traced" if abs(ratio - 1) < 0.005 else f"{ratio:.1f} times as long" if ratio > 2 else verdict
        )
        rows = [
            ("as traced", format_time(self.traced), "measured"),
            (self.change, format_time(self.seconds), "modelled"),
            ("if transfers took no time", format_time(self.floor), "modelled"),
        ]
        parts: list[Part] = [Table(("", "step", ""), rows, "lrl"), Aside(self.setting), *noted(self.notes)]
        keys = ("change", "seconds", "traced", "floor", "kind", "setting", "notes")
        headline = f"A step would take {format_time(self.seconds)} {self.change}: {verdict} (modelled)"
        return Report(headline, parts, self.warnings, {key: getattr(self, key) for key in keys}, "note")


def what_if(
    trace: Any,
    *,
    network: NetworkLike = None,
    cap_mb: Quantity | None = None,
    **options: Unpack[NetworkOptions],
) -> WhatIf:
    """How long a traced step would take on another network or, under DDP, with another cap.

    trace: what `diagnose` returned, or the path of a trace or their folder.
    network: as for `get_network`, with its `options`. The ranks and their own work stay as traced.
    cap_mb: DDP's `bucket_cap_mb`, or "default". Left out, the buckets stay as traced.
    """
    cap, moved = parse_cap(cap_mb), network is not None or bool(options)
    if not moved and cap_mb is None:
        raise InputError("Say what to change: the network, the cap, or both.")
    if not (job := traced_job(trace)):
        raise InputError(
            f"A what-if needs a PyTorch profiler trace, or a folder of them, not {str(trace)[:80]!r}."
        )
    model, steps = model_on(job, network, options) if moved else None, replays(job)
    warnings, changes = gaps.warnings(job), []
    notes: list[str] = []
    if not job.steps:
        warnings.append("No steps are marked, so the whole trace is taken as one step.")
    if len(job.traces) < (job.world_size or 0):
        warnings.append(
            "Some ranks' files are missing, so waiting for them counts as transfer. No network would shorten it."
        )

    def time_of(each: Operation) -> float:
        return (model and model.seconds(each)) or needed(each)

    # Only the difference is modelled, so that waiting and whatever else the replay leaves out is kept.
    before = [step.seconds(needed) for step in steps]
    traced = job.seconds
    seconds, floor = (
        traced + median(step.seconds(times) - old for step, old in zip(steps, before, strict=True))
        for times in (time_of, lambda _: 0.0)
    )
    setting = f"Traced: {job.setting}."
    if model:
        warnings += _unmodelled(job, steps, model)
        changes.append(f"on {model.cluster.name or 'that network'}")
        setting += f" Modelled: {model.cluster.describe(job.world_size or 1)}, with {model.library.title}."
    if cap_mb is not None:
        ddp = traced_ddp(job, steps)
        seconds += _gain_or_loss(job, ddp, model, cap)
        changes.append(f"with {cap_phrase(cap)}")
        largest = max(bucket.size or 0 for bucket in ddp.buckets)
        too_coarse = not ddp.splits and (cap or 25) * 2**20 < largest
        (warnings if too_coarse else notes).extend([COARSE] * (not ddp.splits))
    if not job.on_gpu:
        notes.append(
            "On a CPU, gloo takes processor time from the model. That is kept as it was in the trace."
        )
    return WhatIf(
        change=" ".join(changes),
        seconds=max(seconds, 0.0),
        traced=traced,
        floor=min(floor, seconds),
        setting=setting,
        warnings=warnings,
        notes=notes,
    )


def _unmodelled(job: TracedJob, steps: list[Replay], model: Model) -> list[str]:
    operations = [each for step in steps for each in step.operations]
    left = [each for each in operations if model.seconds(each) is None]
    if len(left) == len(operations):
        raise InputError(
            "The trace has no collective whose size and group are known, so none can be timed on another network. "
            + " ".join(gaps.unsized(job))
        )
    kinds = join(sorted({each.collective for each in left}))
    return [
        f"Not all of the step is moved to that network. Of {count(len(operations), 'collective')}, {len(left):,} "
        f"keep their traced times ({kinds}), since their size or their peers are unknown."
    ] * bool(left)


class _AsTraced(Overlap):
    """Whatever the cap, the buckets of the trace."""

    traced: Layout

    def layout(self, cap_mb: float | None) -> Layout:
        return self.traced


def _gain_or_loss(job: TracedJob, ddp: TracedDdp, model: Model | None, cap: float | None) -> float:
    """The seconds that this cap adds to a step, by the model that `tune` uses."""
    costs = traced_costs(job, ddp)
    if model:
        cluster = model.seen_by(ddp.buckets[0].members)
        costs = Costs(model.library, costs.ranks, cluster, overhead=BUCKET_OVERHEAD)
    old = _AsTraced(ddp.profile, costs, Switches())
    old.traced = ddp.layout
    return Overlap(ddp.profile, costs, Switches()).seconds([cap])[0] - old.seconds([None])[0]
