"""The collectives that the schemes call, with an account of what this rank sends and holds."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from collviz.algorithms.judging import judge
from collviz.runtime.rank.rank import Rank
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.job_timeline import Call
from collviz.schedule.record import record
from collviz.training.parallel.running.diary import Diary


class Peers:
    """Each collective returns a new tensor. Blocks lie along the first axis."""

    def __init__(self, rank: Rank, algorithms: dict[str, Algorithm], allow_wrong: bool) -> None:
        self.rank, self.size = rank.rank, rank.size
        self._run, self._algorithms, self._allow_wrong = rank.run, algorithms, allow_wrong
        self._bytes: dict[tuple[str, int, int], int] = {}
        self.calls: Counter[str] = Counter()
        self.sent: Counter[str] = Counter()
        self.warnings: dict[str, str] = {}
        self.diary = Diary(self.rank)

    def block(self, whole: Tensor, axis: int = 0) -> Tensor:
        """This rank's part, as a view."""
        return whole.chunk(self.size, axis)[self.rank]

    def allreduce(self, x: Tensor) -> Tensor:
        return self._perform("allreduce", _copy(x))

    def reduce_scatter(self, x: Tensor) -> Tensor:
        return _copy(self.block(self._perform("reduce_scatter", _copy(x))))

    def allgather(self, block: Tensor) -> Tensor:
        whole = block.new_zeros(self.size * len(block), *block.shape[1:])
        self.block(whole).copy_(block.detach())
        return self._perform("allgather", whole)

    def alltoallv(self, rows: Tensor, counts: Tensor) -> Tensor:
        """Rank i has counts[i][j] rows for rank j."""
        algorithm = self._algorithms["alltoallv"]
        with self.diary.during(Call("alltoallv", None, self.size)):
            arrived = self._run(algorithm, _copy(rows), counts=counts.tolist(), allow_wrong=self._allow_wrong)
        elements = counts * math.prod(rows.shape[1:])
        self._count(algorithm.options(counts=elements.tolist()), 0, rows.element_size())
        return arrived

    def _perform(self, collective: str, vector: Tensor) -> Tensor:
        algorithm = self._algorithms[collective]
        with self.diary.during(Call(collective, vector.nbytes, self.size, algorithm=algorithm)):
            self._run(algorithm, vector, allow_wrong=self._allow_wrong)
        self._count(algorithm, vector.numel(), vector.element_size())
        return vector

    def _count(self, algorithm: Algorithm, length: int, width: int) -> None:
        collective = algorithm.collective.name
        if (case := (f"{collective} {algorithm}", length, width)) not in self._bytes:
            schedule = record(algorithm, self.size, length)
            mine = schedule.leaves & (schedule.messages.src == self.rank)
            self._bytes[case] = int(schedule.message_bytes(width)[mine].sum())
            if warning := judge(algorithm, self.size, schedule.length).warning:
                self.warnings.setdefault(collective, warning)
        self.calls[collective] += 1
        self.sent[collective] += self._bytes[case]


def _copy(x: Tensor) -> Tensor:
    return x.detach().clone(memory_format=torch.contiguous_format)


class Ledger:
    """The most bytes of each kind that were alive at once. It watches the memory itself, so a view counts once."""

    def __init__(self) -> None:
        self.peak: Counter[str] = Counter()
        self._alive: dict[str, WeakValueDictionary[int, torch.UntypedStorage]] = defaultdict(
            WeakValueDictionary
        )

    def note(self, kind: str, *tensors: Tensor | None) -> None:
        alive = self._alive[kind]
        for storage in (tensor.untyped_storage() for tensor in tensors if tensor is not None):
            alive[id(storage)] = storage
        self.peak[kind] = max(self.peak[kind], sum(storage.nbytes() for storage in alive.values()))

    def watching_activations(self) -> torch.autograd.graph.saved_tensors_hooks:
        """Notes whatever autograd keeps for the backward pass, apart from weights and indices."""
        kept: list[Tensor] = []

        def keep(tensor: Tensor) -> Tensor:
            if tensor.is_floating_point() and id(tensor.untyped_storage()) not in self._alive["weights"]:
                kept.append(tensor.detach())
            return tensor.detach()

        def use(tensor: Tensor) -> Tensor:
            # Nothing is freed until backward begins, so that is the one moment to add up.
            if kept:
                self.note("activations", *kept)
                kept.clear()
            return tensor

        return torch.autograd.graph.saved_tensors_hooks(keep, use)
