"""The map of NCCL's choices over ranks and sizes."""

from __future__ import annotations

from dataclasses import replace
from typing import Unpack

import numpy as np
from matplotlib.patches import Patch

from collviz.costs.libraries.nccl import Nccl
from collviz.hardware.presets import NetworkLike, NetworkOptions, get_network
from collviz.schedule.collectives import collective_named
from collviz.views.figures import style
from collviz.views.figures.winners import RegionMap

_MOST_RANKS = 4_096
# Cells are half a doubling wide, and each is judged at its middle.
_EDGES = 2.0 ** np.arange(8, 34.1, 0.5)


def map_nccl(
    collective: str = "allreduce", *, network: NetworkLike = "dgx-h100", **options: Unpack[NetworkOptions]
) -> style.ShownFigure:
    """A picture of the algorithm and protocol that the model of NCCL chooses, for each number of ranks and size.

    The ranks double from 2 to 4,096, or to as many as the cluster has. The options are those of `get_network`.
    """
    name, theme = collective_named(collective).name, style.LIGHT
    cluster = get_network(network, **options)
    most = min(cluster.ranks or _MOST_RANKS, _MOST_RANKS)
    counts = [*(2**power for power in range(1, (most - 1).bit_length())), most]
    sizes, links = np.sqrt(_EDGES[:-1] * _EDGES[1:]), replace(cluster, fit=None)
    chosen = [list(map(str, Nccl().times(name, sizes, links, ranks).choices)) for ranks in counts]
    labels, grid = np.unique(chosen, return_inverse=True)
    colours = [theme.wash(theme.curve(index), 0.45) for index in range(len(labels))]

    figure = style.new_figure(8.6, 4.2)
    title = f"What NCCL chooses for {name}{f' on {cluster.name}' * bool(cluster.name)}, modelled"
    axes = style.new_axes(figure, (0.08, 0.12, 0.72, 0.79), title=title)
    regions = RegionMap(axes, theme, _EDGES, [f"{ranks:,}" for ranks in counts], labels.tolist(), colours)
    regions.fill(grid.reshape(len(counts), -1), outlined=False)
    axes.set_ylabel("ranks")
    key = [Patch(color=colour, label=label) for label, colour in zip(labels, colours, strict=True)]
    axes.legend(
        handles=key, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize=style.FONT_SIZE
    )
    return figure
