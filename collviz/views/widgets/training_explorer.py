"""The layout explorer: a training step's player under sliders."""

from __future__ import annotations

import base64
import sys
from typing import Any

import anywidget
import ipywidgets
import traitlets

from collviz.basics.errors import CollvizError
from collviz.basics.units import format_time, parse_bandwidth
from collviz.basics.wording import join
from collviz.hardware.presets import NetworkOptions
from collviz.models.architecture import Architecture
from collviz.models.architectures import ARCHITECTURES, ModelLike
from collviz.training.parallel.estimates import PARTS, TrainingEstimate, cautions, estimate_training
from collviz.views import markup
from collviz.views.player import page
from collviz.views.player.still import inline_svg, still
from collviz.views.reopened import OutlivesKernel
from collviz.views.storyboard.step.assembly import assemble_step
from collviz.views.storyboard.view import View
from collviz.views.widgets import controls

_OPENING = {"ranks": 16, "pipeline": 4, "zero": 1, "global_batch": 32}
_CLUSTERS = ["a100-40gb", "dgx-a100", "dgx-h100", "dgx-h200", "dgx-b200", "gb200-nvl72", "l40s", "aws-p5"]
_GIVEN = "as given"
_NICS = [0.0, *(gigabits * 1e9 / 8 for gigabits in (10, 25, 50, 100, 200, 400, 800, 1600))]
# Few enough for a move to be answered at once, and low enough for the controls to share the screen.
_SPANS, _HEIGHT = 3000, 345


def explore_training(model: ModelLike = "llama-3-8b", **keywords: Any) -> TrainingExplorer:
    """A training step and its memory, with sliders for the degrees, ZeRO's stage, the batch and the network.

    The arguments are as in `estimate_training`, and set where the controls start.
    """
    return TrainingExplorer(model, keywords or _OPENING)


class _LivePlayer(anywidget.AnyWidget):
    _esm = (
        f"{page.script(step=True)}{page.joined(['live'], 'js')}\nexport default {{ render: renderLive }};\n"
    )
    _css = page.style(step=True) + page.joined(["live"], "css")
    _data = traitlets.Unicode().tag(sync=True)
    problem = traitlets.Unicode().tag(sync=True)
    frame = traitlets.Int().tag(sync=True)


