"""What rules out a recommendation, or puts it in doubt. All of it is said before any conclusion."""

from __future__ import annotations

from collections.abc import Iterable

from collviz.algorithms.judging import judge
from collviz.algorithms.lookup import get_algorithm
from collviz.basics.errors import Unsupported
from collviz.basics.units import format_size
from collviz.basics.wording import count, join
from collviz.costs.libraries.textbook import is_closed_form_only
from collviz.hardware.gpus import GPUS
from collviz.schedule.problem import Problem
from collviz.simulator.simulation import on_cluster
from collviz.training.ddp.costs import Costs
from collviz.training.ddp.overlap import Overlap
from collviz.training.profiles.profile import Profile
from collviz.training.profiles.shapes import IDEAL_DEVICE

# The work of a check grows with the square of the ranks, so fewer lengths are checked on more ranks.
_CHECKING_BUDGET, _FEWEST_LENGTHS = 4096, 3


def judged(overlap: Overlap, caps: Iterable[float | None]) -> tuple[Problem | None, str]:
    """The algorithm's first mistake on the buckets of these caps, and what to say of it or of a gap in the check."""
    costs, parameters = overlap.costs, overlap.profile.parameters
    if is_closed_form_only(costs.algorithm):
        return None, ""
    algorithm = get_algorithm(costs.algorithm)
    if costs.cluster:
        algorithm = on_cluster(algorithm, costs.cluster)
    lengths = {
        sum(parameters[place].elements for place in bucket) for cap in caps for bucket in overlap.layout(cap)
    }
    # The longest and the shortest come first, and then those that do not divide evenly.
    ends = max(lengths), min(lengths)
    ordered = sorted(lengths, key=lambda length: (length not in ends, length % costs.ranks == 0, -length))
    doubt = ""
    for length in ordered[: max(_FEWEST_LENGTHS, _CHECKING_BUDGET // costs.ranks**2)]:
        try:
            judgement = judge(algorithm, costs.ranks, length)
        except Unsupported as refusal:
            doubt = (
                f"{algorithm} refuses a bucket of {count(length, 'element')}, which would stop DDP: {refusal}"
            )
            continue
        if judgement.problem:
            return judgement.blamed, judgement.warning
        doubt = doubt or judgement.warning
    return None, doubt


def too_large(overlap: Overlap) -> str:
    """Why the model would not fit, or ''."""
    profile, costs, memory = overlap.profile, overlap.costs, overlap.profile.memory
    # The host on which a model was profiled says nothing of the GPUs on which it will train.
    if not profile.on_gpu and costs.cluster and costs.cluster.gpu:
        memory = costs.cluster.gpu.memory
    copies = 4 if overlap.switches.gradient_as_bucket_view else 5
    needed = copies * profile.bytes + profile.frozen_bytes + profile.buffer_bytes
    if not memory or needed <= memory:
        return ""
    return (
        f"{profile.name} would not fit under DDP. Every rank holds the weights, gradients, buckets and Adam's two "
        f"moments: {format_size(needed)} before any activations, and the device has {format_size(memory)}. "
        "Such models are trained with FSDP or DeepSpeed, which ignore this cap. `collviz plan` finds a "
        "layout that fits."
    )


def mismatch(profile: Profile, costs: Costs) -> str:
    """How the profile's device differs from the network's, or ''."""
    if (cluster := costs.cluster) is None:
        return (
            "This profile is of a GPU, and the calibration is of CPUs. Name the network that you train on, such as "
            "dgx-h100, or run under torchrun there."
        ) * (profile.on_gpu and costs.setting.endswith("CPUs"))
    gpu = cluster.gpu
    if not profile.on_gpu:
        # NVLink, PCIe and RDMA fabrics join GPUs. Plain TCP, or a link given by its figures, may join anything.
        for_gpus = bool(gpu or cluster.inside.in_node or cluster.fabric.kind == "rdma" or cluster.fit)
        return (
            "This profile was measured on a CPU, and this network is for GPUs. A GPU's backward is far shorter, so "
            f"less would be hidden. Profile on the GPU, or name one, such as {gpu.name if gpu else 'h100'}, to "
            "model it."
        ) * for_gpus
    # Any GPU may sit on PCIe, but each NVLink belongs to one generation.
    if gpu is None or not cluster.inside.is_nvlink or profile.hardware == IDEAL_DEVICE:
        return ""
    chips = list(
        dict.fromkeys(other.title.split()[0] for other in (gpu, *GPUS.values()) if other.link == gpu.link)
    )
    return (
        f"The GPU does not match the network: the step was {profile.origin}, but {gpu.link} is the link "
        f"of the {join(chips)}. These times are for that mixture."
    ) * all(chip not in profile.hardware for chip in chips)
