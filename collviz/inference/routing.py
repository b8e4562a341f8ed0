"""`Routing`: which experts each token chose in one layer, and where the tokens and the experts are."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.report import Aside, Folded, Report, Reported, Strong, Table
from collviz.basics.units import whole_number
from collviz.basics.wording import count, number_list

MAX_EXPERTS, MAX_RANKS = 4096, 1024
_TABULATED_RANKS = 16


def dealt(things: int, ranks: int) -> np.ndarray:
    """The rank of each thing, if every rank takes a run of neighbours, as evenly as can be."""
    return np.arange(things) * ranks // things


class Routing(Reported):
    """`chosen[t]` lists the experts of token t, as a router's top-k gives them. `animate` plays it.

    `homes` has the rank of each token, and `placement` that of each expert. By default, each rank takes a run of
    neighbours. `labels` has a character or two for each token, to draw on it. A visit is one token at one expert.
    """

    def __init__(
        self,
        chosen: Any,
        *,
        experts: int,
        ranks: int,
        homes: Any = None,
        placement: Any = None,
        labels: Iterable[object] | None = None,
    ) -> None:
        self.experts = whole_number(experts, "experts", most=MAX_EXPERTS)
        self.ranks = whole_number(ranks, "ranks", most=MAX_RANKS)
        self.chosen = _numbers(chosen, "chosen", "a row of experts for each token", self.experts, axes=2)
        if len(twice := np.flatnonzero((np.diff(np.sort(self.chosen)) == 0).any(axis=1))):
            raise InputError(f"Token {twice[0]} chose one expert twice: {self.chosen[twice[0]].tolist()}.")
        self.tokens, self.top_k = self.chosen.shape
        self.homes = self._ranks_of(homes, "homes", self.tokens, "token")
        self.placement = self._ranks_of(placement, "placement", self.experts, "expert")
        given = [""] * self.tokens if labels is None else labels
        self.labels = [str(label) for label in given] if isinstance(given, Iterable) else []
        if len(self.labels) != self.tokens:
            raise InputError(f"labels must have one label for each of the {count(self.tokens, 'token')}.")

    def _ranks_of(self, given: Any, name: str, things: int, thing: str) -> np.ndarray:
        if given is None:
            return dealt(things, self.ranks)
        form = f"a rank for each of the {count(things, thing)}"
        if len(found := _numbers(given, name, form, self.ranks, axes=1)) != things:
            raise InputError(f"{name} must have {form}, but has {len(found):,}.")
        return found

    def placed(self, placement: Any) -> Routing:
        """The same choices, with expert e on rank `placement[e]`."""
        sizes: dict[str, Any] = {"experts": self.experts, "ranks": self.ranks}
        return Routing(self.chosen, homes=self.homes, placement=placement, labels=self.labels, **sizes)

    @property
    def visits(self) -> list[int]:
        """To each expert."""
        return np.bincount(self.chosen.ravel(), minlength=self.experts).tolist()

    @property
    def loads(self) -> list[int]:
        """The visits to each rank's experts."""
        return np.bincount(self.placement[self.chosen].ravel(), minlength=self.ranks).tolist()

    @property
    def counts(self) -> list[list[int]]:
        """The table of the dispatch: rank i sends `counts[i][j]` rows to rank j. The combine has its transpose."""
        table = np.zeros((self.ranks, self.ranks), int)
        np.add.at(table, (self.homes[:, None], self.placement[self.chosen]), 1)
        return table.tolist()

    @property
    def imbalance(self) -> float:
        """The busiest rank's load over the average."""
        return max(self.loads) * self.ranks / self.chosen.size

    def report(self) -> Report:
        visits, loads, counts = self.visits, self.loads, self.counts
        rows = []
        for rank, load in enumerate(loads):
            own = np.flatnonzero(self.placement == rank).tolist()
            terms = " + ".join(str(visits[expert]) for expert in own) + " = "
            total = f"{terms * (1 < len(own) <= 8)}{load:,}"
            sent = counts[rank] * (self.ranks <= _TABULATED_RANKS)
            rows.append([rank, *sent, number_list(own), Strong(total) if load == max(loads) else total])
        targets = [f"to rank {rank}" for rank in range(self.ranks)] * (self.ranks <= _TABULATED_RANKS)
        table = Table(["rank", *targets, "its experts", "their visits"], rows)
        return Report(
            f"{count(self.tokens, 'token')} each chose {self.top_k} of {count(self.experts, 'expert')}. The busiest "
            f"rank has {count(max(loads), 'visit')}, {self.imbalance:.2f} times the average",
            [
                table if targets else Folded("Each rank", [table]),
                Aside("A visit is one token at one expert."),
            ],
            figures={"visits": visits, "loads": loads, "counts": counts, "imbalance": self.imbalance},
            tone="note",
        )


def _numbers(given: Any, name: str, form: str, limit: int, *, axes: int) -> np.ndarray:
    try:
        array = np.array(given.tolist() if hasattr(given, "tolist") else given)
    except ValueError:
        array = np.empty(0)
    if array.ndim != axes or not array.size or array.dtype.kind not in "iu":
        raise InputError(f"{name} must have {form}, as whole numbers{' in rows of one length' * (axes > 1)}.")
    if len(outside := array[(array < 0) | (array >= limit)]):
        raise InputError(f"{name} has {outside[0]}, but its numbers go from 0 to {limit - 1}.")
    return array.astype(np.int64)