class TrainingExplorer(controls.Controlled, OutlivesKernel):
    """`estimate` is of the last setting that was possible, and `problem` says why the present one is not."""

    def __init__(self, model: ModelLike, keywords: dict[str, Any]) -> None:
        start = estimate_training(model, **keywords)
        job, layout, self._keywords = start.job, start.layout, keywords
        given = keywords.keys() & {"network", "gpu", *NetworkOptions.__annotations__}
        clusters = {name: name for name in [_GIVEN] * bool(given) + _CLUSTERS}
        schedules = {"GPipe": ("gpipe", 1), "1F1B": ("1f1b", 1)}
        schedules |= {f"interleaved × {n}": ("1f1b", n) for n in sorted({2, 4, layout.virtual_stages} - {1})}
        models = {shape.name: shape for shape in [*ARCHITECTURES.values(), job.model]}
        recomputing = {name: name for name in ("none", "selective", "full")}
        self._controls = {
            "model": controls.menu("model", models, job.model),
            "network": controls.menu("cluster", clusters, _GIVEN if given else "dgx-h100"),
            "schedule": controls.menu("schedule", schedules, (layout.schedule, layout.virtual_stages)),
            "recompute": controls.menu("recompute", recomputing, layout.recompute),
            "ranks": controls.slider("GPUs", controls.doublings(1, 4096), job.ranks),
            "tensor": controls.slider("tensor", controls.doublings(1, 16), layout.tensor),
            "pipeline": controls.slider("pipeline", controls.doublings(1, 16), layout.pipeline),
            "expert": controls.slider("expert", controls.doublings(1, 64), layout.expert),
            "bandwidth": controls.slider(
                "each NIC", _NICS, 0, _nic, lambda v: parse_bandwidth(v) if v else 0
            ),
            "zero": controls.slider("ZeRO", range(4), layout.zero),
            "global_batch": controls.slider("batch", controls.doublings(1, 8192), job.global_batch),
            "micro_batch": controls.slider("micro-batch", controls.doublings(1, 32), layout.micro_batch),
        }
        self._player = _LivePlayer()
        self._player.on_msg(self._answer)
        self._changed()
        for control in self._controls.values():
            control.style.description_width = "84px"
            control.layout = ipywidgets.Layout(width="calc(25% - 4px)", min_width="200px", margin="1px 2px")
            control.observe(self._changed, "value")
        rows = ipywidgets.Layout(flex_flow="row wrap", max_width="980px")
        sliders = ipywidgets.Box(list(self._controls.values()), layout=rows).add_class("cv-sliders")
        self.widget = ipywidgets.VBox([sliders, self._player])

    @property
    def problem(self) -> str:
        return str(self._player.problem)

    def _estimate(
        self, model: Architecture, network: str, schedule: tuple[str, int], bandwidth: float, **layout: Any
    ) -> TrainingEstimate:
        keywords: dict[str, Any] = self._keywords | layout | {"schedule": schedule[0]}
        # A control that does not apply is greyed out, and counts for nothing.
        keywords["virtual_stages"] = schedule[1] if layout["pipeline"] > 1 else 1
        keywords["expert"] = layout["expert"] if model.experts else 1
        self._controls["schedule"].disabled = layout["pipeline"] == 1
        self._controls["expert"].disabled = not model.experts
        if network != _GIVEN:
            dropped = {"gpu", *NetworkOptions.__annotations__}
            keywords = {key: keywords[key] for key in keywords.keys() - dropped} | {"network": network}
        if bandwidth:
            keywords["bandwidth"] = bandwidth
        return estimate_training(model, **keywords)

    def _changed(self, change: object = None) -> None:
        if self._held:
            return
        player = self._player
        with player.hold_sync():
            player.frame += 1
            try:
                estimate = self._estimate(**self.values)
                sketch = estimate.sketch(_SPANS)
                self._board, self.estimate = assemble_step(sketch, _HEIGHT), estimate
            except CollvizError as error:
                player.problem = f"✗ {error}"
                return
            # The sliders say what the setting is, and the estimate knows the time of a step that is cut short.
            self._board.title = sketch.title.removeprefix(f"{estimate.job.model}, ")
            self._board.subtitle = f"{format_time(estimate.seconds)}, modelled"
            self._board.note = " ".join([_shares(estimate), *sketch.notes, *cautions(estimate.job)])
            player.problem, player._data = "", page.data(self._board, View(), live=True)
        self._save_again()

    def _answer(self, _: object, asked: dict[str, int], buffers: object) -> None:
        if asked["frame"] == self._player.frame:
            self._player.send(page.openings(self._board, [asked["call"]]) | {"frame": asked["frame"]})

    def _saved_html(self) -> str:
        return markup.Markup(inline_svg(still(self._board, View()), None))

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        bundle = self.widget._repr_mimebundle_(**options) | {"text/plain": repr(self)}
        # A browser's Python would spend many seconds loading matplotlib for it.
        if sys.platform != "emscripten":
            from collviz.views.stills.paint import encoded

            bundle["image/png"] = base64.b64encode(encoded(still(self._board, View()), None, "png")).decode()
        return dict(bundle)

    def __repr__(self) -> str:
        return f"<An explorer of {self._board.title}: {self._board.subtitle}. Display it in a notebook.>"


def _nic(bandwidth: float) -> str:
    return controls.in_bits(bandwidth) if bandwidth else "as built"


def _shares(estimate: TrainingEstimate) -> str:
    largest = sorted(estimate.parts.items(), key=lambda part: -part[1])[:3]
    shares = [(PARTS[kind], seconds / estimate.seconds) for kind, seconds in largest]
    return f"Time goes to {join([f'{name} ({share:.0%})' for name, share in shares if share >= 0.01])}."
