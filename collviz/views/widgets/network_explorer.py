"""The interconnect explorer: several networks side by side, over every size."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from collviz.algorithms.judging import gravest, judge_each, lengths_of
from collviz.algorithms.lookup import AlgorithmLike
from collviz.basics.errors import InputError
from collviz.basics.units import (
    Quantity,
    format_size,
    format_time,
    parse_size,
    whole_number,
)
from collviz.costs.estimates import Estimate, estimate
from collviz.costs.libraries.choosing import LibraryLike, get_library, runs_nccl
from collviz.costs.libraries.library import Library
from collviz.costs.libraries.nccl import Nccl
from collviz.costs.libraries.textbook import collective_of, comparable
from collviz.hardware.cluster import MAX_RANKS, Cluster
from collviz.hardware.link import Link
from collviz.hardware.links import LINKS, canonical
from collviz.hardware.presets import NetworkLike, NetworkOptions, get_network, place
from collviz.measurements.logs import as_runs
from collviz.schedule.algorithm import Algorithm
from collviz.schedule.collectives import CLASSIC_COLLECTIVES
from collviz.schedule.judgement import Judgement
from collviz.views import markup, palette
from collviz.views.figures import style
from collviz.views.widgets import controls
from collviz.views.widgets.entrants import (
    DOUBTFUL,
    NOT_NCCL,
    as_list,
    distinct,
    entrants,
    short_name,
    shorten,
    warnings_card,
)
from collviz.views.widgets.slider_figure import SliderFigure

MAX_NETWORKS, MAX_RUNS = 6, 6
_USUAL = ("tcp-100g", "roce-100g", "infiniband-ndr")
_OWN = "your link"
_SIZES = np.geomspace(8, 2**34, 125)
_MARKERS = "osD^vP"


def explore_networks(
    networks: NetworkLike | Sequence[NetworkLike] = _USUAL,
    *,
    algorithms: AlgorithmLike | Sequence[AlgorithmLike] = (),
    ranks: int | None = None,
    size: Quantity = "25MiB",
    measured: Any = None,
    library: LibraryLike | None = None,
    **options: Unpack[NetworkOptions],
) -> NetworkExplorer:
    """Time and busbw against size on each network, beside a link of your own under sliders.

    algorithms: put at the top of the menu; your own may be among them. The built-in ones follow.
    measured: logs to draw as points: anything that `read_logs` takes or returns, or a result of `bench`.
    library: "nccl" or "mpi", to begin with what it chooses. On GPU clusters, NCCL is in the menu anyway.
    `latency` and `bandwidth` are where the sliders start. The other options are those of `get_network`, and
    apply to every network.
    """
    return NetworkExplorer(as_list(networks), as_list(algorithms), ranks, size, measured, library, options)


class NetworkExplorer(SliderFigure):
    inches = (8.6, 4.9)
    alt = "Modelled time and bus bandwidth against size for each network, with the split into latency and transfer"

    def __init__(
        self,
        networks: list[NetworkLike],
        algorithms: list[AlgorithmLike],
        ranks: int | None,
        size: Quantity,
        measured: Any,
        library: LibraryLike | None,
        options: NetworkOptions,
    ) -> None:
        self._runs = [] if measured is None else as_runs(measured)
        for what, given, most in [
            ("networks", networks, MAX_NETWORKS),
            ("measured runs", self._runs, MAX_RUNS),
        ]:
            if len(given) > most:
                raise InputError(f"The explorer shows at most {most} {what}, not {len(given)}.")
        latency, bandwidth = options.pop("latency", None), options.pop("bandwidth", None)
        nodes, self._layout = options.pop("nodes", None), options
        self._networks = [
            each if _is_link(each) else replace(get_network(each), nodes=None) for each in networks
        ]
        known = next((run for run in self._runs if (run.ranks or 0) > 1), None)
        if nodes is not None:
            cluster, ranks = place((self._networks or _USUAL)[0], ranks, options | {"nodes": nodes})
            options["ranks_per_node"] = cluster.ranks_per_node
        elif ranks is None and known:
            ranks = known.ranks
        if known and known.nodes and "ranks_per_node" not in options:
            options["ranks_per_node"] = -(-(known.ranks or 1) // known.nodes)
        clusters = [place(each, 2, options)[0] for each in self._networks]
        names = [cluster.name or "a network" for cluster in clusters]
        self._names = distinct([*map(shorten, names), _OWN])

        collective = collective_of(algorithms[0]).name if algorithms else _measured_collective(self._runs)
        # One ring shows a link best, but would leave most of a cluster's NICs idle.
        plain = collective == "allreduce" and not self._runs and all(map(_is_link, self._networks))
        first = algorithms or ["allreduce/ring" if plain else collective]
        self._collective, labelled = entrants([*first, collective, *comparable(collective)])
        menu: list[tuple[str, AlgorithmLike | Library]] = list(labelled.items())
        if library is not None:
            menu.insert(0, _menu_entry(library))
        if any(map(runs_nccl, clusters)) and _menu_entry("nccl") not in menu:
            menu.insert(1, _menu_entry("nccl"))
        ranks_stops = sorted([*controls.doublings(2, 65_536), 3, 6, 12, 24, 48, 96, 100_000])
        super().__init__(
            {
                "ranks": controls.slider("ranks", ranks_stops, 64 if ranks is None else ranks, read=_ranks),
                "latency": controls.latency_slider("your latency", "10us" if latency is None else latency),
                "size": controls.slider("size", controls.doublings(8, 2**34), size, format_size, parse_size),
                "bandwidth": controls.bandwidth_slider(
                    "your bandwidth", "25Gb/s" if bandwidth is None else bandwidth
                ),
                "algorithm": controls.menu("algorithm", dict(menu)),
            }
        )

    def build(self, figure: style.ShownFigure, theme: style.Theme) -> None:
        self._time = style.new_axes(figure, (0.075, 0.41, 0.335, 0.52), theme, title="Time, modelled")
        self._busbw = style.new_axes(
            figure, (0.515, 0.41, 0.335, 0.52), theme, title="Bus bandwidth, modelled"
        )
        self._colours = [*map(theme.curve, range(len(self._networks))), theme.text]
        dashes = ["-"] * len(self._networks) + ["--"]
        self._curves, self._dots, self._cursors = {}, {}, []
        for axes in (self._time, self._busbw):
            style.set_axis(axes, "x", "size", _SIZES[0], _SIZES[-1], most=4)
            axes.set_xlabel("size of the vector")
            self._curves[axes] = [
                self.moving(axes.plot([], [], dash, color=colour, linewidth=2 if dash == "-" else 1.3)[0])
                for colour, dash in zip(self._colours, dashes, strict=True)
            ]
            self._dots[axes] = self.moving(axes.scatter([], [], s=26, zorder=4, edgecolors=theme.background))
            self._dots[axes].set_facecolor(self._colours)
            self._cursors.append(self.moving(axes.axvline(8, color=theme.faint, linewidth=0.8, zorder=1.5)))
        self._labels = style.EndLabels(self._busbw, len(self._names), theme)
        self.all_moving(self._labels.texts)
        look = {"transform": self._time.transAxes, "weight": "bold", "ha": "right", "va": "bottom"}
        self._warning = self.moving(
            style.write(self._time, 0.98, 0.03, "", theme.ink(palette.VERMILION), **look)
        )
        self._warning.set_bbox({"facecolor": theme.background, "linewidth": 0, "pad": 2})
        look |= {"transform": figure.transFigure, "weight": "normal", "fontsize": 8.5}
        self._remark = self.moving(style.write(self._time, 0.99, 0.245, "", theme.text, **look))
        self._draw_measured(theme)
        self._build_split(style.new_axes(figure, (0.215, 0.01, 0.48, 0.225), theme), theme)

    def _draw_measured(self, theme: style.Theme) -> None:
        labels = [run.label for run in self._runs]
        if len(set(labels)) < len(labels):
            labels = distinct(Path(run.source).name or run.label for run in self._runs)
        for index, (run, name) in enumerate(zip(self._runs, labels, strict=True)):
            look: dict[str, Any] = {
                "marker": _MARKERS[index],
                "s": 15,
                "facecolors": "none",
                "edgecolors": theme.text,
                "zorder": 3,
            }
            shown = (run.sizes > 0) & (run.seconds > 0)
            label = shorten(f"measured: {name}", 44)
            self.moving(
                self._time.scatter(run.sizes[shown], run.seconds[shown], linewidths=0.8, label=label, **look)
            )
            if run.busbw is not None:
                self.moving(self._busbw.scatter(run.sizes[shown], run.busbw[shown], linewidths=0.8, **look))
        if self._runs:
            legend = self._time.legend(
                loc="upper left", frameon=False, fontsize=7.5, handletextpad=0, borderpad=0
            )
            for text in legend.get_texts():
                text.set(color=theme.text, parse_math=False)

    def _build_split(self, axes: Axes, theme: style.Theme) -> None:
        axes.set(xlim=(0, 1), ylim=(max(len(self._names), 4) - 0.5, -0.5))
        axes.set_axis_off()
        heading = style.write(
            axes, -0.29, 1.07, "", theme.text, transform=axes.transAxes, weight="bold", fontsize=10
        )
        self._heading, self._bars, self._totals = self.moving(heading), [], []
        for row, (name, colour) in enumerate(zip(self._names, self._colours, strict=True)):
            style.write(axes, -0.015, row, name, theme.ink(colour), ha="right", va="center")
            shades = [colour if row < len(self._networks) else theme.faint, theme.wash(colour, 0.22)]
            bars = [Rectangle((0, row - 0.4), 0, 0.8, color=shade, linewidth=0) for shade in shades]
            self.all_moving(map(axes.add_patch, bars))
            self._bars.append(bars)
            self._totals.append(self.moving(style.write(axes, 1.015, row, "", theme.text, va="center")))

    def update(
        self, ranks: int, size: float, latency: float, bandwidth: float, algorithm: AlgorithmLike | Library
    ) -> object:
        sizes = np.append(_SIZES, size)
        if isinstance(algorithm, str | Algorithm):
            name, ask = short_name(algorithm), partial(estimate, algorithm)
        else:
            name, ask = algorithm.title, partial(estimate, self._collective.name, library=algorithm)
        results = [ask(ranks=ranks, size=sizes, network=each, **self._layout) for each in self._networks]
        own = self._own_network(latency, bandwidth, [result.cluster for result in results])
        results.append(ask(ranks=ranks, size=sizes, network=own))
        times, speeds = np.array([r.seconds for r in results]), np.array([r.busbw for r in results])

        every_time = np.concatenate([times.ravel(), *(run.seconds for run in self._runs)])
        every_time = every_time[every_time > 0] if every_time.any() else np.array([1e-6])
        fastest = max([speeds.max(), *(run.busbw.max() for run in self._runs if run.busbw is not None)])
        style.set_axis(self._time, "y", "time", *style.decades(every_time.min(), every_time.max()))
        style.set_axis(self._busbw, "y", "bandwidth", 0, style.round_up(fastest * 1.02 or 1e9), log=False)
        for axes, values in [(self._time, times), (self._busbw, speeds)]:
            for curve, row in zip(self._curves[axes], values, strict=True):
                curve.set_data(_SIZES, row[:-1])
            self._dots[axes].set_offsets([(size, value) for value in values[:, -1]])
        for cursor in self._cursors:
            cursor.set_xdata([size, size])
        self._labels.place(
            zip((shorten(name, 16) for name in self._names), speeds[:, -2], self._colours, strict=True)
        )

        self._heading.set_text(f"At {format_size(size)}: latency (solid), then transfer and adding (faint)")
        slowest = times[:, -1].max() or 1.0
        for result, (waiting, moving), total in zip(results, self._bars, self._totals, strict=True):
            share = result.latency[-1] / (result.seconds[-1] or 1.0)
            length = result.seconds[-1] / slowest
            waiting.set_width(share * length)
            moving.set(x=share * length, width=(1 - share) * length)
            total.set_x(length + 0.015)
            total.set_text(f"{format_time(result.seconds[-1])}, {share:.0%} latency")
        return self._caption(results, name)

    def _own_network(self, latency: float, bandwidth: float, clusters: list[Cluster]) -> NetworkLike:
        """Your link joins nodes like those of the first network, so that only the link differs."""
        link = Link(latency=latency, bandwidth=bandwidth)
        model = next((cluster for cluster in clusters if not cluster.fabric.in_node), None)
        if model is None:
            return replace(link, in_node=True) if clusters else get_network(link, **self._layout)
        cluster = model.with_fabric(link)
        return cluster if cluster.ranks_per_node > 1 else replace(cluster, inside=link)

    def _caption(self, results: list[Estimate], name: str) -> markup.Markup:
        """Also marks the picture, where the caption has something that must not be missed."""
        judgement, doubts = _judgement(results), dict[str, str]()
        for network, result in zip(self._names, results, strict=True):
            doubts = {caution: f"{network}: {caution}" for caution in result.cautions} | doubts
        wrong = [] if judgement.correct else [judgement.warning]
        self._warning.set_text(f"✗ {shorten(name)} is wrong" if wrong else DOUBTFUL * bool(doubts))
        not_nccl = any(result.notes for result in results)
        by_nccl = isinstance(results[0].library, Nccl)
        self._remark.set_text("As NCCL would run it" if by_nccl else NOT_NCCL * not_nccl)
        hint = "NCCL has its own algorithms and protocols. For its time, choose NCCL in the menu."
        notes = [judgement.warning * judgement.correct, hint * not_nccl]
        rows = [
            (network, str(result.choice[-1]).rpartition("/")[2], result.setting)
            for network, result in zip(self._names, results, strict=True)
        ]
        method = "closed forms" if all(r.exact for r in results) else "approximate closed forms"
        by = "" if by_nccl else f" by {method}"
        summary = f"Modelled{by} for {self._collective.name}, {name}. Unfold for the topology."
        table = markup.table(["network", "algorithm at this size", "topology"], rows, align="lll")
        return markup.join(
            [
                warnings_card([*wrong, *doubts.values()], bad=bool(wrong)),
                *(markup.paragraph(note, faint=True) for note in notes if note),
                markup.folded(summary, table),
            ]
        )


def _menu_entry(library: LibraryLike) -> tuple[str, Library]:
    found = get_library(library)
    return found.title, found


def _judgement(results: list[Estimate]) -> Judgement:
    """At the chosen size and at the largest, since checking the whole curve would hold up the sliders."""
    found: list[Judgement] = []
    for result in results:
        if own := result.unproved:
            for length in lengths_of(own, result.ranks, result.size[[-1, -2]]):
                found += judge_each(own, result.ranks, [length]).values()
    worst = gravest(found)
    return replace(worst, caveat=f"{worst.name} was checked at this size and at the largest." * bool(found))


def _is_link(network: NetworkLike) -> bool:
    """A link is kept as it is, since it gains nodes and a link inside them only when it is used."""
    return isinstance(network, Link) or (isinstance(network, str) and canonical(network) in LINKS)


def _ranks(value: Any) -> int:
    return whole_number(value, "ranks", least=2, most=MAX_RANKS)


def _measured_collective(runs: list[Any]) -> str:
    return next((run.collective for run in runs if run.collective in CLASSIC_COLLECTIVES), "allreduce")
