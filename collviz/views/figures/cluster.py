"""A schematic of a cluster: ranks in nodes, NVLink domains, NICs, leaves and spines."""

from __future__ import annotations

from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Rectangle

from collviz.basics.units import format_bandwidth
from collviz.basics.wording import count
from collviz.hardware.cluster import Cluster
from collviz.hardware.link import Link
from collviz.views.figures import style

_MOST_DRAWN, _MOST_SPINES = 8, 4
_THEME = style.LIGHT
_INSIDE, _FABRIC = _THEME.curve(2), _THEME.curve(0)
# Heights. A node is one unit wide.
_DOMAIN, _BUS, _RANKS, _NICS, _LEAVES, _SPINES = -0.28, 0.14, 0.45, 0.85, 1.6, 2.4


def cluster_figure(cluster: Cluster) -> style.ShownFigure:
    """At most two leaves of two nodes are drawn, and the words at the side give the true counts."""
    joined = min(cluster.nodes_per_domain, cluster.nodes or cluster.nodes_per_domain)
    per_leaf = min(2, cluster.leaf_nodes, cluster.nodes or 2)
    leaves = 1 if cluster.nodes and cluster.nodes <= cluster.leaf_nodes else 2
    nodes = min(per_leaf * leaves, cluster.nodes or 4)
    top = (_SPINES if leaves > 1 else _LEAVES) + 0.25
    figure = style.new_figure(8.6, 0.9 * (top + 0.4 * (joined > 1)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.05, 6), ylim=(_DOMAIN - 0.25 if joined > 1 else -0.1, top))
    axes.set_axis_off()

    centres = _row(2, nodes, nodes)
    leaf_at = [float(centres[leaf * per_leaf : (leaf + 1) * per_leaf].mean()) for leaf in range(leaves)]
    for node, centre in enumerate(centres):
        _node(axes, cluster, centre, leaf_at[node // per_leaf])
    for x in leaf_at:
        _box(axes, x, _LEAVES, 0.6, _FABRIC, "leaf" if leaves > 1 else "switch")
    words = {_NICS: f"{count(cluster.nics, 'NIC')} a node: {_speed(cluster.fabric)}"}
    words[_RANKS] = f"{count(cluster.ranks_per_node, 'rank')} a node" + f": {cluster.gpu}" * bool(cluster.gpu)
    if joined > 1:
        for leaf, x in enumerate(leaf_at):
            members = centres[leaf * per_leaf : (leaf + 1) * per_leaf]
            _lines(
                axes,
                [
                    ((centre, _BUS if cluster.ranks_per_node > 1 else _RANKS), (centre, _DOMAIN))
                    for centre in members
                ],
                _INSIDE,
                width=2.5,
            )
            _box(axes, x, _DOMAIN, len(members) - 0.08, _INSIDE, "NVLink domain")
        words[_DOMAIN] = f"{count(joined, 'node')} a domain: {_speed(cluster.inside)}"
    elif cluster.ranks_per_node > 1:
        words[_BUS] = f"inside: {_speed(cluster.inside)}"
    if leaves > 1:
        spines = _row(2, 2.8, min(cluster.spines, _MOST_SPINES))
        _lines(axes, [((a, _LEAVES), (b, _SPINES)) for a, b in product(leaf_at, spines)], _FABRIC)
        for x in spines:
            _box(axes, x, _SPINES, 0.5, _FABRIC, "spine")
        words[_LEAVES] = (
            f"{count(cluster.leaf_nodes, 'node')} a leaf, {cluster.oversubscription:g}:1 to the spines"
        )
        routing = "ECMP" if cluster.routing == "ecmp" else "adaptive"
        words[_SPINES] = f"{count(cluster.spines, 'spine')}, {routing} routing"
    for y, text in words.items():
        style.write(axes, 4.08, y, text, _THEME.text, va="center", fontsize=8.5)
    return figure


def _speed(link: Link) -> str:
    return ", ".join(filter(None, [link.name[:18], format_bandwidth(link.bandwidth)]))


def _node(axes: Axes, cluster: Cluster, centre: float, leaf: float) -> None:
    axes.add_patch(Rectangle((centre - 0.46, 0), 0.92, _NICS, color=_THEME.grid, linewidth=0, zorder=0))
    ranks, nics = (_row(centre, 0.86, min(n, _MOST_DRAWN)) for n in (cluster.ranks_per_node, cluster.nics))
    pairs = max(len(ranks), len(nics))
    feeds = [
        ((ranks[i * len(ranks) // pairs], _RANKS), (nics[i * len(nics) // pairs], _NICS))
        for i in range(pairs)
    ]
    _lines(axes, feeds, _THEME.faint)
    _lines(axes, [((x, _NICS), (leaf + (x - leaf) / 4, _LEAVES)) for x in nics], _FABRIC)
    if len(ranks) > 1:
        bus = ((ranks[0], _BUS), (ranks[-1], _BUS))
        _lines(axes, [bus, *(((x, _BUS), (x, _RANKS)) for x in ranks)], _INSIDE, width=2.5)
    axes.scatter(ranks, [_RANKS] * len(ranks), s=62, color=_THEME.curve(1), zorder=3)
    axes.scatter(nics, [_NICS] * len(nics), s=34, marker="s", color=_FABRIC, zorder=3)


def _row(centre: float, width: float, things: int) -> np.ndarray:
    return centre + width * ((np.arange(things) + 0.5) / things - 0.5)


def _lines(axes: Axes, ends: list, colour: str, width: float = 0.9) -> None:
    axes.add_collection(
        LineCollection(ends, colors=colour, linewidths=width, zorder=1, capstyle="projecting")
    )


def _box(axes: Axes, x: float, y: float, width: float, colour: str, text: str) -> None:
    fill = _THEME.wash(colour, 0.2)
    axes.add_patch(
        Rectangle((x - width / 2, y - 0.14), width, 0.28, facecolor=fill, edgecolor=colour, zorder=2)
    )
    style.write(axes, x, y, text, _THEME.text, ha="center", va="center")
