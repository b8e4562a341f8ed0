"""The collectives on activations, which compute waits for, in the order that a pass makes them."""

from __future__ import annotations

from typing import NamedTuple

from collviz.models.kernels import ACTIVATION_BYTES
from collviz.training.parallel.groups import Group
from collviz.training.parallel.layout import Job


class Exchange(NamedTuple):
    kind: str  # "tensor", "expert" or "pipeline"
    collective: str
    group: Group
    size: float  # bytes of the whole vector


def exchanges(job: Job, direction: str, part: str) -> list[Exchange]:
    """Of "embedding", "layer", "head" or "send"; or of "recomputed", a layer's forward as backward repeats it."""
    layout, size = job.layout, ACTIVATION_BYTES * job.tokens * job.model.hidden
    if part == "send":
        return _send(job, size)
    # A split block gathers its input if that is divided, and sums its output. Backward does the same with gradients.
    split, divided = Group(layout.tensor), layout.sequence_parallel
    gather = [Exchange("tensor", "allgather", split, size)] * divided
    total = [Exchange("tensor", "reduce_scatter" if divided else "allreduce", split, size)]
    # Experts that are spread whole need no tensor-parallel collective around the MLP.
    routing = [Exchange("expert", "alltoall", Group(layout.expert), size * job.model.top_k / layout.tensor)]
    attention, mlp = gather + total, 2 * routing if layout.expert > 1 else gather + total
    forward = direction == "forward"
    found = {
        "embedding": total if forward else gather,
        "layer": attention + mlp if forward else mlp + attention,
        "head": gather if forward else total,
        # PyTorch's checkpoint stops once it has all that backward needs, which is before the last product.
        "recomputed": attention + (gather if layout.in_pytorch and layout.expert == 1 else mlp),
    }[part]
    return [one for one in found if one.group.ranks > 1]


def seconds_of(job: Job, found: list[Exchange], kind: str) -> float:
    return sum(one.group.seconds(job, one.collective, one.size) for one in found if one.kind == kind)


def _send(job: Job, size: float) -> list[Exchange]:
    stages, tensor = job.layout.pipeline, job.layout.tensor
    if stages == 1:
        return []
    # The slowest boundary sets the pace, and it is between nodes if any is.
    pair = Group(2, max(job.ranks // stages, job.cluster.ranks_per_domain))
    direct = [Exchange("pipeline", "sendrecv", pair, size / job.sequence_split)]
    if job.sequence_split == tensor:
        return direct
    # Tensor-parallel ranks hold the same activations, so each may send a part (Narayanan et al. 2021).
    in_parts = [
        Exchange("pipeline", "sendrecv", pair, size / tensor),
        Exchange("pipeline", "allgather", Group(tensor), size),
    ]
    return min(direct, in_parts, key=lambda way: seconds_of(job, way, "pipeline"))
