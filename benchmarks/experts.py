"""Mixtures of experts against transformers and published measurements.

./run python benchmarks/experts.py [weights] [exchanges] [tokens] [calibrate]

All but `weights` read measured/ in the folder that COLLVIZ_REFERENCE_DATA names. `calibrate` prints the figures for
costs/libraries/deepep.py and inference/experts.py.
"""

import json
import sys
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from inference_accuracy import BITS, MEASURED, fitted, grouped, role, rows_of, show

import collviz as cv
from collviz.cli.output import print_table
from collviz.costs.libraries import deepep
from collviz.inference import experts
from collviz.models.architectures import get_architecture
from collviz.models.published import PUBLISHED

NETWORKS = {"h100": "dgx-h100", "h200": "dgx-h200", "b200": "dgx-b200", "gb200": "gb200-nvl72"}
# Its layers of linear attention are not modelled, so its config is refused.
REFUSED = "Qwen3.5-397B-A17B"


class Sending(NamedTuple):
    """One measured dispatch and combine."""

    gpu: str
    ranks: int
    tokens: int
    hidden: int
    top_k: int
    experts: int
    seconds: tuple[float, float]

    @property
    def calibrates(self) -> bool:
        """One GPU of each generation, and the smallest table that leaves a node."""
        return self.gpu in ("h100", "b200") or (self.gpu, self.ranks) == ("h200", 16)


@cache
def sendings() -> list[Sending]:
    """DeepEP's own table is of DeepSeek-V3's shape, which has 256 experts."""
    return [
        Sending(
            row["system"].removesuffix("_sxm"),
            *(int(row[key] or 256) for key in ("ranks", "tokens_per_rank", "hidden", "top_k", "experts")),
            (float(row["dispatch_us"]) / 1e6, float(row["combine_us"]) / 1e6),
        )
        for row in rows_of("collectives/deepep_low_latency")
    ]


@cache
def cluster_of(gpu: str) -> Any:
    """Assumed: an H800 is an H100 with 400 GB/s of NVLink in place of 900."""
    cluster = cv.get_network(NETWORKS.get(gpu, "dgx-h100"))
    narrow = cluster.inside.adjusted(bandwidth=cluster.inside.bandwidth * 4 / 9)
    return replace(cluster, inside=narrow) if gpu == "h800" else cluster


def exchange_ratios(
    measured: list[Sending], calibration: deepep.Calibration = deepep.CALIBRATED
) -> np.ndarray:
    """Modelled over measured, with a column for dispatch and one for combine."""
    modelled = []
    for one in measured:
        cluster, shape = cluster_of(one.gpu), {key: getattr(one, key) for key in Sending._fields[2:-1]}
        modelled.append(deepep.exchange(cluster, cluster.gpu, one.ranks, **shape, calibration=calibration))
    return np.array(modelled) / [one.seconds for one in measured]


class Run(NamedTuple):
    """One measured deployment. `context` is the mean over its decode steps."""

    model: str
    gpu: str
    library: str
    weights: str
    ranks: int
    expert: int
    batch: int
    prompt: int
    context: int
    seconds: float

    @property
    def light(self) -> bool:
        return self.batch <= 16 and self.prompt <= 1024

    @property
    def calibrates(self) -> bool:
        """One model with latent attention and two without, each on one GPU."""
        return self[:2] in [("DeepSeek-V3", "b200"), ("gpt-oss-120b", "b200"), ("MiniMax-M2.5", "h100")]

    def estimate(self) -> Any:
        """With plain arguments alone. gpt-fast is no serving engine, and is held against the default."""
        load: dict[str, Any] = {
            key: getattr(self, key) for key in ("gpu", "ranks", "expert", "batch", "context")
        }
        engine = self.library.replace("gpt-fast", "vllm")
        return cv.estimate_inference(
            model_of(self.model), weight_bits=BITS.get(self.weights), engine=engine, **load
        )


@cache
def model_of(name: str) -> Any:
    config = json.loads((MEASURED / "inference/model_shapes.json").read_text())[name]
    return get_architecture(config)


