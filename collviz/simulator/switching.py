"""Messages that a switch multicasts or adds. Of those in one list, only the first loads the link that they share."""

from __future__ import annotations

import numpy as np

from collviz.basics.errors import Unsupported
from collviz.hardware.topology import Topology
from collviz.schedule.schedule import Schedule


def without_copies(routes: np.ndarray, schedule: Schedule, topology: Topology) -> np.ndarray:
    """The routes, less the sender's side of a multicast's copies and the receiver's side of a sum's parts."""
    _require_switch(schedule, topology)
    way = topology.way[routes]
    spared = ((way == 0) & ~schedule.leaves[:, None]) | ((way == 1) & ~schedule.enters[:, None])
    return routes * ~spared


def _require_switch(schedule: Schedule, topology: Topology) -> None:
    """A link of no particular kind is a thought experiment, and may do anything."""
    cluster, messages, needs = (
        topology.cluster,
        schedule.messages,
        f"{schedule.name} needs switches that can add",
    )
    local = topology.is_local(messages.src, messages.dst)[schedule.switched]
    if cluster.is_torus and not local.all():
        raise Unsupported(f"{needs}, and a ring or torus has no switches.")
    if local.any() and not local.all():
        raise Unsupported(
            f"{needs}, and one switch serves either a single {cluster.domain_noun} or one rank in each. Over "
            "several, use allreduce/nvls_tree."
        )
    if (link := cluster.inside if local.all() else cluster.fabric).kind and not link.in_switch:
        raise Unsupported(
            f"{needs}, which {link.name or link} lacks. InfiniBand has them, and NVLink from its fourth "
            "generation; a Link of your own takes in_switch=True."
        )
