"""Where a mixture's experts lie, how many of them a pass touches, and what falls to the busiest GPU."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import NamedTuple

from collviz.models.architecture import Architecture


class Spread(NamedTuple):
    """How `ranks` GPUs share a mixture. The experts fall into `expert` groups, and each group's GPUs split them.

    `tensor` GPUs split each copy of everything else. `popular` is the share of tokens that visit the first expert.
    """

    ranks: int
    expert: int
    tensor: int
    popular: float | None = None

    @property
    def split(self) -> int:
        """How many GPUs hold a slice of the same expert."""
        return self.ranks // self.expert

    @property
    def copies(self) -> int:
        """Of attention. Each has its own sequences, so with several the tokens must travel to their experts."""
        return self.ranks // self.tensor

    def held(self, model: Architecture) -> int:
        """The experts of a layer that the fullest GPU has, whole or in part."""
        return -(-model.experts // self.expert)

    def own(self, batch: int) -> int:
        """The sequences of the fullest copy."""
        return -(-batch // self.copies)


class Load(NamedTuple):
    """Expected counts in one layer. A visit is one token at one expert."""

    touched: float  # experts that any token visits
    busiest_touched: float  # the most of them on one GPU
    visits: float  # on the average GPU
    busiest_visits: float


def load_of(model: Architecture, spread: Spread, tokens: int) -> Load:
    """Each token picks `top_k` distinct experts, by itself and with equal chances, apart from the popular one."""
    experts, held = model.experts, spread.held(model)
    first = model.top_k / experts if spread.popular is None else spread.popular
    other = (model.top_k - first) / max(1, experts - 1)
    first_touched, other_touched = (1 - (1 - chance) ** tokens for chance in (first, other))
    busiest_touched = _busiest(spread.expert, held, first_touched, other_touched, 1)
    busiest_visits = _busiest(spread.expert, held, first, other, tokens)
    # However few the tokens, some GPU has a whole visit.
    return Load(
        first_touched + (experts - 1) * other_touched,
        min(held, max(1, busiest_touched)),
        tokens * model.top_k / spread.expert,
        min(tokens * min(held, model.top_k), max(1, busiest_visits)),
    )


def _busiest(groups: int, held: int, first: float, other: float, trials: int) -> float:
    """The expected largest count in a group, if each expert succeeds in each trial with its own chance."""
    with_first = trials * (first + (held - 1) * other)
    if groups == 1:
        return with_first
    # Blom's approximation to the expected largest of so many normal draws, in standard deviations.
    ahead = NormalDist().inv_cdf((groups - 0.375) / (groups + 0.25))
    return max(with_first, trials * held * other + ahead * math.sqrt(trials * held * other * (1 - other)))
