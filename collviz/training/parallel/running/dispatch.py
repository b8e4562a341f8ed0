"""How tokens travel to their experts and back, in training and in serving alike."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor


class Courier(NamedTuple):
    """`placement` has the rank of each expert, in ascending order."""

    rank: int
    ranks: int
    placement: Tensor
    allgather: Callable[[Tensor], Tensor]
    alltoallv: Callable[[Tensor, Tensor], Tensor]  # of rows, by a table of counts

    def visit(self, rows: Tensor, chosen: Tensor, expert: Callable[[int, Tensor], Tensor]) -> Tensor:
        """What each row's `chosen` experts make of it. `expert(k, rows)` runs the k-th of this rank's own."""
        # Tell everyone how many rows to expect: wanted[i, e] go from rank i to expert e.
        wanted = self.allgather(chosen.flatten().bincount(minlength=len(self.placement)))
        wanted = wanted.view(self.ranks, -1).cpu()
        counts = wanted.new_zeros(self.ranks, self.ranks).index_add(1, self.placement, wanted)

        # Dispatch: a copy of each token for each of its experts, sorted by expert and so by rank.
        order = chosen.flatten().argsort(stable=True)
        arrived = self.alltoallv(rows[order // chosen.shape[1]], counts)

        # Compute: what came from each rank is sorted by expert.
        own = wanted[:, self.placement == self.rank]
        expert_of = torch.arange(own.shape[1]).repeat(self.ranks).repeat_interleave(own.flatten())
        results = torch.zeros_like(arrived)
        for k in range(own.shape[1]):
            results[expert_of == k] = expert(k, arrived[expert_of == k])

        # Combine: send the results home, and undo the sorting.
        return self.alltoallv(results, counts.T)[order.argsort()].unflatten(0, chosen.shape)
