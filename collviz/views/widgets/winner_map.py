"""The map of the fastest algorithm over ranks and sizes, with MPICH's choices drawn on it."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any, Unpack

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from numpy.lib.stride_tricks import sliding_window_view

from collviz.algorithms.lookup import AlgorithmLike, get_algorithm
from collviz.algorithms.selection import mpich_choice
from collviz.network.cluster import MAX_RANKS, Cluster
from collviz.network.estimates import comparable, is_closed_form_only, model
from collviz.network.presets import NetworkLike, NetworkOptions, get_network, place
from collviz.schedule.collectives import COLLECTIVES
from collviz.schedule.errors import InputError, Unsupported
from collviz.schedule.record import TooLarge
from collviz.schedule.units import Quantity, parse_size, whole_number
from collviz.schedule.wording import join
from collviz.views import markup
from collviz.views.figures import style
from collviz.views.widgets import controls
from collviz.views.widgets.entrants import as_list, entrants, shorten
from collviz.views.widgets.slider_figure import SliderFigure

# Powers of two suit the butterflies and other counts do not, so each kind has a panel.
_PANELS = {
    "Ranks: a power of two": controls.doublings(2, 65_536),
    "Ranks: other counts": [*controls.doublings(3, 49_152), 100_000],
}
_RANKS = [ranks for counts in _PANELS.values() for ranks in counts]
_ROWS = len(_RANKS) // len(_PANELS)
# Cells are half a doubling wide, and each is judged at its middle.
_EDGES = 2.0 ** np.arange(2, 34.1, 0.5)
_SIZES = np.sqrt(_EDGES[:-1] * _EDGES[1:])
_TIE = 1e-6
_NOBODY = -1
_CELLS_PER_LETTER = 1.5


def map_winners(
    algorithms: AlgorithmLike | Sequence[AlgorithmLike] = "allreduce",
    *,
    network: NetworkLike = None,
    **options: Unpack[NetworkOptions],
) -> WinnerMap:
    """Which algorithm is fastest for each number of ranks and size, with sliders for the link.

    `algorithms` are for one collective; your own may be among them, and the collective's name stands for all
    the built-in ones. In a tie the first wins. The network is "infiniband-ndr" unless you give one, or a
    `latency` and a `bandwidth`. The options are those of `get_network`.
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
        named = [
            one for entry in algorithms for one in (comparable(entry) if _is_collective(entry) else [entry])
        ]
        self._collective, self._entrants = entrants(named)
        self._labels = list(self._entrants)
        self._most_ranks: dict[str, int] = {}
        self._mpich = np.array([[self._mpich_label(ranks, size) for size in _SIZES] for ranks in _RANKS])
        super().__init__(
            {
                "latency": controls.latency_slider("latency", cluster.fabric.latency),
                "bandwidth": controls.bandwidth_slider("bandwidth", cluster.fabric.bandwidth),
                "mpich": controls.tick_box("draw MPICH's choices", True),
            }
        )

    def _mpich_label(self, ranks: int, size: float) -> str:
        return mpich_choice(self._collective.name, ranks=ranks, size=round(size)).algorithm.partition("/")[2]

    def build(self, figure: style.ShownFigure, theme: style.Theme) -> None:
        self._fills, self._borders, self._names, self._overlay = [], [], [], []
        for index, (title, counts) in enumerate(_PANELS.items()):
            axes = style.new_axes(figure, (0.07 + 0.5 * index, 0.11, 0.42, 0.81), theme, title=title)
            axes.grid(False)
            style.set_axis(axes, "x", "size", _EDGES[0], _EDGES[-1], most=6)
            axes.set(xlabel="size of the vector", ylim=(0, _ROWS))
            axes.set_yticks(np.arange(_ROWS) + 0.5, [f"{ranks:,}" for ranks in counts], fontsize=7.5)
            fills = PolyCollection([], linewidths=0, antialiased=False)
            borders = LineCollection([], colors=theme.background, linewidths=1.2)
            choices = self._mpich[index * _ROWS : (index + 1) * _ROWS]
            outline = LineCollection(
                _boundaries(choices), colors=theme.text, linewidths=1, linestyles=(0, (3, 2))
            )
            for collection in (fills, borders, outline):
                axes.add_collection(self.moving(collection), autolim=False)
            names = [
                style.write(axes, 8, 0, "", theme.text, ha="center", va="center", weight="bold")
                for _ in self._labels
            ]
            self.all_moving(names)
            self._overlay += [outline, *self._mpich_names(axes, choices, theme)]
            self._fills.append(fills)
            self._borders.append(borders)
            self._names.append(names)

    def _mpich_names(self, axes: Any, choices: np.ndarray, theme: style.Theme) -> list[Any]:
        """Each of MPICH's regions is named along the top, which is kept free of other labels."""
        texts = []
        for name in np.unique(choices):
            row = max(np.flatnonzero((choices == name).any(axis=1)))
            columns = np.flatnonzero(choices[row] == name)
            words = f"MPICH: {name}" if len(columns) > 24 else f"MPICH:\n{name}"
            middle = np.sqrt(_EDGES[columns[0]] * _EDGES[columns[-1] + 1])
            text = style.write(
                axes,
                middle,
                row + 0.85,
                words,
                theme.text,
                ha="center",
                va="top",
                fontsize=7.5,
                style="italic",
            )
            texts.append(self.moving(text))
        return texts

    def update(self, latency: float, bandwidth: float, mpich: bool) -> object:
        fabric = self._cluster.fabric
        same = (latency, bandwidth) == (fabric.latency, fabric.bandwidth)
        self._now = (
            self._cluster if same else get_network(self._cluster, latency=latency, bandwidth=bandwidth)
        )
        times = np.array([self._times(ranks, _SIZES) for ranks in _RANKS])
        best = times.min(axis=1)
        level = times <= best[:, None] * (1 + _TIE)
        winners = np.where(np.isfinite(best), level.argmax(axis=1), _NOBODY)
        # Colours go to the winners in the order of entry, so they hold still while a slider moves.
        colours = to_rgba_array(
            [self.theme.wash(self.theme.curve(i), 0.45) for i in range(len(self._labels))]
        )
        for panel, grid in enumerate(np.split(winners, len(_PANELS))):
            boxes, owners = _runs(grid)
            self._fills[panel].set(verts=boxes, facecolor=colours[owners])
            self._borders[panel].set_segments(_boundaries(grid))
            for index, text in enumerate(self._names[panel]):
                _name_region(text, self._labels[index], grid == index, _ROWS - 2 * mpich)
        for artist in self._overlay:
            artist.set_visible(mpich)
        return self._caption(winners, level & np.isfinite(times))

    def winner(self, ranks: int, size: Quantity) -> str:
        """The fastest algorithm at this point, for the sliders as they are."""
        times = self._times(
            whole_number(ranks, "ranks", most=MAX_RANKS), np.array([float(parse_size(size))])
        )[:, 0]
        if not np.isfinite(times).any():
            raise InputError(f"None of these algorithms has a time on {ranks:,} ranks.")
        return self._labels[int(np.argmax(times <= times.min() * (1 + _TIE)))]

    def _times(self, ranks: int, sizes: np.ndarray) -> np.ndarray:
        """A row for each algorithm: infinite where it does not apply."""
        times = np.full((len(self._entrants), len(sizes)), np.inf)
        for row, (label, algorithm) in zip(times, self._entrants.items(), strict=True):
            about = None if is_closed_form_only(algorithm) else get_algorithm(algorithm).about
            if ranks >= self._most_ranks.get(label, np.inf) or (
                about and about.peer_memory and self._now.nodes_for(ranks) > 1
            ):
                continue
            with suppress(Unsupported):
                try:
                    row[:] = model(algorithm, self._now, ranks, sizes)[0].sum(axis=0)
                except TooLarge:
                    self._most_ranks[label] = ranks
        return times

    def _caption(self, winners: np.ndarray, level: np.ndarray) -> markup.Markup:
        key: list[object] = []
        for index, label in enumerate(self._labels):
            if (winners == index).any():
                colour = self.theme.wash(self.theme.curve(index), 0.45)
                key += [markup.tag("span", "■ ", style=f"color:{colour};font-size:17px"), label, "\u2003"]
        notes = [f"The fastest {self._collective.name}, modelled by closed forms for {self._now}."]
        losers = {
            label: level[:, i].any() for i, label in enumerate(self._labels) if not (winners == i).any()
        }
        if tied := [label for label, ties in losers.items() if ties]:
            notes.append(f"Level with the winner in places: {join(tied)}.")
        if beaten := [label for label, ties in losers.items() if not ties]:
            notes.append(f"Never fastest here: {join(beaten)}.")
        notes += [
            f"{label} is too large to record from {ranks:,} ranks on."
            for label, ranks in self._most_ranks.items()
        ]
        return markup.join([markup.paragraph(*key), markup.paragraph(" ".join(notes), faint=True)])


