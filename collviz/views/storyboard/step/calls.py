"""The animation that a click on a collective opens."""

from __future__ import annotations

from functools import lru_cache

from collviz.algorithms.lookup import get_algorithm
from collviz.basics.errors import CollvizError
from collviz.basics.units import format_size
from collviz.basics.wording import count
from collviz.costs.estimates import estimate
from collviz.costs.libraries.choosing import library_on
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.job_timeline import Call
from collviz.views.storyboard.choices import Likeness, likeness_of
from collviz.views.storyboard.model import MAX_DETAILED_RANKS, Storyboard
from collviz.views.storyboard.subject import DEFAULT_RANKS, Subject

_USUAL = {
    "allreduce": "allreduce/ring",
    "allgather": "allgather/ring",
    "reduce_scatter": "reduce_scatter/ring",
    "alltoall": "alltoall/scattered",
    "alltoallv": "alltoall/scattered",
    "broadcast": "broadcast/binomial",
    "reduce": "reduce/binomial",
    "gather": "gather/binomial",
    "scatter": "scatter/binomial",
    "barrier": "barrier/dissemination",
}
_MOST_RANKS = 8


def opens(call: Call) -> bool:
    return call.collective in _USUAL and call.ranks != 1


def likeness(call: Call) -> Likeness:
    """What the network's library would run, or the algorithm that ran, or else the collective's usual algorithm."""
    if call.network is not None and call.size and call.ranks:
        try:
            return likeness_of(
                estimate(
                    call.collective,
                    size=call.size,
                    ranks=call.ranks,
                    network=call.network,
                    library=library_on(call.network),
                )
            )
        except CollvizError:
            pass  # a fit or a formula has no messages to draw
    size = f" of {format_size(call.size)}" if call.size else ""
    case = call.collective + size + (f" on {count(call.ranks, 'rank')}" if call.ranks else "")
    if call.algorithm is not None and call.ranks and call.ranks <= MAX_DETAILED_RANKS:
        ran = get_algorithm(call.algorithm)
        return Likeness(ran, call.ranks, ran.name, case, "")
    name, ranks = _USUAL[call.collective], min(call.ranks or DEFAULT_RANKS, _MOST_RANKS)
    caveat = f"This is {name} on {ranks} ranks, as an example. The algorithm in the step may be another."
    return Likeness(get_algorithm(name), ranks, f"{name}, as an example", case, caveat)


@lru_cache(maxsize=16)
def storyboard(algorithm: Algorithm, ranks: int) -> Storyboard:
    board = Subject(algorithm, ranks).story
    assert isinstance(board, Storyboard)
    return board
