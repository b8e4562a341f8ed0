"""The uniform description that every built-in algorithm carries."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Layout = Literal["circle", "star", "rows", "tree", "nodes", "channels", "switch"]


class Terms(NamedTuple):
    """Time = latency·α + transfer·nβ + reduction·nγ on a flat network."""

    latency: float
    transfer: float
    reduction: float


@dataclass(frozen=True)
class Cost:
    """The three terms as Python expressions, so that the docs print the very formula that is tested.

    They may use the names that `symbols` defines. The formula is exact where `exact` is true and the length
    divides evenly; elsewhere it is an upper bound.
    """

    latency: str
    transfer: str
    reduction: str = "0"
    exact: str = "True"

    def terms(self, ranks: int, **settings: Any) -> Terms:
        if ranks == 1:
            return Terms(0.0, 0.0, 0.0)
        names = symbols(ranks, **settings)
        return Terms(*(float(eval(term, names)) for term in (self.latency, self.transfer, self.reduction)))

    def is_exact(self, ranks: int, **settings: Any) -> bool:
        return bool(eval(self.exact, symbols(ranks, **settings)))

    @property
    def summary(self) -> str:
        """The formula, and when it is exact."""
        conditions = {"True": "", "p == q": "a power of two of ranks", "p % G == 0": "equal nodes"}
        if self.exact == "False":
            return f"at most {self}"
        return (
            f"{self} for {conditions[self.exact]}; otherwise at most that"
            if conditions[self.exact]
            else str(self)
        )

    def __str__(self) -> str:
        parts = []
        for term, unit in [(self.latency, "α"), (self.transfer, "nβ"), (self.reduction, "nγ")]:
            if term != "0":
                factor = f"({term})" if _is_sum(term) else term
                parts.append(unit if term == "1" else f"{factor} {unit}")
        return " + ".join(parts).replace(" * ", "·").replace(" - ", " − ")


def _is_sum(term: str) -> bool:
    depth = 0
    for character in term:
        depth += (character == "(") - (character == ")")
        if depth == 0 and character in "+-/":
            return True
    return False


def default_ranks_per_node(ranks: int) -> int:
    """The most nearly square layout: the smallest divisor of `ranks` that is at least its square root."""
    return next(n for n in range(math.isqrt(ranks - 1) + 1, ranks + 1) if ranks % n == 0)


def symbols(ranks: int, **settings: Any) -> dict[str, Any]:
    """The names that cost formulas use. The catalogue page defines each for readers."""
    q = 1 << ranks.bit_length() - 1
    per_node = min(settings.get("ranks_per_node") or default_ranks_per_node(ranks), ranks)
    return {
        "__builtins__": {"min": min, "max": max},
        "p": ranks,
        "q": q,
        "e": int(ranks > q),
        "f": (ranks - 1) / ranks,
        "g": (q - 1) / q,
        "h": sum(2.0**-bit for bit in range(ranks.bit_length() - 1) if ranks >> bit & 1),
        "S": settings.get("segments"),
        "G": per_node,
        "N": -(-ranks // per_node),
        "lg": lambda x: (x - 1).bit_length(),
        "ones": lambda x: sum(j.bit_count() for j in range(x)),
    }


@dataclass(frozen=True)
class About:
    idea: str
    restrictions: str
    source: str
    cost: Cost
    # The arrangement that shows the idea best.
    layout: Layout
    # Ranks read one another's memory, so the algorithm makes sense only inside a node.
    peer_memory: bool = False
    # It needs a switch that adds and multicasts.
    in_switch: bool = False
