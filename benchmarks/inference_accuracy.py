"""The inference model against published measurements: its allreduce strategies, and its time per token.

./run python benchmarks/inference_accuracy.py [strategies] [gb200] [tokens] [calibrate_strategies] [calibrate_engines]

It reads measured/ in the folder that COLLVIZ_REFERENCE_DATA names. The last two print the figures for
costs/libraries/serving.py, inference/engines.py and models/kernels.py.
"""

import csv
import json
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from scipy.optimize import least_squares

import collviz as cv
from collviz.cli.output import print_table
from collviz.costs.libraries.serving import CALIBRATED, Calibration
from collviz.inference.deployment import Deployment
from collviz.inference.engines import ENGINES, Engine, get_engine
from collviz.models import kernels

MEASURED = Path(os.environ.get("COLLVIZ_REFERENCE_DATA", Path(__file__).parents[2] / "shared")) / "measured"
KIB, MIB = 2**10, 2**20
BITS = {"fp8": 8, "int8": 8, "fp4": 4, "int4": 4}
LLAMA_2 = {"model_type": "llama", "vocab_size": 32000}
LLAMA_2_7B = {"hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32}


def rows_of(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((MEASURED / f"{name}.csv").read_text().splitlines()))


class Call(NamedTuple):
    """One measured allreduce. `normed` is whether its time includes the residual add and the norm."""

    strategy: str
    gpu: str
    engine: str
    ranks: int
    hidden: int
    normed: bool
    size: int
    seconds: float
    version: str = ""

    @property
    def calibrates(self) -> bool:
        """One GPU of each generation on 2 and 8 ranks, and the only table that has user buffers."""
        return self.normed or (self.gpu in ("a100", "h100", "b200") and self.ranks != 4)


def kernel_of(library: str, version: str, gpu: str, ranks: int, size: int) -> str | None:
    """The tables do not record the kernel. This is what the engine's own rule picks, where that is known."""
    if size >= 8 * MIB or ranks > (4 if gpu.startswith("gb") else 8):
        return None
    if library == "trtllm":
        # All its rules agree on one-shot below 512 KiB, and on leaving it above 128 tokens. 1.0 then calls NCCL.
        if size < 512 * KIB or (ranks == 2 and size <= MIB):
            return "one_shot"
        return "two_shot" if ranks == 8 and size > MIB and version != "1.0.0" else None
    if (library, version) == ("sglang", "0.5.14"):
        return None  # It has new kernels, whose rule was not found.
    if ranks == 2 or size < (512 if ranks == 4 else 256) * KIB:
        return "one_shot"
    # From 0.19, vLLM hands larger messages to PyTorch's symmetric memory. Its limit is known only for H100s.
    if library == "vllm" and tuple(map(int, version.split(".")[:2])) >= (0, 19):
        if gpu == "h100":
            return "symmetric" if ranks == 8 else "two_shot"
        return "two_shot" if size < MIB else "symmetric" if ranks == 8 and size >= 4 * MIB else None
    return "two_shot"


@cache
def calls() -> list[Call]:
    """A strategy of "default" is whatever the engine chose, at any size and in any version."""
    found = []
    for row in rows_of("collectives/allreduce_by_strategy"):
        strategy = row["strategy"].removeprefix("nccl_")
        if row["system"] == "h200_sxm" and strategy not in ("auto", "mnnvl"):
            hidden, size, seconds = int(row["hidden"]), int(row["bytes"]), float(row["microseconds"]) / 1e6
            found.append(Call(strategy, "h200", "tensorrt-llm", 8, hidden, True, size, seconds))
    for row in rows_of("collectives/custom_allreduce_graph"):
        gpu, ranks, size = row["system"].removesuffix("_sxm"), int(row["ranks"]), int(row["bytes"])
        if gpu not in ("l40s", "rtx_pro_6000_server"):
            kernel = kernel_of(row["library"], row["version"], gpu, ranks, size)
            engine, seconds = get_engine(row["library"]).name, float(row["microseconds"]) / 1e6
            found += [
                Call(name, gpu, engine, ranks, 4096, False, size, seconds, row["version"])
                for name in (kernel, "default")
                if name
            ]
    return found


@cache
def deployment_of(gpu: str, engine: str, ranks: int, hidden: int) -> Deployment:
    """A GB300 stands in as a GB200, which has the same links."""
    served = cv.estimate_inference(
        "llama-3-70b", gpu=gpu.replace("gb300", "gb200"), ranks=ranks, engine=engine
    )
    return Deployment(replace(served.model, hidden=hidden), served.gpu, served.cluster, ranks, served.engine)


def call_ratios(measured: list[Call], calibration: Calibration = CALIBRATED) -> np.ndarray:
    """Modelled over measured."""
    ratios, curves = np.zeros(len(measured)), defaultdict(list)
    for index, call in enumerate(measured):
        curves[call[:6]].append(index)
    for (strategy, *setting, normed), here in curves.items():
        deployment = replace(deployment_of(*setting), calibration=calibration)
        sizes = np.array([float(measured[index].size) for index in here])
        tokens = sizes / deployment.row_bytes
        names = deployment.winners(tokens) if strategy == "default" else [strategy] * len(sizes)
        costs = {name: deployment.call(name, tokens) for name in set(names)}
        for place, (index, name) in enumerate(zip(here, names, strict=True)):
            cost = costs[name]
            ratios[index] = (cost.seconds if normed else cost.allreduce)[place] / measured[index].seconds
    return ratios


class Run(NamedTuple):
    """One measured deployment. `context` is the mean over its decode steps."""

    model: str
    gpu: str
    library: str
    weights: str
    ranks: int
    batch: int
    prompt: int
    context: int
    source: str
    first_token: float | None
    seconds: float

    @property
    def light(self) -> bool:
        return self.batch <= 16 and self.prompt <= 1024

    @property
    def calibrates(self) -> bool:
        """Qwen3-32B is the one model that all three engines served, and only B200s have runs in 4 bits."""
        return self.light and (self.model, self.gpu) in [("Qwen3-32B", "h100"), ("Llama-3.1-70B", "b200")]

    def estimate(self, engines: dict[str, Engine] = ENGINES, context: int | None = None) -> Any:
        """gpt-fast is no serving engine, and is held against the default."""
        engine = engines["vllm" if self.library == "gpt-fast" else get_engine(self.library).name]
        load: dict[str, Any] = {"ranks": self.ranks, "batch": self.batch, "context": context or self.context}
        return cv.estimate_inference(
            models()[self.model], gpu=self.gpu, weight_bits=BITS.get(self.weights), engine=engine, **load
        )


@cache
def models() -> dict[str, Any]:
    configs = json.loads((MEASURED / "inference/model_shapes.json").read_text())
    configs["Llama-3.3-70B"] = configs["Llama-3.1-70B"]
    configs["Llama-2-70B"] = configs["Llama-3.1-70B"] | LLAMA_2
    configs["Llama-2-7B"] = LLAMA_2 | LLAMA_2_7B | {"num_attention_heads": 32}
    return {run.model: cv.estimate_inference(configs[run.model], ranks=1).model for run in runs()}


@cache
def runs() -> list[Run]:
    return [
        Run(
            row["model"].removesuffix("-Instruct"),
            row["system"].removesuffix("_sxm"),
            row["library"],
            row["weights"].replace("unstated", "bf16"),
            int(row["tp"]),
            int(row["batch"]),
            int(row["input_tokens"]),
            int(row["input_tokens"]) + int(row["output_tokens"]) // 2,
            row["source"],
            float(row["ttft_ms"]) / 1e3 if row["ttft_ms"] else None,
            float(row["tpot_ms"]) / 1e3,
        )
        for row in rows_of("inference/inference_dense")
    ]


def token_ratios(measured: list[Run], engines: dict[str, Engine] = ENGINES) -> np.ndarray:
    return np.array([run.estimate(engines).decode.seconds / run.seconds for run in measured])


def first_token_ratios() -> Iterator[tuple[Run, float]]:
    """TensorRT-LLM's guide times one prompt alone. Its builds use NCCL until they switch user buffers on."""
    for run in runs():
        if run.source.startswith("trtllm-guide") and run.first_token:
            buffers = run.weights == "fp8" and run.source.endswith(("user-buffers", "swiglu", "tuned"))
            prefill = run.estimate(context=run.prompt).prefill
            yield run, prefill["user_buffers" if buffers else "ring"].seconds / run.first_token


def grouped(
    cases: Iterable[Any], ratios: Iterable[float], key: Callable[[Any], Any]
) -> dict[Any, np.ndarray]:
    """The errors of each group, as shares of the measured time. A negative one means that the model is too quick."""
    groups = defaultdict(list)
    for case, ratio in zip(cases, ratios, strict=True):
        groups[key(case)].append(ratio - 1)
    return {name: np.array(errors) for name, errors in sorted(groups.items())}


def show(heading: str, groups: dict[Any, np.ndarray]) -> None:
    rows = [
        [", ".join(map(str, name)), len(e), f"{np.median(np.abs(e)):.0%}", f"{np.median(e):+.0%}"]
        for name, e in groups.items()
    ]
    print_table([heading, "cases", "median error", "median bias"], rows)


def role(case: Call | Run) -> str:
    return "calibrated" if case.calibrates else "left out"


def strategies() -> None:
    known = [call for call in calls() if call.strategy != "default"]
    ratios = call_ratios(known)
    show("strategy and GPU", grouped(known, ratios, lambda call: (call.strategy, call.gpu)))
    show("strategy and engine", grouped(known, ratios, lambda call: (role(call), call.strategy, call.engine)))
    chosen = [call for call in calls() if call.strategy == "default"]
    show(
        "the engine's own choice", grouped(chosen, call_ratios(chosen), lambda call: (call.engine, call.gpu))
    )


def own_trips() -> dict[tuple[str, ...], np.ndarray]:
    """Two-shot's errors in each of the GB200's tables, given the round trip that its own short one-shots show."""
    tables = defaultdict(list)
    for call in calls():
        if (call.gpu, call.ranks) == ("gb200", 4):
            tables[call.engine, call.version].append(call)

    def errors(table: list[Call]) -> tuple[str, np.ndarray]:
        short = [call for call in table if call.strategy == "one_shot" and call.size <= 64 * KIB]
        (trip,) = fitted(lambda x: call_ratios(short, CALIBRATED._replace(trip_blackwell=x[0])), [1])
        latency = deployment_of("gb200", "vllm", 4, 4096).cluster.inside.latency
        two = [call for call in table if call.strategy == "two_shot"]
        return f"{trip * latency * 1e6:.1f} µs", call_ratios(
            two, CALIBRATED._replace(trip_blackwell=trip)
        ) - 1

    found = {
        name: errors(table) for name, table in tables.items() if any(c.strategy == "two_shot" for c in table)
    }
    return {(*name, trip): errors for name, (trip, errors) in found.items()}


def gb200() -> None:
    two = [call for call in calls() if (call.strategy, call.gpu) == ("two_shot", "gb200")]
    show("two-shot on the GB200", grouped(two, call_ratios(two), lambda call: (call.engine, call.version)))
    own = own_trips()
    show("with each table's own round trip", own | {("all",): np.concatenate(list(own.values()))})


def against_band() -> np.ndarray:
    """For each run with a longer prompt that is given a band: -1 if it lies below it, 1 above, and 0 within."""
    longer = [(run, run.estimate().band) for run in runs() if run.prompt > 1024]
    return np.array([(run.seconds > band[1]) - (run.seconds < band[0]) for run, band in longer if band])


def tokens() -> None:
    served = [run for run in runs() if run.library != "gpt-fast"]
    light = [run for run in served if run.light]
    ratios = token_ratios(light)
    for column in ("ranks", "library", "weights", "batch"):
        show(column, grouped(light, ratios, lambda run, column=column: (role(run), getattr(run, column))))
    show("model and GPU", grouped(light, ratios, lambda run: (role(run), *run[:4])))
    show("all light loads", grouped(light, ratios, lambda run: (run.ranks,)) | {("all",): ratios - 1})
    for name, some in [("all", ratios), ("left out", ratios[[not run.calibrates for run in light]])]:
        low, high = np.percentile(1 / some, [5, 95])
        print(f"Nine in ten of {name} are {low:.2f} to {high:.2f} times the model's.")
    sides = against_band()
    print(
        f"Of {len(sides)} with longer prompts, {sum(sides > 0)} are above the band, and {sum(sides < 0)} below."
    )
    fast = [run for run in runs() if run.library == "gpt-fast"]
    show("gpt-fast on A100s", grouped(fast, token_ratios(fast), lambda run: (run.weights,)))
    show("gpt-fast's ranks", grouped(fast, token_ratios(fast), lambda run: (run.ranks,)))
    heavy = [run for run in served if not run.light]
    loads = grouped(heavy, token_ratios(heavy), lambda run: (max(run.batch, 16), max(run.prompt, 1024)))
    show("heavier: batch up to, prompt", loads)
    show(
        "first token",
        grouped(*zip(*first_token_ratios(), strict=True), lambda run: (run.weights, run.source)),
    )


def fitted(ratios_for: Callable[[np.ndarray], np.ndarray], start: Iterable[float]) -> np.ndarray:
    """Least squares on the logarithms, with errors beyond a tenth weighed less."""
    return least_squares(
        lambda x: np.log(ratios_for(x)),
        list(start),
        bounds=(0, np.inf),
        loss="soft_l1",
        f_scale=0.1,
        x_scale="jac",
    ).x


def fitted_engines(light: list[Run]) -> tuple[dict[str, Engine], float]:
    """SGLang was measured at one light batch only, so its time in a layer is taken to be vLLM's."""
    # Where requests queue for seconds, the KV cache is full, and the batch that runs is not the one stated.
    light = [run for run in light if (run.first_token or 0) < 5]

    def engines_for(x: np.ndarray) -> dict[str, Engine]:
        vllm, tensorrt, *sequences, skew, _ = x.tolist()
        return {
            name: engine._replace(layer=tensorrt if engine.fuses else vllm, sequence=sequence, skew=skew)
            for (name, engine), sequence in zip(ENGINES.items(), sequences, strict=True)
        }

    def ratios_for(x: np.ndarray) -> np.ndarray:
        with patch.object(kernels, "PACKED_SHARE", x[-1]):
            return token_ratios(light, engines_for(x))

    figures = fitted(ratios_for, [15, 10, 80, 80, 80, 1.5, 0.8]).round(2)
    return engines_for(figures), figures[-1]


def calibrate_strategies() -> None:
    some = [call for call in calls() if call.calibrates and call.strategy not in ("default", "nccl")]
    # Two-shot took longer for this message than for one of ten times the size. It is scored, but not fitted.
    some = [call for call in some if (call.strategy, call.size) != ("two_shot", 253_952)]
    # The table of forced kernels is short, so each of its rows counts ten times.
    some += [call for call in some if call.normed] * 9
    figures = fitted(lambda x: call_ratios(some, Calibration(*x)), CALIBRATED)
    print({name: float(f"{x:.3g}") for name, x in zip(Calibration._fields, figures, strict=True)})


def calibrate_engines() -> None:
    engines, packed = fitted_engines([run for run in runs() if run.calibrates])
    print(*(repr(engine) for engine in engines.values()), f"PACKED_SHARE = {packed:.2f}", sep="\n")

    print("Each pair of model and GPU, with the engines calibrated on the other three:")
    light = [run for run in runs() if run.light and run.library != "gpt-fast"]
    errors = {}
    for pair in sorted({run[:2] for run in light}):
        engines, _ = fitted_engines([run for run in light if run[:2] != pair])
        # An engine or a precision that only this pair has cannot be calibrated without it.
        own = [run for run in light if run[:2] == pair and run.library != "sglang" and run.weights != "fp4"]
        errors[pair] = token_ratios(own, engines) - 1
    show("left out", errors)


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (strategies, gb200, tokens, calibrate_strategies, calibrate_engines)
    }
    for name in sys.argv[1:] or ["strategies", "gb200", "tokens"]:
        parts.get(name, lambda: sys.exit(__doc__))()
