"""Binary-blocks allreduce."""

from itertools import accumulate, pairwise

from collviz.algorithms.authoring import Comm, Cost, Piece, builtin
from collviz.algorithms.halving import double, halve, share
from collviz.algorithms.patterns import doubling_distances


@builtin(
    "allreduce/binary_blocks",
    idea="The ranks split into blocks by the binary digits of p (13 = 8 + 4 + 1), and each block halves "
    "on its own, so no rank sits idle. Sums climb from the smallest block to the largest, results "
    "come back down, and each block doubles.",
    restrictions="None. It does well when neighbouring blocks are close in size.",
    source="Thakur, Rabenseifner and Gropp (2005); gloo ships it.",
    cost=Cost(latency="2 * lg(q) + 2 * e", transfer="2 * g + 2 * h", reduction="g + h", exact="p == q"),
    layout="rows",
)
def binary_blocks_allreduce(comm: Comm, data: Piece) -> None:
    blocks = [range(0), *binary_blocks(comm.size), range(0)]
    index = next(i for i, block in enumerate(blocks) if comm.rank in block)
    larger, own, smaller = blocks[index - 1 : index + 2]
    group = comm.group(own)
    mine = share(data, group.rank, group.size)
    # Shares nest: mine lies inside that of one rank below, and is divided among several above.
    below = smaller[group.rank % len(smaller)] if smaller else None
    above = {larger[i]: share(data, i, len(larger)) for i in range(group.rank, len(larger), group.size)}

    halve(group, data)
    if below is not None:
        with comm.step("climb"):
            comm.recv(mine, source=below, reduce=True)
    with comm.step("climb"):
        for rank, part in above.items():
            comm.send(part, to=rank)
    with comm.step("descend"):
        for rank, part in above.items():
            comm.recv(part, source=rank)
    if below is not None:
        with comm.step("descend"):
            comm.send(mine, to=below)
    double(group, data)


def binary_blocks(ranks: int) -> list[range]:
    """The ranks of each block, largest block first."""
    sizes = [size for size in reversed(doubling_distances(ranks + 1)) if ranks & size]
    return [range(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]
