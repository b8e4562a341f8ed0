"""`simulate`: any algorithm on any cluster, message by message."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Unpack

import numpy as np

from collviz.algorithms.judging import is_built_in, judge
from collviz.algorithms.lookup import NAMES, AlgorithmLike, get_algorithm
from collviz.basics.errors import InputError
from collviz.basics.report import Aside, Folded, Part, Prose, Report, Share, Table
from collviz.basics.units import (
    Quantity,
    element_count,
    format_bandwidth,
    format_size,
    format_time,
    itemsize,
    parse_time,
    whole_number,
)
from collviz.basics.wording import count
from collviz.hardware.cluster import Cluster
from collviz.hardware.faults import SlowLinks, SlowRanks, topology_of
from collviz.hardware.presets import NetworkLike, NetworkOptions, place
from collviz.hardware.topology import Topology
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.collectives import COLLECTIVES
from collviz.schedule.judgement import is_too_large
from collviz.schedule.record import TooLarge, record
from collviz.schedule.schedule import Schedule
from collviz.schedule.timeline import Timeline
from collviz.simulator.engine import Engine
from collviz.simulator.idle_nics import idle_nics

MAX_RANKS = 4_096
# Every rank of an all-to-all handles a block for every other, even if it sends few messages.
MAX_ALLTOALL_RANKS = 1_024
MAX_VERBS = 6_000_000
# Names that `estimate` takes, with no Schedule behind them.
CLOSED_FORM_ONLY = {"auto", "allreduce/sharp", "allreduce/nvls", *COLLECTIVES}
CLOSED_FORM_ONLY |= {f"{name}/auto" for name in COLLECTIVES}
CLOSED_FORM_ONLY |= {f"{name}/multi_ring" for name in ("allreduce", "allgather", "reduce_scatter")}
CLOSED_FORM_ONLY -= set(NAMES)
_IN_NCCL = ("allreduce", "allgather", "reduce_scatter", "alltoall", "broadcast")
_LINKS_SHOWN, _HOPS_SHOWN = 6, 16


class LinkLoad(NamedTuple):
    name: str
    bytes: int
    messages: int
    capacity: float  # bytes per second
    utilisation: float  # bytes carried, as a share of what it could have carried in the whole run


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Simulation(Timeline):
    """A modelled Timeline, which also knows what each link carried."""

    topology: Topology
    link_bytes: np.ndarray
    link_messages: np.ndarray

    @property
    def cluster(self) -> Cluster:
        return self.topology.cluster

    @property
    def cautions(self) -> tuple[str, ...]:
        return self.cluster.fit.warnings if self.cluster.fit else ()

    @property
    def busbw(self) -> float:
        """Bus bandwidth in bytes per second, as nccl-tests defines it."""
        factor = self.schedule.collective.bus_factor(self.schedule.ranks)
        return factor * self.size / self.seconds if self.seconds else 0.0

    @cached_property
    def link_loads(self) -> list[LinkLoad]:
        """Every link that carried a message, the busiest first."""
        capacity = self.topology.capacity
        share = self.link_bytes / capacity / (self.seconds or 1.0)
        used = np.flatnonzero(self.link_messages[1:]) + 1
        return [
            LinkLoad(
                self.topology.name(link),
                round(self.link_bytes[link]),
                int(self.link_messages[link]),
                float(capacity[link]),
                float(share[link]),
            )
            for link in used[np.argsort(-share[used].round(9), kind="stable")].tolist()
        ]

    def report(self) -> Report:
        schedule, messages, busiest = self.schedule, len(self.message_end), self.link_loads[:_LINKS_SHOWN]
        figures = {
            "seconds": self.seconds,
            "busbw": float(self.busbw),
            "algorithm": schedule.name,
            "ranks": schedule.ranks,
            "nodes": self.cluster.nodes_for(schedule.ranks),
            "bytes": self.size,
            "kind": self.kind,
            "method": "simulated",
            "topology": self.setting,
            "messages": messages,
            "critical_path_messages": len(self.critical_path),
            "busiest_links": [load._asdict() for load in busiest],
        }
        parts: list[Part] = [
            f"{format_size(self.size)} on {count(schedule.ranks, 'rank')}, in {count(messages, 'message')}; "
            f"busbw {format_bandwidth(self.busbw)}.",
            Aside(f"Simulated on {self.setting}."),
            *idle_nics(schedule.name, self.cluster, schedule.ranks),
            *nccl_differs(schedule.collective.name, self.cluster),
        ]
        if busiest:
            header = [
                f"busiest of {count(len(self.link_loads), 'link')}",
                "messages",
                "carried",
                "share of capacity used",
            ]
            rows = [
                (link.name, f"{link.messages:,}", format_size(link.bytes), Share(link.utilisation))
                for link in busiest
            ]
            parts += [Table(header, rows, "lrrl"), self._hops()]
        headline = f"{schedule.name}: {format_time(self.seconds)}, modelled"
        return self.judged(Report(headline, parts, figures=figures))

    def _hops(self) -> Folded:
        path, messages = self.critical_path, self.schedule.messages
        sizes = self.schedule.message_bytes(self.itemsize)
        rows = [
            (
                f"{messages.src[m]} → {messages.dst[m]}",
                format_size(sizes[m]),
                format_time(self.message_start[m]),
                format_time(self.message_end[m] - self.message_start[m]),
            )
            for m in path[:_HOPS_SHOWN]
        ]
        return Folded(
            f"The critical path: {count(len(path), 'message')}, each of which held up the next",
            [
                Table(["ranks", "size", "starts at", "takes"], rows),
                len(path) > len(rows) and Aside(f"and {len(path) - len(rows):,} more"),
            ],
        )


def simulate(
    algorithm: AlgorithmLike | Schedule,
    *,
    ranks: int | None = None,
    size: Quantity | None = None,
    network: NetworkLike = None,
    dtype: Any = "float32",
    slow_ranks: SlowRanks | None = None,
    slow_links: SlowLinks | None = None,
    late_ranks: Mapping[int, Quantity] | None = None,
    seed: int = 0,
    **options: Unpack[NetworkOptions],
) -> Simulation:
    """Model every message of `algorithm` on `network`, or on a bare `latency` and `bandwidth`.

    `options` are those of `get_network`, such as `nodes`, `ranks_per_node`, `nics` and `routing`.
    slow_ranks: {3: 4} makes all that rank 3 does take four times as long.
    slow_links: {"node 1": 4} divides the bandwidth of that node's NICs by four. The other places are "nic 9",
        "leaf 0", "spine 2", and (2, 3) for the path from one rank to another.
    late_ranks: {3: "1ms"} makes rank 3 begin that much later.
    seed: another hash for ECMP routing.

    A wrong algorithm is timed too: the result's `correct` is then false, and `problem` says why.
    Use `estimate` for many sizes at once, or for more than 4,096 ranks or about 3 million messages.
    """
    width = itemsize(dtype)
    if isinstance(algorithm, Schedule):
        if ranks not in (None, algorithm.ranks) or size is not None:
            raise InputError(
                "A Schedule already has its ranks and its length, so leave out `ranks` and `size`."
            )
        ranks = algorithm.ranks
    else:
        algorithm = _with_messages(algorithm)
        if size is None and algorithm.collective.needs_size(algorithm.settings):
            raise InputError('Give the size of the vector, such as size="25MiB".')
    cluster, ranks = place(network, ranks, options)
    try:
        if ranks > (most := MAX_ALLTOALL_RANKS if algorithm.collective.exchanges else MAX_RANKS):
            raise TooLarge(f"The limit is {most:,} ranks.")
        topology = topology_of(cluster, ranks, slow_ranks, slow_links, seed)
        start = _start_times(ranks, late_ranks)
        if isinstance(algorithm, Schedule):
            algorithm.require_dtype(dtype)
            return play(algorithm, width, topology, start)
        bound = on_cluster(algorithm, cluster, ranks)
        schedule = _record(bound, ranks, element_count(size or 0, dtype))
        schedule.require_dtype(dtype)
        result = play(schedule, width, topology, start)
        if is_built_in(bound) or is_too_large(schedule):
            return replace(result, known=judge(bound, ranks, schedule.length))
        return result
    except TooLarge as error:
        advice = "The closed forms answer at once: use collviz.estimate, or add --estimate to the command."
        raise TooLarge(
            f"{algorithm.name} on {ranks:,} ranks is too large to simulate message by message. {error} "
            + ("Use a smaller torus." if cluster.is_torus else advice)
        ) from None


def play(schedule: Schedule, width: int, topology: Topology, start: np.ndarray | None = None) -> Simulation:
    """Simulate a recorded Schedule whose elements take `width` bytes, with each rank's `start` time."""
    engine = Engine(schedule, width, topology)
    start = np.zeros(schedule.ranks) if start is None else start
    engine.run(start)
    late = (f"rank {rank} begins {format_time(start[rank])} late" for rank in np.flatnonzero(start))
    links = len(topology.capacity)
    return Simulation(
        kind="modelled",
        schedule=schedule,
        itemsize=width,
        setting="; ".join([str(topology), *late]),
        step_start=engine.step_start,
        step_end=engine.step_end,
        message_start=engine.message_start,
        message_end=engine.message_end,
        topology=topology,
        link_bytes=np.sum([np.bincount(column, engine.sizes, links) for column in engine.routes.T], axis=0),
        link_messages=np.sum([np.bincount(column, minlength=links) for column in engine.routes.T], axis=0),
    )


