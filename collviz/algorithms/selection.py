"""Which algorithm MPICH would choose, today and in the 2005 paper, and why."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from collviz.algorithms.patterns import is_power_of_two
from collviz.basics.errors import Unsupported
from collviz.basics.report import Report, Reported
from collviz.basics.units import Quantity, format_size, itemsize, parse_size, whole_number
from collviz.basics.wording import join
from collviz.schedule.collectives import CLASSIC_COLLECTIVES, collective_named

KIB = 1024


@dataclass(frozen=True)
class Choice(Reported):
    """`algorithm` is a name in the catalogue. If the library runs one that is not, `stands_in_for` names it."""

    rules: str
    algorithm: str
    reason: str
    stands_in_for: str = ""

    @property
    def headline(self) -> str:
        if self.stands_in_for:
            return f"{self.rules} chooses {self.stands_in_for} (the nearest here is {self.algorithm})"
        return f"{self.rules} chooses {self.algorithm}"

    def report(self) -> Report:
        return Report(self.headline, [self.reason], tone="note")


def mpich_choice(collective: str, *, ranks: int, size: Quantity, dtype: Any = "float32") -> Choice:
    """The choice of MPICH 5.0.1's generic table (`mpir/generic.json`), for a built-in operation such as sum.

    MPICH's ch4 device may choose before that table does, for example a shared-memory routine on one node.
    """
    return _choose(collective, ranks, size, dtype, today=True)


def paper_choice(collective: str, *, ranks: int, size: Quantity, dtype: Any = "float32") -> Choice:
    """The choice of Thakur, Rabenseifner and Gropp (2005), for a built-in operation such as sum.

    The cut-offs come from second-hand accounts of the paper. Those give none for allreduce, so it has the
    2 KiB that MPICH used up to version 3.3.
    """
    return _choose(collective, ranks, size, dtype, today=False)


def _choose(collective: str, ranks: int, size: Quantity, dtype: Any, *, today: bool) -> Choice:
    name, p, n = collective_named(collective).name, whole_number(ranks, "ranks"), parse_size(size)
    if name not in CLASSIC_COLLECTIVES:
        raise Unsupported(
            f"collviz has MPICH's rules for {join(list(CLASSIC_COLLECTIVES))}, and not for {name}."
        )
    if name in ("allreduce", "reduce"):
        picked = _reduction(name, p, n, n // itemsize(dtype), today)
    else:
        rules = {"allgather": _allgather, "broadcast": _broadcast, "alltoall": _alltoall}
        picked = rules.get(name, _reduce_scatter)(p, n, today)
    return Choice("MPICH 5.0.1" if today else "The 2005 paper", f"{name}/{picked[0]}", *picked[1:])


def _reduction(name: str, p: int, n: int, elements: int, today: bool) -> tuple[str, ...]:
    short = "recursive_doubling" if name == "allreduce" else "binomial"
    limit, q = (8 if today and name == "allreduce" else 2 * KIB), 1 << p.bit_length() - 1
    if n <= limit:
        return (
            short,
            f"{format_size(n)} is at most {format_size(limit)}, so the number of steps matters most.",
        )
    if elements < q:
        return short, f"With only {elements} elements, halving cannot give a piece to each of {q} ranks."
    return "rabenseifner", f"{format_size(n)} is over {format_size(limit)}, so it pays to move fewer bytes."


def _allgather(p: int, n: int, today: bool) -> tuple[str, ...]:
    name, limit = ("recursive_doubling", 512 * KIB) if is_power_of_two(p) else ("bruck", 80 * KIB)
    ranks = f"{p} is {'' if is_power_of_two(p) else 'not '}a power of two"
    if n < limit:
        return name, f"{ranks} and {format_size(n)} is under {format_size(limit)}, so few steps win."
    return "ring", (
        f"{ranks} and {format_size(n)} is not under {format_size(limit)}. The ring moves the same bytes in "
        "more steps, but MPICH's authors measured traffic between neighbours to be faster."
    )


def _broadcast(p: int, n: int, today: bool) -> tuple[str, ...]:
    if p < 8:
        return "binomial", "With fewer than 8 ranks the tree is so shallow that scattering saves little."
    if n <= 12 * KIB:
        return "binomial", f"{format_size(n)} is at most 12 KiB, so the number of steps matters most."
    reason = f"{format_size(n)} is over 12 KiB and there are {p} ranks, so it pays to scatter first."
    if today and is_power_of_two(p) and n <= 512 * KIB:
        reason += " Up to 512 KiB, a power of two of ranks gathers by doubling."
        return "scatter_ring_allgather", reason, "a scatter and a recursive-doubling allgather"
    return "scatter_ring_allgather", reason


def _alltoall(p: int, n: int, today: bool) -> tuple[str, ...]:
    each = f"Each peer gets {format_size(n / p)}"
    if n <= 256 * p and (p >= 8 or not today):
        return "bruck", f"{each}, at most 256 B, so it pays to forward blocks and send fewer messages."
    if n <= 32 * KIB * p:
        few = " Bruck's algorithm is used only from 8 ranks." if n <= 256 * p else ""
        return "scattered", f"{each}, at most 32 KiB, so all the messages are posted at once.{few}"
    return "pairwise", f"{each}, over 32 KiB, so one exchange at a time fills the link."


def _reduce_scatter(p: int, n: int, today: bool) -> tuple[str, ...]:
    if n < 512 * KIB:
        return "recursive_halving", f"{format_size(n)} is under 512 KiB, so few steps win."
    return "pairwise", (
        f"{format_size(n)} is not under 512 KiB. Pairwise exchange takes more steps, but moves the fewest "
        "bytes for any number of ranks."
    )