def _is_collective(entry: object) -> bool:
    return isinstance(entry, str) and entry in COLLECTIVES


def _runs(grid: np.ndarray) -> tuple[list[list[tuple[float, int]]], list[int]]:
    """A rectangle for each run of equal cells in a row, and its value."""
    boxes, owners = [], []
    for y, row in enumerate(grid):
        for first, stop in pairwise([0, *(np.flatnonzero(np.diff(row)) + 1), len(row)]):
            if row[first] != _NOBODY:
                boxes.append(
                    [(_EDGES[first], y), (_EDGES[stop], y), (_EDGES[stop], y + 1), (_EDGES[first], y + 1)]
                )
                owners.append(row[first])
    return boxes, owners


def _boundaries(grid: np.ndarray) -> list[list[tuple[float, int]]]:
    """The edges between unequal cells."""
    lines = [
        [(_EDGES[x + 1], y), (_EDGES[x + 1], y + 1)] for y, x in np.argwhere(grid[:, :-1] != grid[:, 1:])
    ]
    for y, row in enumerate(grid[:-1] != grid[1:], 1):
        ends = np.flatnonzero(np.diff(row, prepend=False, append=False))
        lines += [[(_EDGES[first], y), (_EDGES[stop], y)] for first, stop in ends.reshape(-1, 2)]
    return lines


def _name_region(text: Any, label: str, region: np.ndarray, rows: int) -> None:
    """Write the label in the middle of the region, on one line or two, if it fits anywhere."""
    text.set_text("")
    words = shorten(label).replace("_", " ")
    for lines in ([words], textwrap.wrap(words, max(12, len(words) // 2 + 1), break_long_words=False)):
        height, width = len(lines), min(len(_SIZES), math.ceil(max(map(len, lines)) * _CELLS_PER_LETTER))
        fits = sliding_window_view(region[:rows], (height, width)).all(axis=(2, 3))
        if len(places := np.argwhere(fits)):
            y, x = places[np.abs((places - places.mean(axis=0)) * (3, 1)).sum(axis=1).argmin()]
            text.set(text="\n".join(lines), position=(np.sqrt(_EDGES[x] * _EDGES[x + width]), y + height / 2))
            return
