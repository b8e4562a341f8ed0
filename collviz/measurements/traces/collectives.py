"""A job's collectives, gathered by kind and size, beside the model's time for each."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from collviz.basics.errors import Unsupported
from collviz.costs.libraries.choosing import library_on
from collviz.costs.libraries.library import Library
from collviz.costs.libraries.nccl import Nccl
from collviz.hardware.cluster import Cluster
from collviz.hardware.presets import get_network
from collviz.measurements.logs.run import bus_factor
from collviz.measurements.traces.matching import Traces
from collviz.measurements.traces.rank_trace import Operation
from collviz.schedule.collectives import CLASSIC_COLLECTIVES


class Collective(NamedTuple):
    """Calls that are alike. Times are for one call on one rank, and what cannot be known is None."""

    collective: str
    size: int | None  # bytes of the whole vector
    ranks: int | None
    calls: int  # on one rank
    seconds: float  # measured from start to end: the mean
    waiting: float | None  # for a late rank: the mean
    transfer: float | None  # the median
    busbw: float | None  # over `transfer`; where that is unknown, over the median duration, so a lower bound
    expected: float | None  # modelled


class Model:
    """The time of a traced collective on some network."""

    def __init__(self, cluster: Cluster, traces: Traces) -> None:
        self.cluster = cluster
        ran_nccl = any(trace.backend == "nccl" for trace in traces.values())
        self.library: Library = Nccl() if ran_nccl and not cluster.fit else library_on(cluster)
        self._known: dict[Any, float | None] = {}

    def seconds(self, operation: Operation) -> float | None:
        key = operation.collective, operation.size, operation.ranks, operation.members
        if key not in self._known:
            self._known[key] = self._seconds(*key)
        return self._known[key]

    def seen_by(self, members: tuple[int, ...] | None) -> Cluster:
        """A group has only those GPUs of each node that are its members. Ranks fill the nodes in order."""
        width = self.cluster.ranks_per_node
        nodes = Counter(rank // width for rank in members or ())
        if len(nodes) < 2 or max(nodes.values()) == width:
            return self.cluster
        return get_network(replace(self.cluster, nodes=None), ranks_per_node=max(nodes.values()))

    def _seconds(
        self, collective: str, size: int | None, ranks: int | None, members: tuple[int, ...] | None
    ) -> float | None:
        if collective == "sendrecv":
            # The trace does not say to whom, and within a node or between two makes all the difference.
            if ranks != 2:
                return None
        elif collective == "barrier":
            collective, size = "allreduce", 4
        if not (size and ranks):
            return None
        try:
            return float(
                self.library.seconds(collective, np.array([float(size)]), self.seen_by(members), ranks)[0]
            )
        except Unsupported:
            return None


def gather(traces: Traces, model: Model | None) -> list[Collective]:
    """Those that took longest come first."""
    alike: dict[Any, list[Operation]] = defaultdict(list)
    callers: dict[Any, set[int]] = defaultdict(set)
    for rank, trace in traces.items():
        for each in trace.operations:
            alike[key := (each.collective, each.size, each.ranks)].append(each)
            callers[key].add(rank)
    found = [_summary(operations, len(callers[key]), model) for key, operations in alike.items()]
    return sorted(found, key=lambda each: -each.calls * each.seconds)


def needed(operation: Operation) -> float:
    """The seconds that its transfer took, as far as is known: with one rank's file, waiting is among them."""
    return operation.seconds if operation.transfer is None else operation.transfer


def _summary(operations: list[Operation], callers: int, model: Model | None) -> Collective:
    collective, size, ranks = operations[0].collective, operations[0].size, operations[0].ranks
    matched = [each for each in operations if each.waiting is not None]
    timed = matched or operations
    transfer = median(map(needed, timed))
    has_rate = size and ranks and transfer > 0 and collective in (*CLASSIC_COLLECTIVES, "sendrecv")
    expected = [seconds for each in operations if model and (seconds := model.seconds(each)) is not None]
    return Collective(
        collective,
        size,
        ranks,
        round(len(operations) / callers),
        _mean(each.seconds for each in timed),
        _mean(each.waiting or 0.0 for each in matched) if matched else None,
        transfer if matched else None,
        bus_factor(collective, ranks or 1) * (size or 0) / transfer if has_rate else None,
        median(expected) if expected else None,
    )


def _mean(values: Iterable[float]) -> float:
    return float(np.mean(list(values)))
