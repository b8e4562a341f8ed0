"""An allreduce along a tree, in segments: they are added on their way up, and copied on their way down."""

from typing import NamedTuple

from collviz.algorithms.authoring import Comm, Piece


class Place(NamedTuple):
    """Where a rank is in a tree. The root has no parent, and its depth is 0."""

    parent: int | None
    children: list[int]
    depth: int


def relay(comm: Comm, segment: list[Piece], place: Place, tick: int) -> None:
    """One rank's messages at one tick. The root begins to hand the sums down at tick 0."""
    rising, falling, numbers = tick + place.depth, tick - place.depth, range(len(segment))
    if place.parent is not None and rising in numbers:
        comm.send(segment[rising], to=place.parent)
    if place.parent is not None and falling + 1 in numbers:
        comm.recv(segment[falling + 1], source=place.parent)
    for child in place.children:
        if rising + 1 in numbers:
            comm.recv(segment[rising + 1], source=child, reduce=True)
        if falling in numbers:
            comm.send(segment[falling], to=child)
