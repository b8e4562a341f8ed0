"""The bucket explorer: a model's buckets, its step on two lanes, and the step time at every cap."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import Any

from collviz.basics.errors import InputError
from collviz.basics.report import Aside, Part, Report
from collviz.basics.units import Quantity, whole_number
from collviz.hardware.cluster import MAX_RANKS, Cluster
from collviz.hardware.presets import NetworkLike, place
from collviz.training.ddp.comparison import compared, label_of, nodes_of
from collviz.training.ddp.curve import Tuning, caps_for
from collviz.training.ddp.overlap import Overlap, Switches
from collviz.training.ddp.packing import format_cap, parse_cap
from collviz.training.ddp.tuning import tune
from collviz.training.profiles import profiling
from collviz.training.profiles.profile import Profile, noted
from collviz.views.card import body, card
from collviz.views.figures import style
from collviz.views.figures.bucket_lanes import Lanes, Packing
from collviz.views.figures.cap_curve import CapCurve
from collviz.views.widgets import controls
from collviz.views.widgets.entrants import as_list, distinct, shorten
from collviz.views.widgets.slider_figure import SliderFigure

MAX_NETWORKS = 6
_USUAL = ("roce-100g", "tcp-25g", "infiniband-ndr", "dgx-h100")
# The slider's first two stops are not numbers: whichever cap is best, and DDP's default.
_BEST_STOP, _DEFAULT_STOP = -2, -1


def explore_buckets(
    model: profiling.ModelLike | Tuning = "gpt-2",
    inputs: Any = None,
    loss_fn: profiling.LossFunction | None = None,
    *,
    network: NetworkLike | Sequence[NetworkLike] = None,
    ranks: int | None = None,
    cap_mb: Quantity | None = None,
    **options: Any,
) -> BucketExplorer:
    """Buckets, overlap and step time under sliders, with the networks compared below.

    model: as for `profile`; it heads a menu of the built-in shapes. A result of `tune` also brings its network,
        its switches and its measured points.
    network: one or several, for the menu and the comparison. `options` are those of `tune`.
    """
    if "verify" in options:
        raise InputError("For measured points, give explore_buckets the result of cv.tune(..., verify=True).")
    tuned = model if isinstance(model, Tuning) else None
    source = tuned.profile if tuned else profiling.find(model, inputs, loss_fn)
    how = {key: options.pop(key, None) for key in profiling.OPTIONS}
    if network is None and {"latency", "bandwidth"} <= options.keys():
        network = place(None, 1, {key: options.pop(key) for key in ("latency", "bandwidth")})[0].fabric  # type: ignore[arg-type]
    networks = as_list(_USUAL if network is None else network)
    if not 0 < len(networks) <= MAX_NETWORKS:
        raise InputError(f"The explorer shows from 1 to {MAX_NETWORKS} networks, not {len(networks)}.")
    clusters = [_cluster(network, options) for network in [tuned] * bool(tuned) + networks]
    own = profiling.profiles_on(clusters, source, inputs, loss_fn, **how)
    others = [profiling.profiles_on(clusters, name, gpu=how["gpu"]) for name in profiling.SHAPES]
    models = [own, *(other for other in others if str(other[0]) != str(own[0]))]
    if "nodes" in options:
        first = tune(own[0], network=networks[0], ranks=ranks, **options)
        ranks, options["ranks_per_node"] = first.ranks, first.ranks // options.pop("nodes")
    return BucketExplorer(models, tuned, networks, ranks, cap_mb, options)


class BucketExplorer(SliderFigure):
    inches = (8.6, 4.8)
    alt = (
        "A model's gradients in their buckets, the modelled timeline of a step, and step time against the cap"
    )

    def __init__(
        self,
        profiles: list[list[Profile]],
        tuned: Tuning | None,
        networks: list[NetworkLike],
        ranks: int | None,
        cap_mb: Quantity | None,
        options: dict[str, Any],
    ) -> None:
        options = (asdict(tuned._overlap.switches) if tuned else {}) | options
        compress, accumulation = options.pop("compress", False), options.pop("accumulation", 1)
        self._options = options
        self._networks = [tuned] * bool(tuned) + networks
        self._names = distinct(shorten(_name(network), 40) for network in self._networks)
        self._tuning = lru_cache(maxsize=256)(self._tune)
        # Each model has a profile for each network's GPU. The first stands for them in the menu.
        self._profiles = {each[0]: each for each in profiles}
        models = dict(zip(distinct(shorten(p.name, 40) for p in self._profiles), self._profiles, strict=True))
        ranks = (tuned.ranks if tuned else 16) if ranks is None else ranks
        caps = [_BEST_STOP, _DEFAULT_STOP, *{cap for each in self._profiles for cap in caps_for(each)}]
        super().__init__(
            {
                "model": controls.menu("model", models),
                "network": controls.menu("network", {name: index for index, name in enumerate(self._names)}),
                "cap_mb": controls.slider("cap", caps, cap_mb, _label, _stop),  # type: ignore[arg-type]
                "ranks": controls.slider("ranks", controls.doublings(2, 16_384), ranks, read=_ranks),
                "accumulation": controls.slider("accumulation", controls.doublings(1, 32), accumulation),
                "compress": controls.tick_box("send float16", bool(compress)),
            }
        )

    def build(self, figure: style.ShownFigure, theme: style.Theme) -> None:
        self._packing = Packing(figure, (0.09, 0.835, 0.87, 0.105), theme)
        self._lanes = Lanes(figure, (0.09, 0.59, 0.87, 0.115), theme)
        self._curve = CapCurve(figure, (0.09, 0.095, 0.65, 0.365), theme)
        self.all_moving([*self._packing.artists, *self._lanes.artists, *self._curve.artists])

    def update(
        self, model: Profile, network: int, cap_mb: float, ranks: int, accumulation: int, compress: bool
    ) -> object:
        tunings = [
            self._tuning(model, index, ranks, accumulation, compress) for index in range(len(self._names))
        ]
        tuning = tunings[network]
        cap = tuning.best_cap_mb if cap_mb == _BEST_STOP else _cap(cap_mb)
        overlap, step = tuning._overlap, tuning.step(cap)
        self._packing.show(tuning.profile, overlap.layout(cap))
        # One time axis for most caps, so that the step can be seen to shrink and grow.
        self._lanes.show(step, max(step.seconds, tuning.curve[-1].seconds, tuning.default_seconds))
        self._curve.show(tuning, tuning.trials if tuning.trial_setting == tuning.setting else ())
        self._curve.point_at(cap)
        # A calibration holds only for the ranks that it was made on.
        alike = [
            (name, other)
            for name, other in zip(self._names, tunings, strict=True)
            if other.ranks == tuning.ranks
        ]
        together = compared(alike)
        parts: list[Part] = [Aside(tuning.basis)]
        if len(alike) > 1:
            parts += [together.table(), together.explanations()]
        parts += noted(note for note in together.notes if note not in tuning.warnings)
        return card(Report("", parts, tuning.warnings)) if tuning.warnings else body(parts)

    def _tune(self, model: Profile, index: int, ranks: int, accumulation: int, compress: bool) -> Tuning:
        model, network = self._profiles[model][index], self._networks[index]
        options: dict[str, Any] = self._options | {"accumulation": accumulation, "compress": compress}
        if not isinstance(network, Tuning):
            return tune(model, network=network, ranks=ranks, **options)
        known = network._overlap
        switches = Switches(**{name: options[name] for name in asdict(known.switches)})
        same = (
            model is known.profile
            and (ranks == network.ranks or not known.costs.cluster)
            and switches == known.switches
        )
        return network if same else Tuning(Overlap(model, known.costs.for_another(model, ranks), switches))


def _cluster(network: NetworkLike | Tuning, options: dict[str, Any]) -> Cluster | None:
    return network._overlap.costs.cluster if isinstance(network, Tuning) else nodes_of(network, options)


def _name(network: NetworkLike | Tuning) -> str:
    if not isinstance(network, Tuning):
        return label_of(network)
    costs = network._overlap.costs
    return label_of(costs.cluster) if costs.cluster else f"calibrated, always {costs.ranks} ranks"


def _cap(stop: float) -> float | None:
    return None if stop == _DEFAULT_STOP else stop


def _label(stop: float) -> str:
    return "best" if stop == _BEST_STOP else format_cap(_cap(stop))


def _stop(value: Quantity | None) -> float:
    if value == "best":
        return _BEST_STOP
    return _DEFAULT_STOP if (cap := parse_cap(value)) is None else cap


def _ranks(value: Any) -> int:
    return whole_number(value, "ranks", most=MAX_RANKS)
