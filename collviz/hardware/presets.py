"""The one way in for everything that users may give as a network."""

from __future__ import annotations

import os
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, TypedDict

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.files import user_path
from collviz.basics.units import Quantity, whole_number
from collviz.basics.wording import count
from collviz.hardware.cluster import MAX_RANKS, Cluster, Fitted, Routing, read_cluster
from collviz.hardware.clusters import CLUSTERS, Networks
from collviz.hardware.gpus import Gpu, usual_gpu
from collviz.hardware.link import Link
from collviz.hardware.links import LINKS, canonical, get_link
from collviz.hardware.wiring import LEAF_SPINE, RAILS, stated_sides, wiring_named

# A name, a Link, a Cluster, a Fit, or the path of a cluster's TOML file or a fit's JSON file.
NetworkLike = Any

INSIDE_UNLESS_TOLD = "nvlink4"


def usual_network(gpu: Gpu) -> Cluster:
    """The first preset that has this GPU, or else one node of them on their usual link."""
    found = next((cluster for cluster in CLUSTERS.values() if cluster.gpu == gpu), None)
    return found or replace(_on_link(get_link(gpu.link)), gpu=gpu)


class NetworkOptions(TypedDict, total=False):
    """The keywords of `get_network`, for functions that pass them on."""

    latency: Quantity | None
    bandwidth: Quantity | None
    overhead: Quantity | None
    reduction: Quantity | None
    fabric: Link | str | None
    inside: Link | str | None
    nodes: int | None
    ranks_per_node: int | None
    nodes_per_domain: int | None
    nics: int | None
    nodes_per_leaf: int | None
    oversubscription: float | str | None
    routing: Routing | str | None
    topology: str | None


def networks() -> Networks:
    """The built-in links and clusters, with their figures and sources."""
    return Networks(dict(LINKS), dict(CLUSTERS))


