"""`tune`: the best bucket cap for a model on a network."""

from __future__ import annotations

import inspect
import math
import os
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from collviz.algorithms.lookup import AlgorithmLike
from collviz.basics.errors import InputError, unknown_name
from collviz.basics.units import Quantity, parse_time, whole_number
from collviz.costs.libraries.textbook import collective_of, leaves_choice_open
from collviz.hardware.cluster import Cluster
from collviz.hardware.presets import NetworkLike, NetworkOptions, place
from collviz.measurements.traces import traced_job
from collviz.runtime import launcher
from collviz.training.ddp.costs import BUCKET_OVERHEAD, Costs
from collviz.training.ddp.curve import Tuning
from collviz.training.ddp.overlap import Overlap, Switches
from collviz.training.ddp.packing import DEFAULT_CAP_MB, MIB, searches_for_unused
from collviz.training.ddp.trials import Trial
from collviz.training.profiles import profiling
from collviz.training.profiles.profile import Profile
from collviz.training.traced.gradients import traced_ddp
from collviz.training.traced.tuning import TracedTuning, traced_costs

_STEPS = 9


def tune(
    model: profiling.ModelLike,
    inputs: Any = None,
    loss_fn: profiling.LossFunction | None = None,
    *,
    ranks: int | None = None,
    network: NetworkLike = None,
    algorithm: AlgorithmLike = "auto",
    compress: bool = False,
    accumulation: int = 1,
    optimiser: bool = True,
    find_unused_parameters: bool | None = None,
    static_graph: bool = False,
    gradient_as_bucket_view: bool = False,
    bucket_overhead: Quantity | None = None,
    autocast: Any = None,
    gpu: str | None = None,
    batch: int | None = None,
    sequence: int | None = None,
    dtype: Any = None,
    verify: bool | int = False,
    **options: Unpack[NetworkOptions],
) -> Tuning:
    """Model a DDP step at every cap, and find the best. The model is given as for `profile`.

    network: as for `get_network`, with its `options`. Without one, real ranks are calibrated: torchrun's, or
        else `ranks` processes on this machine (2 by default). A trace has its own network and ranks.
    algorithm: any allreduce. "auto" is NCCL's on GPUs, the measured library's on a fit or real ranks, and
        elsewhere the fastest textbook algorithm for each bucket.
    compress: send float16. accumulation: the number of batches to a step; only the last one communicates.
    optimiser: whether a step ends with Adam's update.
    find_unused_parameters, static_graph, gradient_as_bucket_view: as in DDP. The first is on only if needed.
    bucket_overhead: the device's time to launch one allreduce on a modelled network. 50 µs is assumed.
    autocast, gpu, batch, sequence, dtype: as for `profile`. Shapes are modelled for the network's own GPU.
    verify: also time real DDP at several caps, for 9 steps each, or for this many.
    """
    if job := traced_job(model):
        ddp = traced_ddp(job)
        model, ranks = ddp.profile, ranks or (None if options.get("nodes") else job.world_size)
    source = profiling.find(model, inputs, loss_fn)
    accumulation = whole_number(accumulation, "accumulation", most=10_000)
    ranks = None if ranks is None else whole_number(ranks, "ranks")
    steps = _STEPS * verify if isinstance(verify, bool) else whole_number(verify, "verify", most=10_000)
    how: dict[str, Any] = {
        "autocast": autocast,
        "gpu": gpu,
        "batch": batch,
        "sequence": sequence,
        "dtype": dtype,
    }
    runs = profiling.is_runnable(source) and all(how[key] is None for key in how if key != "autocast")
    if steps and not runs:
        raise InputError(
            "Verifying runs real DDP, so it needs the model itself: a profile or shapes have no weights."
        )

    def tuned(profile: Profile, costs: Costs) -> Tuning:
        switches = Switches(
            find_unused_parameters=searches_for_unused(profile, find_unused_parameters, static_graph),
            static_graph=bool(static_graph),
            gradient_as_bucket_view=bool(gradient_as_bucket_view),
            compress=bool(compress),
            accumulation=accumulation,
            optimiser=bool(optimiser),
        )
        return (TracedTuning if job else Tuning)(Overlap(profile, costs, switches))

    named = _named_network(network, ranks, algorithm, bucket_overhead, options)
    overhead = BUCKET_OVERHEAD if bucket_overhead is None else parse_time(bucket_overhead)
    if job and not named:
        if not leaves_choice_open(algorithm):
            raise InputError("The trace timed its own library. For another algorithm, name a network.")
        return tuned(profiling.profile(source, **how), traced_costs(job, ddp, ranks))
    # Ranks on this machine compete for its cores or its GPU, so the answer for a named network is profiled alone.
    if named and not (steps and launcher.launched()):
        profile = profiling.profiles_on([named[0]], source, inputs, loss_fn, **how)[0]
        alone = tuned(profile, Costs.modelled(profile, *named, algorithm, overhead))
        if not steps:
            return alone

    from collviz.training.ddp.real_ranks import real_ranks

    given = None if runs else profiling.profile(source, inputs, loss_fn, **how)
    with real_ranks(named[1] if named else ranks, algorithm) as real:
        profile = given or real.profile(source, inputs, loss_fn, autocast)
        if named and not real.local:
            tuning = predictor = tuned(profile, Costs.modelled(profile, *named, algorithm, overhead))
        else:
            profile, costs = (
                (given, real.calibrate(given, compress))
                if given
                else real.calibrate_steadily(profile, compress)
            )
            predictor = tuned(profile, costs)
            # Ranks on this machine say nothing of a named network, so they are compared with their own calibration.
            tuning = alone if named else predictor
        if not steps:
            return tuning
        caps = caps_to_try(predictor)
        return with_trials(tuning, predictor, caps, real.sweep(caps, predictor._overlap.switches, steps))


