"""Who talks to whom: the rank arithmetic that several algorithms share."""

from collviz.basics.units import whole_number
from collviz.schedule.about import default_ranks_per_node
from collviz.schedule.comm import Comm


def is_power_of_two(number: int) -> bool:
    return number.bit_count() == 1


def doubling_distances(ranks: int) -> list[int]:
    """1, 2, 4, ... while less than `ranks`."""
    return [1 << k for k in range((ranks - 1).bit_length())]


def side_of(rank: int, width: int) -> range:
    """The run of `width` ranks that includes `rank`, when all are cut into such runs."""
    first = rank - rank % width
    return range(first, first + width)


def rooted_at(comm: Comm, root: int) -> Comm:
    """The same ranks, renumbered round the circle so that `root` is rank 0."""
    root = whole_number(root, "root", least=0, most=comm.size - 1)
    return comm.group([*range(root, comm.size), *range(root)]) if root else comm


def binomial_family(rank: int, ranks: int) -> tuple[int | None, list[int]]:
    """Parent and children, nearest child first, in the binomial tree whose root is rank 0."""
    lowest_bit = rank & -rank
    children = [rank + d for d in doubling_distances(lowest_bit or ranks) if rank + d < ranks]
    return (rank - lowest_bit if rank else None), children


def nodes_of(comm: Comm, ranks_per_node: int | None) -> list[range]:
    """The ranks of each node. With no `ranks_per_node`, the layout is as nearly square as it can be."""
    if ranks_per_node is None:
        ranks_per_node = default_ranks_per_node(comm.size)
    width = whole_number(ranks_per_node, "ranks_per_node")
    return [range(first, min(first + width, comm.size)) for first in range(0, comm.size, width)]
