"""The map of the fastest algorithm over ranks and sizes, with MPICH's choices drawn on it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np

from collviz.algorithms.lookup import AlgorithmLike
from collviz.algorithms.patterns import is_power_of_two
from collviz.algorithms.selection import mpich_choice
from collviz.basics.errors import InputError, Unsupported
from collviz.basics.units import Quantity, parse_size, whole_number
from collviz.basics.wording import join
from collviz.costs.libraries.textbook import comparable
from collviz.hardware.cluster import MAX_RANKS, Cluster
from collviz.hardware.presets import NetworkLike, NetworkOptions, get_network, place
from collviz.schedule.collectives import COLLECTIVES
from collviz.simulator.simulation import nccl_differs
from collviz.views import markup, palette
from collviz.views.card import body
from collviz.views.figures import style
from collviz.views.figures.winners import NOBODY, RegionMap
from collviz.views.widgets import controls
from collviz.views.widgets.entrants import (
    DOUBTFUL,
    NOT_NCCL,
    Entrant,
    as_list,
    entrants,
    shorten,
    warnings_card,
)
from collviz.views.widgets.slider_figure import SliderFigure

# Powers of two suit the butterflies and other counts do not, so each kind has a panel.
_PANELS = {
    "Ranks: a power of two": controls.doublings(2, 65_536),
    "Ranks: other counts": [
        3,
        6,
        13,
        24,
        50,
        100,
        200,
        384,
        750,
        1500,
        3000,
        6000,
        12_000,
        25_000,
        50_000,
        100_000,
    ],
}
_RANKS = [ranks for counts in _PANELS.values() for ranks in counts]
# Cells are half a doubling wide, and each is judged at its middle.
_EDGES = 2.0 ** np.arange(2, 34.1, 0.5)
_SIZES = np.sqrt(_EDGES[:-1] * _EDGES[1:])
_TIE = 1e-6


def map_winners(
    algorithms: AlgorithmLike | Sequence[AlgorithmLike] = "allreduce",
    *,
    network: NetworkLike = None,
    **options: Unpack[NetworkOptions],
) -> WinnerMap:
    """Which algorithm is fastest for each number of ranks and size, with sliders for the link.

    `algorithms` are for one collective; your own may be among them, and the collective's name stands for all
    the built-in ones. A tie goes to the one that is fastest in more of the panel. The network is "infiniband-ndr"
    unless you give one, or a `latency` and a `bandwidth`. The options are those of `get_network`.
    """
    if network is None and None in (options.get("latency"), options.get("bandwidth")):
        network = "infiniband-ndr"
    if options.get("nodes") is not None:
        raise InputError("The map covers every number of nodes. Give ranks_per_node instead.")
    place(network, 1, options)
    return WinnerMap(as_list(algorithms), get_network(network, **options))


class WinnerMap(SliderFigure):
    """`winner(ranks, size)` reads the map."""

    inches = (8.6, 4.5)
    alt = "A map of the fastest algorithm, modelled, for each number of ranks and size"

    def __init__(self, algorithms: list[AlgorithmLike], cluster: Cluster) -> None:
        # The map compares algorithms, so a fit gives it only links.
        self._cluster = replace(cluster, nodes=None, fit=None)
        self._doubts = list(cluster.fit.warnings) if cluster.fit else []
        named = [
            one
            for entry in algorithms
            for one in (comparable(str(entry), cluster) if _is_collective(entry) else [entry])
        ]
        self._collective, labelled = entrants(named)
        self._entrants = [Entrant(label, algorithm) for label, algorithm in labelled.items()]
        self._labels = list(labelled)
        self._not_nccl = nccl_differs(self._collective.name, cluster)
        self._mpich = np.array([[self._mpich_label(ranks, size) for size in _SIZES] for ranks in _RANKS])
        super().__init__(
            {
                "latency": controls.latency_slider("latency", cluster.fabric.latency),
                "bandwidth": controls.bandwidth_slider("bandwidth", cluster.fabric.bandwidth),
                "mpich": controls.tick_box("draw MPICH's choices", True),
            }
        )

    def _mpich_label(self, ranks: int, size: float) -> str:
        try:
            choice = mpich_choice(self._collective.name, ranks=ranks, size=round(size))
        except Unsupported:
            return "no rule"
        return choice.algorithm.partition("/")[2]

    def build(self, figure: style.ShownFigure, theme: style.Theme) -> None:
        self._colours = [theme.wash(theme.curve(index), 0.45) for index in range(len(self._labels))]
        self._panels = []
        # A learner's algorithm, a fit or GPUs may need a line above the panels.
        height = (
            0.76
            if self._doubts or self._not_nccl or any(entrant.is_own for entrant in self._entrants)
            else 0.81
        )
        for index, (title, counts) in enumerate(_PANELS.items()):
            axes = style.new_axes(figure, (0.07 + 0.5 * index, 0.11, 0.42, height), theme, title=title)
            panel = RegionMap(
                axes, theme, _EDGES, [f"{ranks:,}" for ranks in counts], self._labels, self._colours
            )
            panel.outline(np.split(self._mpich, len(_PANELS))[index], "MPICH:")
            self.all_moving(panel.artists)
            self._panels.append(panel)
        look = {"transform": figure.transFigure, "weight": "bold", "va": "top"}
        self._warning = self.moving(style.write(axes, 0.07, 0.99, "", theme.ink(palette.VERMILION), **look))
        if self._not_nccl:
            style.write(axes, 0.99, 0.99, NOT_NCCL, theme.text, **look | {"ha": "right", "weight": "normal"})

    def update(self, latency: float, bandwidth: float, mpich: bool) -> object:
        fabric = self._cluster.fabric
        same = (latency, bandwidth) == (fabric.latency, fabric.bandwidth)
        self._now = (
            self._cluster if same else get_network(self._cluster, latency=latency, bandwidth=bandwidth)
        )
        level = np.array([self._fastest(ranks, _SIZES) for ranks in _RANKS])
        panels = level.reshape(len(_PANELS), -1, *level.shape[1:])
        self._standing = 1 + panels.sum(axis=(1, 3))
        leaders = (panels * self._standing[:, None, :, None]).argmax(axis=2).reshape(len(_RANKS), -1)
        winners = np.where(level.any(axis=1), leaders, NOBODY)
        for panel, grid in zip(self._panels, np.split(winners, len(_PANELS)), strict=True):
            panel.fill(grid, outlined=mpich)
        wrong = join([entrant.label for entrant in self._entrants if entrant.warning])
        warning = f"✗ Left out where wrong: {wrong}" if wrong else DOUBTFUL * bool(self._doubts)
        self._warning.set_text(shorten(warning, 55 if self._not_nccl else 100))
        return self._caption(winners, level)

    def winner(self, ranks: int, size: Quantity) -> str:
        """The fastest algorithm at this point, for the sliders as they are."""
        level = self._fastest(
            whole_number(ranks, "ranks", most=MAX_RANKS), np.array([float(parse_size(size))])
        )
        if not level.any():
            raise InputError(f"None of these algorithms has a time on {ranks:,} ranks.")
        return self._labels[int(np.argmax(level[:, 0] * self._standing[0 if is_power_of_two(ranks) else 1]))]

    def _fastest(self, ranks: int, sizes: np.ndarray) -> np.ndarray:
        """For each algorithm and size, whether no other is faster."""
        times = np.array([entrant.seconds(self._now, ranks, sizes) for entrant in self._entrants])
        return np.isfinite(times) & (times <= times.min(axis=0) * (1 + _TIE))

    def _caption(self, winners: np.ndarray, level: np.ndarray) -> markup.Markup:
        key: list[object] = []
        tied, beaten = list[str](), list[str]()
        for index, (label, colour) in enumerate(zip(self._labels, self._colours, strict=True)):
            if (winners == index).any():
                key += [markup.tag("span", "■\xa0", style=f"color:{colour};font-size:17px"), label, "\u2003"]
            elif self._entrants[index].took_part:
                (tied if level[:, index].any() else beaten).append(label)
        notes = [f"The fastest {self._collective.name}, modelled by closed forms for {self._now}."]
        notes += [f"Level with the winner in places: {join(tied)}."] * bool(tied)
        notes += [f"Never fastest here: {join(beaten)}."] * bool(beaten)
        notes += [note for entrant in self._entrants for note in entrant.notes]
        wrong = [entrant.warning for entrant in self._entrants if entrant.warning]
        return markup.join(
            [
                warnings_card([*wrong, *self._doubts], bad=bool(wrong)),
                markup.paragraph(*key),
                markup.paragraph(" ".join(notes), faint=True),
                body(self._not_nccl),
            ]
        )


def _is_collective(entry: object) -> bool:
    return isinstance(entry, str) and entry in COLLECTIVES
