"""What every algorithm file needs."""

from collections.abc import Callable
from dataclasses import replace

from collviz.basics.errors import Unsupported
from collviz.basics.units import whole_number as positive
from collviz.schedule.about import About, Cost, Layout
from collviz.schedule.algorithm import Algorithm, algorithm
from collviz.schedule.comm import Comm
from collviz.schedule.piece import Piece

__all__ = ["MPICH_PAPER", "Comm", "Cost", "Piece", "builtin", "positive", "require"]

MPICH_PAPER = "Thakur, Rabenseifner and Gropp (2005), as implemented in MPICH."


def builtin(
    name: str,
    *,
    idea: str,
    restrictions: str,
    source: str,
    cost: Cost,
    layout: Layout,
    peer_memory: bool = False,
    in_switch: bool = False,
) -> Callable[[Callable[..., None]], Algorithm]:
    """`@algorithm`, with a catalogue name and a description."""
    about = About(idea, restrictions, source, cost, layout, peer_memory, in_switch)
    return lambda function: replace(algorithm(name.partition("/")[0])(function), name=name, about=about)


def require(condition: bool, reason: str) -> None:
    """Refuse a case for which the algorithm is not defined."""
    if not condition:
        raise Unsupported(reason)