def on_cluster(algorithm: Algorithm, cluster: Cluster, ranks: int | None = None) -> Algorithm:
    """The algorithm with an unset `ranks_per_node`, `nics` or `sides` taken from the cluster.

    An NVLink domain counts as one node. So does each row of a torus that `ranks` fill, one to a node.
    """
    width = cluster.ranks_per_domain
    known: dict[str, Any] = {"ranks_per_node": width, "nics": min(cluster.nics_per_domain, width)}
    if cluster.is_torus and ranks:
        sides = (width,) * (width > 1) + cluster.sides(ranks)
        known |= {"sides": sides, "ranks_per_node": sides[0]} if math.prod(sides) == ranks else {}
    return algorithm.options(**{key: known[key] for key in known if algorithm.settings.get(key, 0) is None})


def nccl_differs(collective: str, cluster: Cluster) -> list[str]:
    """What to add to a textbook algorithm's time, if GPUs would run NCCL's instead."""
    if cluster.gpu is None or cluster.is_torus or collective not in _IN_NCCL:
        return []
    return [
        Prose(
            "This is not NCCL's time: NCCL has its own algorithms and protocols, and spreads them over all NICs. "
            f'For that, use `cv.estimate("{collective}", library="nccl", ...)` or '
            f"`collviz simulate {collective} --library nccl`."
        )
    ]


def _with_messages(algorithm: AlgorithmLike) -> Algorithm:
    if isinstance(algorithm, str) and algorithm in CLOSED_FORM_ONLY:
        raise InputError(
            f"{algorithm!r} has a closed form but no messages to simulate. Use collviz.estimate, or name one "
            'algorithm, such as "allreduce/ring".'
        )
    return get_algorithm(algorithm)


def _record(algorithm: Algorithm, ranks: int, length: int) -> Schedule:
    try:
        return record(algorithm, ranks, length, max_verbs=MAX_VERBS)
    except TooLarge:
        raise TooLarge(f"The limit is about {MAX_VERBS // 2:,} messages.") from None


def _start_times(ranks: int, late_ranks: Mapping[int, Quantity] | None) -> np.ndarray:
    if late_ranks is not None and not isinstance(late_ranks, Mapping):
        raise InputError('late_ranks says how late each is, as in late_ranks={3: "1ms"}.')
    start = np.zeros(ranks)
    for rank, delay in (late_ranks or {}).items():
        start[whole_number(rank, "A late rank", least=0, most=ranks - 1)] = parse_time(delay)
    return start
