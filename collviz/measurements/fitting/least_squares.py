"""Nonlinear least squares in NumPy alone, so that a fit needs no SciPy, which is a large download for a browser."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

_NUDGE = 1e-7
_ROUNDS = 60
_SETTLED = 1e-9


def least_squares(misfit: Callable[[np.ndarray], np.ndarray], start: np.ndarray) -> np.ndarray:
    """The point near `start` with the least sum of squared misfits, by Levenberg's damped Gauss-Newton steps.

    `misfit` takes one point in each row, and returns a row of misfits for each.
    """
    point, identity, damping = start, np.eye(len(start)), 1e-2
    for _ in range(_ROUNDS):
        errors, *nudged = misfit(np.vstack([point, point + _NUDGE * identity]))
        slopes = (np.array(nudged) - errors) / _NUDGE
        # Several dampings are tried at once, since rows cost little.
        dampings = damping * 10.0 ** np.arange(-2, 6)
        steps = [np.linalg.solve(slopes @ slopes.T + each * identity, slopes @ errors) for each in dampings]
        trials = point - np.array(steps)
        costs = np.nan_to_num((misfit(trials) ** 2).sum(axis=1), nan=np.inf)
        best = int(costs.argmin())
        if costs[best] >= (1 - _SETTLED) * (errors @ errors):
            break
        point, damping = trials[best], max(dampings[best], 1e-6)
    return point
