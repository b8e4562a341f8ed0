"""The switch adds inside each node, and trees join the nodes."""

from collviz.algorithms.allreduce.double_binary_tree import family, second_tree
from collviz.algorithms.authoring import Comm, Cost, Piece, builtin, positive, require
from collviz.algorithms.patterns import nodes_of
from collviz.algorithms.pipelining import relay
from collviz.algorithms.switching import add_in_switch, multicast


@builtin(
    "allreduce/nvls_tree",
    idea="A node's switch gives each rank one chunk of the node's sum. The ranks that hold the same chunk add it "
    "up along a double binary tree, and the switches multicast the result. All three go on at once, each on "
    "another segment.",
    restrictions="Needs a switch that adds in every node, and equal nodes; otherwise use allreduce/multi_tree.",
    source="NCCL's NVLSTree.",
    cost=Cost(
        latency="S + 2 * lg(N) + 1",
        transfer="(1 + 2 / G) * (S + 2 * lg(N) + 1) / S",
        reduction="2 * (S + lg(N)) / (G * S)",
        exact="False",
    ),
    layout="switch",
    in_switch=True,
)
def nvls_tree_allreduce(
    comm: Comm, data: Piece, *, ranks_per_node: int | None = None, segments: int = 16
) -> None:
    nodes = nodes_of(comm, ranks_per_node)
    require(
        len(nodes[0]) == len(nodes[-1]), "allreduce/nvls_tree needs equal nodes. Use allreduce/multi_tree."
    )
    node = comm.group(nodes[comm.rank // len(nodes[0])])
    rail = comm.group(ranks[node.rank] for ranks in nodes)
    trees, height = [rail, rail.group(second_tree(rail.size))], (rail.size - 1).bit_length()
    chunks = [segment.split(node.size) for segment in data.split(positive(segments, "segments"))]
    halves = [[chunk[node.rank].split(2)[half] for chunk in chunks] for half in range(2)]
    for tick in range(-height - 1, segments + height):
        with comm.step("pipeline"):
            if tick + height + 1 < segments:
                add_in_switch(node, chunks[tick + height + 1])
            for tree, segment in zip(trees, halves, strict=True):
                relay(tree, segment, family(tree.rank, tree.size), tick)
            if tick >= height:
                multicast(node, chunks[tick - height])
