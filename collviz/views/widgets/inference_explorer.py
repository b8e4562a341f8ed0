"""The strategy explorer: an inference estimate under menus and sliders."""

from __future__ import annotations

from typing import Any, Unpack

from collviz.basics.report import Strong
from collviz.basics.wording import count
from collviz.hardware.gpus import GPUS, Gpu, get_gpu
from collviz.hardware.presets import NetworkLike, NetworkOptions
from collviz.inference.engines import ENGINES, Engine, get_engine
from collviz.inference.estimates import ALT, InferenceEstimate, estimate_inference
from collviz.inference.findings import findings
from collviz.inference.phases import EXPERT_PARTS, PARTS
from collviz.models.architecture import Architecture
from collviz.models.architectures import NAMES, ModelLike, get_architecture, named_architecture
from collviz.views.card import body
from collviz.views.figures import style
from collviz.views.figures.inference import INCHES, InferenceChart
from collviz.views.widgets import controls
from collviz.views.widgets.slider_figure import SliderFigure

_USUAL, _GIVEN = "usual", "given"
# Of a weight and of a number in the KV cache. None leaves it to the model's config.
_Bits = tuple[int | None, int | None]
_PRECISIONS: list[_Bits] = [(None, None), (8, None), (8, 8), (4, None), (4, 8)]
# Of a mixture: `expert` and `tensor`. _ALL stands for all the ranks, however many the slider gives.
_Layout = tuple[int, int]
_ALL = 0
_LAYOUTS = {
    "sliced over the ranks": (1, _ALL),
    "whole, with attention split": (_ALL, _ALL),
    "whole, with copies of attention": (_ALL, 1),
}
_NETWORKS = {
    "the GPU's usual node": _USUAL,
    "NVLink 3, 8 GPUs to a node": "dgx-a100",
    "NVLink 4, 8 GPUs to a node": "dgx-h100",
    "NVLink 5, 8 GPUs to a node": "dgx-b200",
    "NVLink 5, 72 GPUs to a rack": "gb200-nvl72",
    "PCIe 4, one node": "pcie4",
    "PCIe 5, one node": "pcie5",
    "InfiniBand NDR, 1 GPU to a node": "infiniband-ndr",
    "RoCE 100G, 1 GPU to a node": "roce-100g",
    "TCP 25G, 1 GPU to a node": "tcp-25g",
}


def explore_inference(
    model: ModelLike = "qwen2.5-72b",
    *,
    gpu: Gpu | str | None = None,
    ranks: int | None = None,
    batch: int = 1,
    context: int = 2048,
    weight_bits: int | None = None,
    kv_bits: int | None = None,
    engine: Engine | str = "vllm",
    expert: int = 1,
    tensor: int | None = None,
    popular: float | None = None,
    network: NetworkLike = None,
    **options: Unpack[NetworkOptions],
) -> InferenceExplorer:
    """Where a token's time goes under each allreduce strategy, and a map of the winner, with sliders.

    The arguments are as in `estimate_inference`, and set where the controls start. If `model` is a mixture of
    experts, two more controls choose where its experts lie, and how popular one of them is.
    """
    load: dict[str, Any] = {"ranks": ranks, "batch": batch, "context": context, "engine": engine}
    load |= {"expert": expert, "tensor": tensor, "popular": popular}
    start = estimate_inference(
        model, gpu=gpu, network=network, weight_bits=weight_bits, kv_bits=kv_bits, **load, **options
    )
    return InferenceExplorer(start, (weight_bits, kv_bits), own_network=network is not None or bool(options))


def _precision(weight_bits: int | None, kv_bits: int | None) -> str:
    given = [f"{bits}-bit {what}" for bits, what in [(weight_bits, "weights"), (kv_bits, "KV cache")] if bits]
    return ", ".join(given) or "the model's own"


