"""Communication inside a model. Gradients flow the other way, so each collective has a mirror image in backward."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Move = Callable[[Tensor], Tensor]


def mirrored(x: Tensor, *, forward: Move, backward: Move) -> Tensor:
    """`forward(x)`, whose gradient goes back through `backward`."""
    return _Mirrored.apply(x, forward, backward)


def unchanged(x: Tensor) -> Tensor:
    return x


class _Mirrored(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, forward: Move, backward: Move) -> Tensor:
        context.mirror = backward
        return forward(x)

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor, None, None]:
        return context.mirror(*slopes), None, None
