"""A grid of sizes and rank counts, coloured by region, with a second set of regions outlined on top."""

from __future__ import annotations

import math
import textwrap
from itertools import pairwise

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from numpy.lib.stride_tricks import sliding_window_view

from collviz.views.figures import style

NOBODY = -1
_LETTER_INCHES = 0.085


class RegionMap:
    """Columns lie between the sizes in `edges`, and each row has a name."""

    def __init__(
        self,
        axes: Axes,
        theme: style.Theme,
        edges: np.ndarray,
        rows: list[str],
        labels: list[str],
        colours: list[str],
    ) -> None:
        self._axes, self._theme, self._edges, self._labels, self._colours = (
            axes,
            theme,
            edges,
            labels,
            colours,
        )
        axes.grid(False)
        style.set_axis(axes, "x", "size", edges[0], edges[-1], most=6)
        axes.set(xlabel="size of the vector", ylim=(0, len(rows)))
        axes.set_yticks(np.arange(len(rows)) + 0.5, rows, fontsize=7.5)
        self._cells_per_letter = _LETTER_INCHES * axes.figure.dpi / axes.bbox.width * (len(edges) - 1)
        self._fills = PolyCollection([], linewidths=0, antialiased=False, zorder=1)
        self._borders = LineCollection([], colors=theme.background, linewidths=1.2)
        self._dashes = LineCollection([], colors=theme.text, linewidths=1, linestyles=[(0, (3, 2))])
        for collection in (self._fills, self._borders, self._dashes):
            axes.add_collection(collection, autolim=False)
        self._names = [
            style.write(axes, edges[0], 0, "", theme.text, ha="center", va="center", weight="bold")
            for _ in labels
        ]
        for name, colour in zip(self._names, colours, strict=True):
            name.set_bbox({"facecolor": colour, "linewidth": 0, "pad": 1})
        self._outline: list[Artist] = [self._dashes]
        self._taken = np.zeros((len(rows), len(edges) - 1), bool)

    @property
    def artists(self) -> list[Artist]:
        return [self._fills, self._borders, *self._outline, *self._names]

    def outline(self, names: np.ndarray, prefix: str) -> None:
        """Draw the borders between cells with different names, and write each name high in its region."""
        self._dashes.set_segments(self._boundaries(names))
        for name in np.unique(names):
            words = name.replace("_", " ")
            forms = [[f"{prefix} {words}"], [prefix, words], [prefix, *words.split()]]
            if found := self._room(forms, (names == name) & ~self._taken, scale=0.75, top=True):
                text, (x, y), cells = found
                self._taken[cells] = True
                look = {"ha": "center", "va": "center", "fontsize": 7.5, "style": "italic"}
                self._outline.append(style.write(self._axes, x, y, text, self._theme.text, **look))

    def fill(self, grid: np.ndarray, *, outlined: bool) -> None:
        """`grid` holds an index into the labels for each cell, or NOBODY."""
        edges, boxes, colours = self._edges, [], []
        for y, row in enumerate(grid):
            for first, stop in pairwise([0, *(np.flatnonzero(np.diff(row)) + 1), len(row)]):
                if row[first] != NOBODY:
                    boxes.append(
                        [(edges[first], y), (edges[stop], y), (edges[stop], y + 1), (edges[first], y + 1)]
                    )
                    colours.append(self._colours[row[first]])
        self._fills.set(verts=boxes, facecolor=colours)
        self._borders.set_segments(self._boundaries(grid))
        for index, (name, label) in enumerate(zip(self._names, self._labels, strict=True)):
            words = label.replace("_", " ")
            forms = [[words], textwrap.wrap(words, len(words) // 2 + 3, break_long_words=False) or [words]]
            found = self._room(forms, (grid == index) & ~(self._taken & outlined))
            name.set_visible(found is not None)
            if found:
                name.set(text=found[0], position=found[1])
        for artist in self._outline:
            artist.set_visible(outlined)

    def _room(
        self, forms: list[list[str]], region: np.ndarray, *, scale: float = 1.0, top: bool = False
    ) -> tuple[str, tuple[float, float], tuple[slice, slice]] | None:
        """The first way of breaking a label that fits in the region, its centre, and the cells under it."""
        for lines in forms if region.any() else []:
            height, width = len(lines), math.ceil(max(map(len, lines)) * self._cells_per_letter * scale)
            if height > region.shape[0] or width > region.shape[1]:
                continue
            places = np.argwhere(sliding_window_view(region, (height, width)).all(axis=(2, 3)))
            if len(places):
                places = places[places[:, 0] == places[-1, 0]] if top else places
                y, x = places[np.abs((places - places.mean(axis=0)) * (3, 1)).sum(axis=1).argmin()]
                centre = math.sqrt(self._edges[x] * self._edges[x + width]), y + height / 2
                return "\n".join(lines), centre, (slice(y, y + height), slice(x, x + width))
        return None

    def _boundaries(self, grid: np.ndarray) -> list[np.ndarray]:
        """The edges between unequal cells."""
        edges = self._edges
        lines = [
            [(edges[x + 1], y), (edges[x + 1], y + 1)] for y, x in np.argwhere(grid[:, :-1] != grid[:, 1:])
        ]
        for y, row in enumerate(grid[:-1] != grid[1:], 1):
            ends = np.flatnonzero(np.diff(row, prepend=False, append=False))
            lines += [[(edges[first], y), (edges[stop], y)] for first, stop in ends.reshape(-1, 2)]
        return list(np.array(lines))
