"""Two trees for each NIC, with a chain inside each node."""

from collviz.algorithms.allreduce.double_binary_tree import family, second_tree
from collviz.algorithms.authoring import Comm, Cost, Piece, builtin, positive
from collviz.algorithms.channels import Chain, chains_by_nic
from collviz.algorithms.pipelining import Place, relay


@builtin(
    "allreduce/multi_tree",
    idea="A chain adds up each node's ranks, and a double binary tree joins the heads of the chains. Each NIC "
    "has its own chains and its own two trees. Between two nodes the vector crosses only once each way, "
    "where a ring sends it nearly twice.",
    restrictions="None. In one node it is a chain.",
    source="NCCL's Tree with its channels (src/graph/trees.cc and connect.cc).",
    cost=Cost(
        latency="S + 2 * (lg(N) + G) - 3",
        transfer="3 * (S + 2 * (lg(N) + G) - 3) / S",
        reduction="2 * (S + lg(N) + G - 2) / S",
        exact="False",
    ),
    layout="channels",
)
def multi_tree_allreduce(
    comm: Comm, data: Piece, *, ranks_per_node: int | None = None, nics: int | None = None, segments: int = 16
) -> None:
    trees = []
    for chains in chains_by_nic(comm, ranks_per_node, nics):
        trees += [chains, [chains[node] for node in second_tree(len(chains))]]
    places = [place_in(tree, comm.rank) for tree in trees]
    parts = [part.split(positive(segments, "segments")) for part in data.split(len(trees))]
    height = (len(trees[0]) - 1).bit_length() + len(trees[0][0]) - 1
    for tick in range(-height, segments + height - 1):
        with comm.step("pipeline"):
            for place, segment in zip(places, parts, strict=True):
                relay(comm, segment, place, tick)


def place_in(chains: list[Chain], rank: int) -> Place:
    """The heads of the chains make a binary tree, and every other rank hangs from the one before it."""
    node, chain = next((node, chain) for node, chain in enumerate(chains) if rank in chain)
    parent, children, depth = family(node, len(chains))
    link = chain.index(rank)
    below = chain[link + 1 : link + 2]
    if link > 0:
        return Place(chain[link - 1], below, depth + link)
    heads = [chains[child][0] for child in children]
    return Place(None if parent is None else chains[parent][0], below + heads, depth)