def _with_attention(model: Architecture) -> str:
    if model.latent:
        return f"{model.name}: latent attention"
    # ChatGLM2's config calls its two shared heads multi-query.
    multi_query = model.kv_heads == 1 or model.family == "chatglm2"
    kind = (
        "multi-head" if model.kv_heads == model.heads else "multi-query" if multi_query else "grouped-query"
    )
    return f"{model.name}: {kind}, {count(model.kv_heads, 'KV head')}"


def _expert_controls(start: InferenceEstimate) -> dict[str, Any]:
    if not start.model.experts:
        return {}
    ranks, expert, tensor, popular = start.spread
    layout = _ALL if expert == ranks > 1 else expert, _ALL if tensor == ranks else tensor
    own = {} if layout in _LAYOUTS.values() else {f"as given: expert={expert}, tensor={tensor}": layout}
    shares = sorted({0.5, 0.75, 1.0, popular or 1.0})
    populars = {"none": None} | {f"takes {100 * share:g}% of the tokens": share for share in shares}
    return {
        "experts": controls.menu("experts", own | _LAYOUTS, layout),
        "popular": controls.menu("popular expert", populars, popular),
    }


class InferenceExplorer(SliderFigure):
    """`estimate` is the InferenceEstimate for the controls as they are."""

    inches, alt = INCHES, ALT

    def __init__(self, start: InferenceEstimate, bits: _Bits, *, own_network: bool) -> None:
        self.estimate = self._start_from = start
        engines = {engine.title: engine for engine in [*ENGINES.values(), start.engine]}
        precisions = {_precision(*pair): pair for pair in [*_PRECISIONS, bits]}
        # Only an explorer that starts on a mixture has the controls for one.
        listed = [model for model in map(named_architecture, NAMES) if model]
        listed = [model for model in listed if start.model.experts or not model.experts]
        models = {_with_attention(model): model for model in [*listed, start.model]}
        gpus = {gpu.title: gpu for gpu in [*GPUS.values(), start.gpu]}
        given = {f"as given: {start.cluster.name or 'your network'}": _GIVEN} if own_network else {}
        super().__init__(
            {
                "model": controls.menu("model", models, start.model),
                "ranks": controls.slider(
                    "ranks", controls.doublings(1, 64 if start.model.experts else 16), start.ranks
                ),
                "gpu": controls.menu("GPU", gpus, start.gpu),
                "batch": controls.slider("batch", controls.doublings(1, 1024), start.batch),
                "network": controls.menu("interconnect", given | _NETWORKS),
                "context": controls.slider("context", controls.doublings(16, 131_072), start.context),
                "engine": controls.menu("engine", engines, start.engine),
                "bits": controls.menu("precision", precisions, bits),
                **_expert_controls(start),
            }
        )

    def set(self, **values: Any) -> None:
        """Move controls from Python, as in `set(gpu="a100", batch=64)`."""
        if values.get("model") == self._start_from.model.name:
            values["model"] = self._start_from.model
        for name, find in (("model", get_architecture), ("gpu", get_gpu), ("engine", get_engine)):
            if name in values and values[name] not in [label for label, _ in self._controls[name].options]:
                values[name] = find(values[name])
        super().set(**values)

    def build(self, figure: style.ShownFigure, theme: style.Theme) -> None:
        self._chart = InferenceChart(figure, theme, EXPERT_PARTS if self._start_from.model.experts else PARTS)
        self.all_moving(self._chart.artists)

    def update(
        self,
        model: Architecture,
        gpu: Gpu,
        network: str,
        ranks: int,
        bits: _Bits,
        experts: _Layout = (1, _ALL),
        popular: float | None = None,
        **load: Any,
    ) -> object:
        if model.experts:
            load |= {"expert": experts[0] or ranks, "tensor": experts[1] or ranks, "popular": popular}
        chosen = self._start_from.with_ranks(ranks).cluster if network == _GIVEN else network
        self.estimate = estimate_inference(
            model,
            gpu=gpu,
            ranks=ranks,
            weight_bits=bits[0],
            kv_bits=bits[1],
            network=None if network == _USUAL else chosen,
            **load,
        )
        self._chart.show(self.estimate)
        return body([*map(Strong, self.estimate.warnings), *findings(self.estimate)])