def get_network(
    network: NetworkLike = None,
    *,
    ranks: int | None = None,
    latency: Quantity | None = None,
    bandwidth: Quantity | None = None,
    overhead: Quantity | None = None,
    reduction: Quantity | None = None,
    fabric: Link | str | None = None,
    inside: Link | str | None = None,
    nodes: int | None = None,
    ranks_per_node: int | None = None,
    nodes_per_domain: int | None = None,
    nics: int | None = None,
    nodes_per_leaf: int | None = None,
    oversubscription: float | str | None = None,
    routing: Routing | str | None = None,
    topology: str | None = None,
) -> Cluster:
    """The Cluster for a preset's name, a Link, a Cluster, a Fit, or the path of a TOML or fit file.

    Without `network`, give `latency` and `bandwidth`. Otherwise the keywords replace the network's own
    figures; those of a link apply to the link between nodes. A link alone means one rank in each node, or
    all ranks in one node if it is NVLink or PCIe. With `ranks`, the result is checked to hold that many,
    and `nodes` spreads them evenly.
    """
    given = {"latency": latency, "bandwidth": bandwidth, "overhead": overhead, "reduction": reduction}
    figures: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    if network is None:
        if latency is None or bandwidth is None:
            raise InputError(
                "Name a network, such as infiniband-ndr or dgx-h100, or give both a latency and a bandwidth."
            )
        network, figures = Link(**figures), {}
    found = _find(network)
    cluster = _on_link(found) if isinstance(found, Link) else found
    if topology is not None:
        cluster = _with_topology(cluster, wiring_named(topology))
    if fabric is not None:
        cluster = cluster.with_fabric(fabric)
    if figures:
        cluster = _with_figures(cluster, figures)
    width = _node_width(cluster, isinstance(found, Link), ranks, nodes, ranks_per_node)
    if (
        isinstance(found, Link)
        and found.kind
        and not found.in_node
        and (width > 1 or nodes_per_domain not in (None, 1))
    ):
        inside = inside or INSIDE_UNLESS_TOLD
    if inside is not None:
        cluster = _with_inside(cluster, get_link(inside))
    if reduction is not None:
        cluster = replace(cluster, inside=replace(cluster.inside, reduction=reduction))  # type: ignore[arg-type]

    layout = {"nodes": nodes, "nodes_per_leaf": nodes_per_leaf, "oversubscription": oversubscription}
    layout |= {"routing": routing, "ranks_per_node": width, "nodes_per_domain": nodes_per_domain}
    changes: dict[str, Any] = {key: value for key, value in layout.items() if value is not None}
    # A GPU drives the NICs next to it, so leaving GPUs idle leaves their NICs idle too.
    if width < cluster.ranks_per_node < MAX_RANKS:
        changes["nics"] = min(cluster.nics, width * -(-cluster.nics // cluster.ranks_per_node))
    cluster = replace(cluster, **changes)
    cluster = cluster if nics is None else _with_nics(cluster, nics)
    _require_room(cluster, ranks)
    return cluster


def _find(network: NetworkLike) -> Link | Cluster:
    if isinstance(network, Link | Cluster):
        return network
    if isinstance(network, Fitted):
        return replace(network.cluster, fit=network)
    if not isinstance(network, str | os.PathLike):
        raise InputError(
            f"A network is a name, a Link, a Cluster, a fit or a file's path, not {type(network).__name__}."
        )
    text, presets = os.fspath(network), networks()
    if isinstance(network, str) and canonical(text) in presets:
        return presets[text]
    suffix = Path(text).suffix.lower()
    if suffix == ".json":
        return _find(_load_fit(text))
    if suffix == ".toml" or user_path(text).is_file():
        return read_cluster(text)
    raise unknown_name("network", text, presets)


def _load_fit(path: str) -> Any:
    """A saved fit stands wherever a network does. Fits are built on this package, so this is bound late, by name."""
    return import_module("collviz.measurements.fitting").load_fit(path)


def _on_link(link: Link) -> Cluster:
    return Cluster(name=link.name, fabric=link, ranks_per_node=MAX_RANKS if link.in_node else 1)


def _with_figures(cluster: Cluster, figures: dict[str, Any]) -> Cluster:
    link = cluster.fabric.adjusted(**figures)
    if replace(cluster.inside, name=cluster.fabric.name) == cluster.fabric and cluster.fit is None:
        return replace(cluster, fabric=link, inside=link, name=link.name)
    return cluster.with_fabric(link)


def _with_topology(cluster: Cluster, name: str) -> Cluster:
    """A torus's cables take the place of the NICs and switches, and even NVLink then joins nodes of one rank."""
    if name in (LEAF_SPINE, RAILS):
        return replace(cluster, topology=name)
    if cluster.fit:
        raise InputError("A fit describes the fabric that was measured, so it cannot become a ring or torus.")
    nodes = None if stated_sides(name) else cluster.nodes
    width = 1 if cluster.ranks_per_node == MAX_RANKS else cluster.ranks_per_node
    switchless: dict[str, Any] = {
        "nics": 1,
        "nodes_per_leaf": None,
        "oversubscription": 1,
        "routing": "adaptive",
    }
    return replace(cluster, topology=name, nodes=nodes, ranks_per_node=width, **switchless)


def _with_inside(cluster: Cluster, link: Link) -> Cluster:
    """The GPU stays, unless the new link is one that comes with another."""
    stays = usual_gpu(link) in (None, usual_gpu(cluster.inside))
    return replace(cluster, inside=link, gpu=cluster.gpu if stays else None)


def _with_nics(cluster: Cluster, nics: int) -> Cluster:
    changed = replace(cluster, nics=nics)
    if cluster.fit is None or nics == cluster.nics:
        return changed
    # A fit knows a node's bandwidth, however many NICs provide it.
    link = replace(cluster.fabric, bandwidth=cluster.fabric.bandwidth * nics / cluster.nics, datasheet=None)
    return replace(changed, fit=cluster.fit.with_fabric(link))


def _node_width(
    cluster: Cluster, elastic: bool, ranks: int | None, nodes: int | None, width: int | None
) -> int:
    """Ranks per node. Only an `elastic` cluster, made from a link, grows its nodes without being told to."""
    if ranks is not None:
        ranks = whole_number(ranks, "ranks", most=MAX_RANKS)
    if width is not None:
        width = whole_number(width, "ranks_per_node", most=MAX_RANKS)
    if ranks is None or nodes is None:
        return width or (
            min(ranks or MAX_RANKS, cluster.ranks_per_node) if elastic else cluster.ranks_per_node
        )
    nodes = whole_number(nodes, "nodes", most=MAX_RANKS)
    if width is None:
        width = -(-ranks // nodes)
        if width > cluster.ranks_per_node and not elastic:
            width = cluster.ranks_per_node
    if (filled := -(-ranks // width)) != nodes:
        raise InputError(
            f"{count(ranks, 'rank')}, {width:,} to a node, fill {count(filled, 'node')}, not {nodes:,}. "
            "Change the ranks, the nodes or the ranks per node."
        )
    return width


def _require_room(cluster: Cluster, ranks: int | None) -> None:
    if ranks and cluster.ranks and ranks > cluster.ranks:
        raise InputError(
            f"{cluster.name or 'This cluster'} has {count(cluster.nodes or 0, 'node')} of "
            f"{count(cluster.ranks_per_node, 'rank')}, too few for {ranks:,} ranks. Give more nodes."
        )
    if (
        cluster.is_one_node
        and (cluster.nodes_for(ranks) if ranks else cluster.nodes or 1) > cluster.nodes_per_domain
    ):
        if cluster.fit:
            raise InputError(cluster.fit.no_fabric)
        raise InputError(
            f"{cluster.fabric.name or 'This link'} joins ranks inside one node. For several nodes, name a cluster "
            "such as dgx-h100, or also give the link between them as the fabric. If NVLink does join the nodes, "
            "as in gb200-nvl72, give their number as nodes_per_domain."
        )


def place(network: NetworkLike, ranks: int | None, options: NetworkOptions) -> tuple[Cluster, int]:
    """The cluster and the number of ranks. Without `ranks`, every node is filled."""
    for key in options:
        if key not in NetworkOptions.__annotations__:
            raise unknown_name("option", key, NetworkOptions.__annotations__)
    cluster = get_network(network, ranks=ranks, **options)
    if ranks is not None:
        return cluster, int(ranks)
    if cluster.ranks is None or cluster.ranks_per_node == MAX_RANKS:
        raise InputError("Say how many ranks there are, or how many nodes and ranks per node.")
    return cluster, whole_number(cluster.ranks, "ranks", most=MAX_RANKS)
