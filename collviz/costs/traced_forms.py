"""A closed form for anyone's algorithm: record it once, and measure the loads of each round."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

import numpy as np

from collviz.algorithms.judging import Version, is_built_in
from collviz.costs.traffic import Form, Round, Shape
from collviz.hardware.cluster import Cluster
from collviz.hardware.faults import topology_of
from collviz.hardware.link import Link
from collviz.schedule.record import TooLarge, record
from collviz.simulator.engine import reduced_elements
from collviz.simulator.simulation import play
from collviz.simulator.switching import without_copies

MAX_RANKS = 1_024
MAX_VERBS = 300_000
_EMPTY = 1e-30  # the load of an empty message, which still costs its latency


@lru_cache(maxsize=8192)
def traced_form(version: Version, shape: Shape, length: int, itemsize: int) -> Form:
    """From a recording with `length` elements, of `itemsize` bytes each."""
    algorithm = version.algorithm
    try:
        if shape.ranks > MAX_RANKS:
            raise TooLarge
        schedule = record(algorithm, shape.ranks, length, max_verbs=MAX_VERBS)
    except TooLarge:
        lack = "has no formula" if is_built_in(algorithm) else "is not built in"
        raise TooLarge(
            f"{algorithm} {lack}, so its closed form comes from recording it, and on {shape.ranks:,} ranks "
            f"it is too large for that: the limits are {MAX_RANKS:,} ranks and {MAX_VERBS // 2:,} messages. "
            "collviz.simulate goes further, for one size at a time."
        ) from None
    # Where every message takes one second, the time at which it starts is the number of its round.
    topology = topology_of(_unit_cluster(shape), shape.ranks)
    exact = replace(schedule, ops=schedule.ops._replace(wire=0 * schedule.ops.wire))
    clocked = play(exact if schedule.lossy else schedule, 0, topology)
    messages, tick = schedule.messages, clocked.message_start.astype(np.int64)
    rounds = int(tick.max(initial=0)) + 1

    def busiest(ticks: np.ndarray, holders: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """In each round, the most that any one link or rank has."""
        span = int(holders.max(initial=0)) + 1
        keys, index = np.unique(ticks * span + holders, return_inverse=True)
        most = np.zeros(rounds)
        np.maximum.at(most, keys // span, np.bincount(index, amounts, len(keys)))
        return most

    share = np.maximum(schedule.message_bytes(itemsize) / itemsize / max(schedule.length, 1), _EMPTY)
    local = topology.is_local(messages.src, messages.dst)
    routes = topology.routes(messages.src, messages.dst)
    routes = without_copies(routes, schedule, topology) if schedule.uses_switch else routes
    inside, fabric = (
        np.max([busiest(tick, links, share * level / topology.capacity[links]) for links in routes.T], axis=0)
        for level in (local, ~local)
    )
    ends = [(messages.src, schedule.leaves), (messages.dst, schedule.enters)]
    posts = np.maximum(*(busiest(tick, end, counted.astype(float)) for end, counted in ends))
    last_tick = np.maximum(clocked.step_end.astype(np.int64) - 1, 0)
    reduced = busiest(last_tick, schedule.steps.rank, reduced_elements(schedule) / schedule.length)
    switch = ("inside" if local[schedule.switched].all() else "fabric") * schedule.uses_switch
    return Form.of([map(Round, inside, fabric, reduced, posts)], exact=False, switch=switch)


def _unit_cluster(shape: Shape) -> Cluster:
    return Cluster(
        fabric=Link(latency=1, bandwidth=1),
        ranks_per_node=shape.width,
        nics=shape.nics,
        nodes_per_leaf=shape.leaf_nodes,
        oversubscription=shape.oversubscription,
        routing="ecmp" if shape.hashed else "adaptive",
    )