@cache
def runs(refused: bool = False) -> list[Run]:
    """One row, whose degrees contradict each other, is left out."""
    return [
        Run(
            row["model"].removesuffix("-FP8"),
            row["system"].removesuffix("_sxm"),
            row["library"],
            row["weights"],
            *(int(row[key]) for key in ("tp", "moe_ep", "batch", "input_tokens")),
            int(row["input_tokens"]) + int(row["output_tokens"]) // 2,
            float(row["tpot_ms"]) / 1e3,
        )
        for row in rows_of("inference/inference_moe")
        if (row["model"] == REFUSED) == refused and row["attention_dp"] in ("", "1")
    ]


def token_ratios(measured: list[Run]) -> np.ndarray:
    return np.array([run.estimate().decode.seconds / run.seconds for run in measured])


def weights() -> None:
    """Every built-in at full size. transformers knows Kimi-K2's layers as DeepSeek-V3's."""
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    rows = []
    for name, (config, _) in PUBLISHED.items():
        fields = {key: value for key, value in config.get("text_config", config).items() if value is not None}
        fields["model_type"] = fields["model_type"].replace("kimi_k2", "deepseek_v3")
        fields.pop("quantization_config", None)
        with torch.device("meta"):
            theirs = AutoModelForCausalLM.from_config(AutoConfig.for_model(**fields, pad_token_id=0))
        model, counted = get_architecture(name), sum(weight.numel() for weight in theirs.parameters())
        rows.append([name, f"{model.parameters:,}", f"{counted:,}", f"{model.active_parameters / 1e9:.1f}"])
    print_table(["model", "parameters", "in transformers", "billions active"], rows)


def exchanges() -> None:
    for name, ratios in zip(deepep.Exchange._fields, exchange_ratios(sendings()).T, strict=True):
        show(name, grouped(sendings(), ratios, lambda one: (role(one), one.gpu, one.ranks)))


def tokens() -> None:
    light = [run for run in runs() if run.light]
    ratios = token_ratios(light)
    show("model and GPU", grouped(light, ratios, lambda run: (role(run), run.model, run.gpu)))
    for column in ("ranks", "library", "weights", "batch"):
        show(column, grouped(light, ratios, lambda run, column=column: (getattr(run, column),)))
    show("experts", grouped(light, ratios, lambda run: ("spread" if run.expert > 1 else "sliced",)))
    show("light loads", grouped(light, ratios, lambda run: (role(run),)) | {("all",): ratios - 1})
    print("Nine in ten are {:.2f} to {:.2f} times the model's.".format(*np.percentile(1 / ratios, [5, 95])))
    refused = sum(run.light for run in runs(refused=True))
    errors = [*abs(ratios - 1), *[np.inf] * refused]
    print(f"With {REFUSED}'s {refused} runs counted as misses, the median is {np.median(errors):.0%}.")
    heavy = [run for run in runs() if not run.light]
    show("heavier loads", {("all",): token_ratios(heavy) - 1})


def calibrate() -> None:
    some, scale = [one for one in sendings() if one.calibrates], np.array(deepep.CALIBRATED)
    found = fitted(
        lambda x: exchange_ratios(some, deepep.Calibration(*x * scale)).ravel(), np.ones(len(scale))
    )
    print({name: f"{x:.3g}" for name, x in zip(deepep.Calibration._fields, found * scale, strict=True)})

    def ratios_for(microseconds: np.ndarray) -> np.ndarray:
        with patch.object(experts, "OVERHEADS", experts.Overheads(*microseconds / 1e6)):
            return token_ratios([run for run in runs() if run.light and run.calibrates])

    print(
        dict(zip(experts.Overheads._fields, fitted(ratios_for, [10, 10]).round(1).tolist(), strict=True)),
        "µs",
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (weights, exchanges, tokens, calibrate)}
    for name in sys.argv[1:] or ["weights", "exchanges", "tokens"]:
        parts.get(name, lambda: sys.exit(__doc__))()
