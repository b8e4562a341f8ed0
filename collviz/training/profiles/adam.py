"""The optimiser's work in a step, for timing it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch
from torch.optim.adamw import adamw


class IdleAdam:
    """AdamW at a learning rate of 0. It calls PyTorch's function, since PyTorch's class would load the compiler."""

    def __init__(self, weights: Iterable[torch.Tensor]) -> None:
        self._state = [
            (weight, torch.zeros_like(weight), torch.zeros_like(weight), torch.tensor(0.0))
            for weight in weights
        ]

    @torch.no_grad()
    def step(self) -> None:
        """Sparse gradients, which AdamW refuses, are passed over."""
        rows = [(w, w.grad, *rest) for w, *rest in self._state if w.grad is not None and not w.grad.is_sparse]
        if not rows:
            return
        weights, gradients, means, squares, counts = map(list, zip(*rows, strict=True))
        settings: dict[str, Any] = {
            "beta1": 0.9,
            "beta2": 0.999,
            "lr": 0.0,
            "weight_decay": 0.01,
            "eps": 1e-8,
        }
        complex_ = any(weight.is_complex() for weight in weights)
        adamw(
            weights,
            gradients,
            means,
            squares,
            [],
            counts,
            has_complex=complex_,
            amsgrad=False,
            maximize=False,
            **settings,
        )
