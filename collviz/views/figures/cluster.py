"""A schematic of a cluster: ranks in nodes, NVLink domains, NICs, leaves and spines; or a torus."""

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
from collviz.hardware.wiring import torus_title
from collviz.views.figures import style

_MOST_DRAWN, _MOST_SPINES = 8, 4
_THEME = style.LIGHT
_INSIDE, _FABRIC = _THEME.curve(2), _THEME.curve(0)
# Heights. A node is one unit wide.
_DOMAIN, _BUS, _RANKS, _NICS, _LEAVES, _SPINES = -0.28, 0.14, 0.45, 0.85, 1.6, 2.4


def cluster_figure(cluster: Cluster) -> style.ShownFigure:
    """At most two leaves of two nodes are drawn, and the words at the side give the true counts."""
    if cluster.is_torus:
        return _torus_figure(cluster)
    joined = min(cluster.nodes_per_domain, cluster.nodes or cluster.nodes_per_domain)
    per_leaf = min(2, cluster.leaf_nodes, cluster.nodes or 2)
    leaves = 1 if cluster.nodes and cluster.nodes <= cluster.leaf_nodes else 2
    nodes = min(per_leaf * leaves, cluster.nodes or 4)
    top = (_SPINES if leaves * cluster.rails > 1 else _LEAVES) + 0.25
    figure = style.new_figure(8.6, 0.9 * (top + 0.4 * (joined > 1)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.05, 6), ylim=(_DOMAIN - 0.25 if joined > 1 else -0.1, top))
    axes.set_axis_off()

    centres = _row(2, nodes, nodes)
    leaf_at = [float(centres[leaf * per_leaf : (leaf + 1) * per_leaf].mean()) for leaf in range(leaves)]
    rails = min(cluster.rails, _MOST_DRAWN)
    switches = [_row(x, 0.98 * per_leaf, rails) for x in leaf_at]
    for node, centre in enumerate(centres):
        _node(axes, cluster, centre, switches[node // per_leaf])
    for rail, x in enumerate(np.ravel(switches)):
        text = str(rail % rails) if rails > 1 else "leaf" if leaves > 1 else "switch"
        _box(axes, x, _LEAVES, min(0.6, 0.8 * per_leaf / rails), _FABRIC, text)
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
    if leaves * rails > 1:
        spines = _row(2, 2.8, min(cluster.spines, _MOST_SPINES))
        _lines(axes, [((a, _LEAVES), (b, _SPINES)) for a, b in product(np.ravel(switches), spines)], _FABRIC)
        for x in spines:
            _box(axes, x, _SPINES, 0.5, _FABRIC, "spine")
        words[_LEAVES] = (
            f"{cluster.rails} rails, " * (rails > 1)
            + f"{count(cluster.leaf_nodes, 'node')} a leaf, {cluster.oversubscription:g}:1"
            + " to the spines" * (rails == 1)
        )
        routing = "ECMP" if cluster.routing == "ecmp" else "adaptive"
        words[_SPINES] = f"{count(cluster.spines, 'spine')}, {routing} routing"
    for y, text in words.items():
        style.write(axes, 4.08, y, text, _THEME.text, va="center", fontsize=8.5)
    return figure


def _torus_figure(cluster: Cluster) -> style.ShownFigure:
    """A long side is cut short, and the words at the side give the true counts."""
    true = cluster.sides(cluster.ranks or 4**3 * cluster.ranks_per_node)
    most = [[12], [8, 4], [4, 3, 2]][len(true) - 1]
    sides = [min(side, limit) for side, limit in zip(true, most, strict=True)]
    steps = np.array([(1, 0), (0, -1), (0.42, 0.36)])[: len(sides)]
    places = np.array(list(product(*map(range, sides))))
    figure = style.new_figure(8.6, 1.0 if len(sides) == 1 else 2.6)
    axes = figure.add_axes((0, 0, 0.64, 1))
    axes.set_axis_off()
    along = np.linspace(0, 1, 40)[:, None]
    for dimension, (side, step) in enumerate(zip(sides, steps, strict=True)):
        firsts = places[places[:, dimension] == 0] @ steps
        _lines(axes, [(first, first + (side - 1) * step) for first in firsts], _FABRIC, width=1.6)
        bulge = step[::-1] * (-1, 1) * 0.3 * np.sin(np.pi * along) ** 0.5
        _lines(
            axes, [first + along * (side - 1) * step + bulge for first in firsts] * (side > 2), _FABRIC, 0.6
        )
    x, y = (places @ steps).T
    axes.scatter(x, y, s=110, color=_THEME.curve(1), zorder=3)
    axes.margins(0.06, 0.6 if len(sides) == 1 else 0.1)
    words = [
        torus_title(cluster.topology, cluster.nodes)
        + ", drawn smaller" * bool(cluster.nodes and sides != list(true)),
        f"a dot is a node of {count(cluster.ranks_per_node, 'rank')}",
        f"cables: {_speed(cluster.fabric)} each way",
        "a curved cable closes each ring",
    ]
    style.write(
        axes,
        1.02,
        0.5,
        "\n".join(words),
        _THEME.text,
        va="center",
        fontsize=8.5,
        linespacing=1.6,
        transform=axes.transAxes,
    )
    return figure


def _speed(link: Link) -> str:
    return ", ".join(filter(None, [link.name[:18], format_bandwidth(link.bandwidth)]))


def _node(axes: Axes, cluster: Cluster, centre: float, leaves: np.ndarray) -> None:
    axes.add_patch(Rectangle((centre - 0.46, 0), 0.92, _NICS, color=_THEME.grid, linewidth=0, zorder=0))
    ranks, nics = (_row(centre, 0.86, min(n, _MOST_DRAWN)) for n in (cluster.ranks_per_node, cluster.nics))
    pairs = max(len(ranks), len(nics))
    feeds = [
        ((ranks[i * len(ranks) // pairs], _RANKS), (nics[i * len(nics) // pairs], _NICS))
        for i in range(pairs)
    ]
    _lines(axes, feeds, _THEME.faint)
    ports = leaves[np.arange(len(nics)) * len(leaves) // len(nics)]
    ports += (nics - ports) / 4 * (len(leaves) == 1)
    _lines(axes, [((x, _NICS), (port, _LEAVES)) for x, port in zip(nics, ports, strict=True)], _FABRIC)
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