def _named_network(
    network: NetworkLike,
    ranks: int | None,
    algorithm: AlgorithmLike,
    overhead: Quantity | None,
    options: NetworkOptions,
) -> tuple[Cluster, int] | None:
    for key in options.keys() - NetworkOptions.__annotations__.keys():
        raise unknown_name(
            "option", key, [*inspect.signature(tune).parameters, *NetworkOptions.__annotations__]
        )
    if (collective := collective_of(algorithm).name) != "allreduce":
        raise InputError(f"DDP needs an allreduce, and {algorithm} performs {collective}.")
    if network is None and not options:
        if overhead is not None:
            raise InputError("A bucket overhead goes with a named network. On real ranks it is measured.")
        return None
    if ranks is None and not options.get("nodes"):
        ranks = int(os.environ["WORLD_SIZE"]) if launcher.launched() else None
    return place(network, ranks, options)


def caps_to_try(tuning: Tuning) -> list[float | None]:
    """The landmarks and a spread of others, leaving out those that give the same buckets as one already there."""
    total = tuning.profile.bytes / MIB
    spread = [
        min(tuning.curve, key=lambda p: abs(math.log(p.cap_mb * k / total))).cap_mb
        for k in (200, 50, 15, 5, 2.5)
    ]
    layout, marks = tuning._overlap.layout, [tuning.best_cap_mb, tuning.square_root_mb]
    distinct: dict[object, float] = {}
    for cap in [*marks, 100, *spread, DEFAULT_CAP_MB]:
        distinct.setdefault(layout(cap), cap)
    return [*sorted(distinct.values()), None]


def with_trials(
    tuning: Tuning, predictor: Tuning, caps: list[float | None], times: list[list[float]]
) -> Tuning:
    """`times` has a row for each cap, and a last one without DDP."""
    *quartiles, (alone, _, _) = np.percentile(times, [50, 25, 75], axis=1).T.tolist()
    trials = (
        Trial(cap, median, low, high, predictor.seconds(cap))
        for cap, (median, low, high) in zip(caps, quartiles, strict=True)
    )
    drift = alone / predictor._overlap.compute - 1
    return replace(tuning, trials=tuple(trials), trial_setting=predictor.setting, drift=drift)
