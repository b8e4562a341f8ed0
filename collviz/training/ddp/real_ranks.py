"""Profiling, calibration and the sweep on real ranks: torchrun's if it started us, and otherwise a World's."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch

from collviz.algorithms.lookup import AlgorithmLike
from collviz.basics.errors import InputError
from collviz.basics.wording import count
from collviz.runtime import launcher, limits
from collviz.runtime.rank.backends import gpu_route
from collviz.runtime.rank.rank import Rank
from collviz.runtime.world.world import World
from collviz.training.ddp.calibration import calibrate, stock_allreduce
from collviz.training.ddp.costs import Calibration, Costs
from collviz.training.ddp.hook import Reducer, require_allreduce
from collviz.training.ddp.overlap import Switches
from collviz.training.ddp.sweep import sweep
from collviz.training.profiles.measuring import measure
from collviz.training.profiles.profile import Profile
from collviz.training.profiles.profiling import workload_of
from collviz.training.profiles.workload import autocast_in_force, map_tensors

_PATIENCE_SECONDS = 300
_MOST_ON_FEW_CORES = 8
# Two profiles of one model that differ by more than this factor show that something else was running.
_STEADY = 1.25


@dataclass
class RealRanks:
    size: int
    place: str
    local: bool  # all on this machine, started by us
    algorithm: AlgorithmLike
    _call: Callable[..., Any]

    def profile(self, source: Any, inputs: Any, loss_fn: Any, autocast: Any) -> Profile:
        """On all ranks at once, since they may compete for caches and memory as they will under DDP."""
        autocast = autocast or autocast_in_force("cuda") or autocast_in_force("cpu")
        outcome = self._call(_profile, source, inputs, loss_fn, autocast)
        if isinstance(outcome, InputError):
            raise outcome
        return outcome

    def calibrate(self, profile: Profile, compress: bool) -> Costs:
        dtype = "float16" if compress else max(profile.parameters, key=lambda p: p.bytes).dtype
        library, *table = self._call(_calibrate, self.algorithm, profile.bytes, dtype, profile.on_gpu)
        calibration = Calibration(f"{self.place}, calibrated; {library}", *table)
        return Costs(calibration, self.size, algorithm=self.algorithm)

    def calibrate_steadily(self, first: Profile, compress: bool) -> tuple[Profile, Costs]:
        """Profiles again afterwards, so that a busy spell, such as a notebook's page being drawn, is noticed."""
        costs, second = self.calibrate(first, compress), self._call(_profile_again)
        if 1 / _STEADY < second.seconds / first.seconds < _STEADY:
            return second, costs
        costs, third = self.calibrate(second, compress), self._call(_profile_again)
        return sorted([first, second, third], key=lambda profile: profile.seconds)[1], costs

    def sweep(self, caps: Sequence[float | None], switches: Switches, steps: int) -> list[list[float]]:
        return list(self._call(_sweep, self.algorithm, caps, switches, steps))


@contextmanager
def real_ranks(ranks: int | None, algorithm: AlgorithmLike) -> Iterator[RealRanks]:
    if algorithm != "auto":
        require_allreduce(algorithm)
    if launcher.launched():
        with launcher.join(ranks=ranks, timeout=_PATIENCE_SECONDS) as rank:
            place = f"{count(rank.size, 'rank')} on {count(launcher.nodes(), 'node')}"
            yield RealRanks(rank.size, place, False, algorithm, lambda job, *given: job(rank, *given))
        return
    ranks = 2 if ranks is None else ranks
    if ranks > (most := min(max(_MOST_ON_FEW_CORES, limits.cores()), limits.MAX_RANKS)):
        raise InputError(
            f"This machine can time at most {most} real ranks, not {ranks:,}. Name a network, such as dgx-h100, "
            "to model them, and verify under torchrun."
        )
    backend = "cuda" if torch.cuda.device_count() and gpu_route(ranks) == "nccl" else "shm"
    with World(ranks, backend=backend, distributed=True, timeout=_PATIENCE_SECONDS) as world:
        place = f"{count(ranks, 'rank')} on this machine's {count(limits.cores(), 'core')}"
        yield RealRanks(ranks, place, True, algorithm, lambda job, *given: world.call(job, *given)[0])


def _profile(rank: Rank, source: Any, inputs: Any, loss_fn: Any, autocast: Any) -> Profile | InputError:
    try:
        workload = rank.state["workload"] = workload_of(source, inputs, loss_fn, autocast)
        # A model sent from the parent process is still on the parent's GPU.
        if workload.device.type == "cuda" and rank.device != "cpu" and not launcher.launched():
            workload.model.to(rank.device)
            workload.inputs = map_tensors(lambda tensor: tensor.to(rank.device), workload.inputs)
        return _profile_again(rank)
    except InputError as error:
        # Raised on a rank, it would be reported as a failure of the ranks.
        return error


def _share_a_gpu(rank: Rank) -> bool:
    return rank.backend != "cuda" or torch.cuda.device_count() < int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def _profile_again(rank: Rank) -> Profile:
    profile = measure(rank.state["workload"], together=True)
    if profile.on_gpu and _share_a_gpu(rank):
        shared = "The ranks took turns on one GPU, so these times do not hold for ranks with a GPU each."
        return replace(profile, notes=(*profile.notes, shared))
    return profile


def _calibrate(rank: Rank, algorithm: AlgorithmLike, total: int, dtype: str, on_gpu: bool) -> tuple[Any, ...]:
    workload = rank.state.get("workload")
    device = workload.device if workload else torch.device(rank.device if on_gpu else "cpu")
    if algorithm == "auto":
        launch, library = stock_allreduce, "NCCL" if device.type == "cuda" == rank.backend else "gloo"
    else:
        launch, library = _timed(algorithm, rank, False).average, f"{algorithm} through a hook"
    element = getattr(torch, dtype if dtype in ("float16", "bfloat16", "float64") else "float32")
    where = "CPUs" if device.type != "cuda" else "one shared GPU" if _share_a_gpu(rank) else "GPUs"
    return f"{library} on {where}", *calibrate(launch, total, element, device)


def _timed(algorithm: AlgorithmLike, rank: Rank, compress: bool) -> Reducer:
    """These gradients are thrown away, and it is the Tuning that says whether the algorithm is right."""
    return Reducer(algorithm, rank, compress, allow_wrong=True)


def _sweep(
    rank: Rank, algorithm: AlgorithmLike, caps: Sequence[float | None], switches: Switches, steps: int
) -> Any:
    reducer = None if algorithm == "auto" else _timed(algorithm, rank, switches.compress)
    return sweep(rank.state["workload"], caps, switches, reducer, steps)
