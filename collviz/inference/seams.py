"""The seam of a split block, where the ranks' partial products become one normalised result.

Attention and the MLP both end the same way: a matrix product whose result is one term of a sum over the ranks,
then the residual add, then the RMSNorm that opens the next block. Each class here is one way to do all three.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from collviz.inference.strategies import Strategy, rows_each, share_own_rows, sum_own_rows
from collviz.schedule.algorithm import Algorithm

if TYPE_CHECKING:
    from collviz.runtime.rank.rank import Rank

EPSILON = 1e-6


def rounding(dtype: torch.dtype) -> float:
    """The relative error that a layer can owe to rounding: a few stored values, and long sums in 32 bits or more."""
    return 4 * torch.finfo(dtype).eps + 64 * torch.finfo(torch.promote_types(dtype, torch.float32)).eps


def rms_norm(rows: Tensor, gain: Tensor, *, out: Tensor) -> Tensor:
    wide = torch.promote_types(rows.dtype, torch.float32)
    scale = torch.linalg.vector_norm(rows, dim=-1, keepdim=True, dtype=wide)
    scale.square_().div_(rows.shape[-1]).add_(EPSILON).rsqrt_()
    return torch.mul(rows, scale, out=out).mul_(gain)


class Seam:
    """The unsplit model's: the product is already the whole sum. It holds the residual stream, a row a token."""

    def __init__(self, residual: Tensor) -> None:
        self.residual = residual.clone()
        self.product, self.normed = torch.empty_like(residual), torch.empty_like(residual)

    def __call__(self, inputs: Tensor, weight: Tensor | None, gain: Tensor) -> Tensor:
        """The normalised rows, which stay valid until the next call. Experts have multiplied already."""
        if weight is None:
            self.product.copy_(inputs)
        else:
            torch.mm(inputs, weight.T, out=self.product)
        return self.finish(gain)

    def finish(self, gain: Tensor) -> Tensor:
        self.residual += self.summed()
        return rms_norm(self.residual, gain, out=self.normed)

    def summed(self) -> Tensor:
        return self.product


class StagedSeam(Seam):
    """The product lands in private memory, so it is copied to where peers can read it. All ranks norm all rows."""

    def __init__(self, residual: Tensor, rank: Rank, buffer: Tensor, allreduce: Algorithm) -> None:
        super().__init__(residual)
        self.rank, self.buffer, self.allreduce = rank, buffer[: len(residual)], allreduce

    def summed(self) -> Tensor:
        self.buffer.copy_(self.product)
        # Both callers hold the result against the unsplit model's, and say when it differs.
        self.rank.run(self.allreduce, self.buffer, allow_wrong=True)
        return self.buffer


class UserBufferSeam(Seam):
    """The product lands where peers read it. Each rank sums, adds and norms only its own rows, then shares them."""

    def __init__(self, residual: Tensor, rank: Rank, buffer: Tensor) -> None:
        tokens, share = len(residual), rows_each(len(residual), rank.size)
        own = slice(rank.rank * share, (rank.rank + 1) * share)
        self.rank, self.buffer = rank, buffer[: share * rank.size]
        self.buffer[tokens:] = 0
        self.product = self.normed = self.buffer[:tokens]
        self.own_rows, self.residual = self.product[own], residual[own].clone()

    def finish(self, gain: Tensor) -> Tensor:
        self.rank.run(sum_own_rows, self.buffer)
        self.residual += self.own_rows
        rms_norm(self.residual, gain, out=self.own_rows)
        self.rank.run(share_own_rows, self.buffer)
        return self.normed


def shared_buffer(rank: Rank, tokens: int, hidden: int, dtype: torch.dtype) -> Tensor:
    """Room for any strategy on up to `tokens` rows. It is kept, since a GPU rank never frees a buffer."""
    rows = rows_each(tokens, rank.size) * rank.size
    size, kept = rows * hidden * dtype.itemsize, rank.state.get(__name__)
    if kept is None or len(kept) < size:
        kept = rank.state[__name__] = rank.buffer(size, torch.uint8)
    return kept[:size].view(dtype).view(rows, hidden)


def open_seam(strategy: Strategy, residual: Tensor, rank: Rank, buffer: Tensor) -> Seam:
    if strategy.allreduce is None:
        return UserBufferSeam(residual, rank, buffer)
    return StagedSeam(residual, rank, buffer, strategy.allreduce)
