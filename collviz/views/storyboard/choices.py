"""What to draw for an Estimate: the algorithm that was chosen, or the nearest to what NCCL would run."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from collviz.algorithms.authoring import Comm, Piece
from collviz.algorithms.lookup import NAMES, get_algorithm
from collviz.algorithms.patterns import rooted_at
from collviz.algorithms.switching import add_in_switch, multicast
from collviz.basics.errors import InputError
from collviz.basics.units import format_size, format_time
from collviz.basics.wording import count, join
from collviz.costs.estimates import Estimate
from collviz.costs.libraries.nccl import Nccl
from collviz.costs.libraries.textbook import Textbook
from collviz.schedule.algorithm import Algorithm, algorithm
from collviz.views.storyboard.model import MAX_DETAILED_RANKS

_MOST_NICS = 2


class Likeness(NamedTuple):
    """`algorithm` on `ranks` ranks stands for an estimate, and `caveat` says how the two differ."""

    algorithm: Algorithm
    ranks: int
    title: str
    subtitle: str
    caveat: str


@algorithm("reduce_scatter")
def nvls_reduce_scatter(comm: Comm, data: Piece) -> None:
    with comm.step("add"):
        add_in_switch(comm, data.split(comm.size))


@algorithm("allgather")
def nvls_allgather(comm: Comm, data: Piece) -> None:
    with comm.step("multicast"):
        multicast(comm, data.split(comm.size))


@algorithm("reduce")
def chain_reduce(comm: Comm, data: Piece, *, root: int = 0) -> None:
    chain = rooted_at(comm, root)
    if chain.rank != 1 % chain.size:
        chain.recv(data, source=(chain.rank - 1) % chain.size, reduce=True)
    if chain.rank != 0:
        chain.send(data, to=(chain.rank + 1) % chain.size)


_NCCL: dict[tuple[str, str], Algorithm | str] = {
    ("allreduce", "Ring"): "allreduce/multi_ring",
    ("allreduce", "Tree"): "allreduce/multi_tree",
    ("allreduce", "NVLS"): "allreduce/nvls",
    ("allreduce", "NVLSTree"): "allreduce/nvls_tree",
    ("allgather", "Ring"): "allgather/ring",
    ("allgather", "PAT"): "allgather/pat",
    ("allgather", "NVLS"): nvls_allgather,
    ("reduce_scatter", "Ring"): "reduce_scatter/ring",
    ("reduce_scatter", "PAT"): "reduce_scatter/pat",
    ("reduce_scatter", "NVLS"): nvls_reduce_scatter,
    ("broadcast", "Ring"): "broadcast/pipelined_chain",
    ("reduce", "Ring"): chain_reduce,
    ("alltoall", "P2P"): "alltoall/scattered",
}


def likeness_of(estimate: Estimate) -> Likeness:
    if np.ndim(estimate.size):
        raise InputError("The choice may differ from size to size, so give an estimate of one size.")
    cluster, by_nccl = estimate.cluster, isinstance(estimate.library, Nccl)
    drawn = _chosen(estimate)
    ranks, width = _small_enough(estimate.ranks, cluster.ranks_per_domain)
    small = {"ranks_per_node": width, "nics": min(cluster.nics_per_domain, _MOST_NICS), "segments": 2}
    changed = {
        name: small[name] for name in small if name in drawn.settings and name not in dict(drawn.bound)
    }
    changes = [f"{ranks} of the {estimate.ranks:,} ranks"] * (ranks < estimate.ranks)
    if "nics" in changed and width < ranks and cluster.nics_per_domain > _MOST_NICS:
        changes.append(f"the channels of {_MOST_NICS} of the {cluster.nics_per_domain} NICs")
    elif by_nccl:
        changes.append("fewer channels than NCCL runs side by side")
    changes += ["only 2 segments"] * ("segments" in changed)
    caveat = f"Simplified: this is {drawn.name}{', with ' * bool(changes)}{join(changes)}." * bool(changes)
    if by_nccl:
        caveat += f" The protocol, {estimate.choice.protocol}, changes the time and is not drawn."
    case = f"{estimate.collective.name} of {format_size(estimate.size)} on {count(estimate.ranks, 'rank')}"
    return Likeness(
        drawn.options(**changed),
        ranks,
        (f"NCCL's {estimate.choice}" if by_nccl else drawn.name) + ", simplified" * bool(caveat),
        f"{case}: {format_time(estimate.seconds)}, modelled",
        caveat,
    )


def _chosen(estimate: Estimate) -> Algorithm:
    library = estimate.library
    if isinstance(library, Nccl):
        return get_algorithm(_NCCL[estimate.collective.name, estimate.choice.algorithm])
    if isinstance(library, Textbook) and isinstance(library.algorithm, Algorithm):
        return library.algorithm
    if (name := str(estimate.choice).partition("(")[0]) not in NAMES:
        raise InputError(
            f"The time of {estimate.choice} comes from a formula, with no messages to draw. Estimate one "
            'algorithm, or use library="nccl".'
        )
    return get_algorithm(name)


def _small_enough(ranks: int, width: int) -> tuple[int, int]:
    """Ranks, and ranks in a node, that a picture can show in detail."""
    if ranks <= MAX_DETAILED_RANKS and (ranks <= width or ranks % width == 0):
        return ranks, min(width, ranks)
    if ranks <= width:
        return 8, 8
    nodes, width = (8, 1) if width == 1 else (3, min(width, 3))
    return min(nodes, ranks // width) * width, width
