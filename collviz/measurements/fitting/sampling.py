"""Finds many sets of parameters that all explain the measurements, by sequential Monte Carlo.

One best set would hide how little a two-node log settles, and the model's switches between algorithms give
it many local optima. A crowd of sets, drawn from the priors and eased towards the data, deals with both.
"""

from collections.abc import Callable

import numpy as np

_CROWD, _MOVES, _LAST_MOVES = 1024, 15, 100


def sample_posterior(log_likelihood: Callable[[np.ndarray], np.ndarray], dimensions: int) -> np.ndarray:
    """Rows of standardised parameters, whose prior is a unit normal. The seed is fixed."""
    rng = np.random.default_rng(0)
    crowd = rng.standard_normal((_CROWD, dimensions))
    scores, heeded, stride = log_likelihood(crowd), 0.0, 0.5
    while heeded < 1:
        step, weights = _next_step(scores, 1 - heeded)
        heeded = 1.0 if step == 1 - heeded else heeded + step
        kept = np.searchsorted(np.cumsum(weights), (np.arange(_CROWD) + 0.5) / _CROWD)
        crowd, scores = crowd[kept], scores[kept]
        for _ in range(_MOVES if heeded < 1 else _LAST_MOVES):
            # The difference of two members has the scale and the direction of the crowd itself.
            jumps = crowd[rng.permutation(_CROWD)] - crowd[rng.permutation(_CROWD)]
            tried = crowd + stride * jumps * (rng.random(crowd.shape) < 0.4)
            new_scores = log_likelihood(tried)
            gain = heeded * (new_scores - scores) - 0.5 * (tried**2 - crowd**2).sum(axis=1)
            taken = np.log1p(-rng.random(_CROWD)) < gain
            crowd[taken], scores[taken] = tried[taken], new_scores[taken]
            stride *= np.exp(taken.mean() - 0.3)
    return crowd[rng.permutation(_CROWD)]


def _next_step(scores: np.ndarray, step: float) -> tuple[float, np.ndarray]:
    """As much more of the likelihood as leaves most of the crowd with a say."""
    while True:
        weights = np.exp(step * (scores - scores.max()))
        weights /= weights.sum()
        if 1 / (weights @ weights) > 0.6 * len(scores):
            return step, weights
        step *= 0.7
