"""The inference strategies measured side by side, and the GPU model against rules and logs from elsewhere.

./run python benchmarks/inference.py [strategies] [crossover] [logs] [published]

`logs` reads the folder that COLLVIZ_REFERENCE_DATA names. Without it, it uses the one table that collviz ships.
"""

import math
import os
import sys
from pathlib import Path

import numpy as np

import collviz as cv
from collviz.basics.units import format_size, format_time
from collviz.cli.output import print_table
from collviz.measurements.logs.samples import sample_log

KIB, MIB = 2**10, 2**20
MODEL = "llama-3-70b"
SHOWN_SIZES = [16 * KIB, 512 * KIB, 8 * MIB, 32 * MIB, 1024 * MIB]
# Single-node allreduce logs with a wide sweep of sizes, each with the nearest GPU that the model has.
LOGS = {
    "dgx-h100x8": "h100",
    "aws-p5-h100-01node-mpirun-prefix": "h100",
    "h100cluster-01node-8gpu": "h100",
    "h100cluster-01node-4gpu": "h100",
    "h100x4-nvswitch-newest-format": "h100",
    "h100x4-nvswitch-symmetric-buffers": "h100",
    "alps-gh200-cxi-001node": "h100",
    "azure-a100-01node": "a100",
    "a100x8-old-format-size0": "a100",
    "a100pcie-x2-p2p-external-gpu": "a100-pcie",
}


def strategies() -> None:
    for ranks in (2, 4):
        with cv.World(ranks, distributed=True) as world:
            bench = cv.bench_strategies(world, tokens=[1, 16, 256, 2048], repeats=31)
        print(f"\nProduct, allreduce, residual add and norm, {bench.kind}: {bench.setting}")
        rows = [
            [
                format_size(ring.bytes),
                format_time(ring.seconds),
                *(f"{t.seconds / ring.seconds:.2f}×" for t in rest),
            ]
            for ring, *rest in bench.by_tokens().values()
        ]
        print_table(["message", *bench.strategies], rows)


def crossover() -> None:
    print("\nOne-shot is chosen below")
    rows = []
    for ranks in (2, 4, 8):
        a100, h100 = (
            cv.estimate_inference(MODEL, gpu=gpu, ranks=ranks).crossover for gpu in ("a100", "h100")
        )
        rows.append([ranks, *("always" if n == math.inf else format_size(n) for n in (a100.modelled, *h100))])
    print_table(["ranks", "A100, modelled", "H100, modelled", "TensorRT-LLM", "vLLM"], rows)


def logs() -> None:
    folder = Path(os.environ.get("COLLVIZ_REFERENCE_DATA", Path(__file__).parents[2] / "shared")) / "logs"
    runs = {name: cv.read_logs(path)[0] for name in LOGS if (path := folder / f"{name}.txt").exists()}
    rows = []
    for name, run in (runs or {"dgx-h100x8": sample_log("dgx-h100")}).items():
        modelled = cv.estimate_inference(MODEL, gpu=LOGS[name], ranks=run.ranks).allreduce_seconds(run.sizes)
        pairs = {
            n: f"{m * 1e6:,.0f} / {t * 1e6:,.0f}"
            for n, m, t in zip(run.sizes, modelled, run.seconds, strict=True)
        }
        errors = (modelled / run.seconds - 1)[run.sizes >= 8 * KIB]
        spread = f"{np.median(np.abs(errors)):.0%}", f"{max(errors, key=abs):+.0%}"
        rows.append([name, f"{run.ranks} × {LOGS[name]}", *(pairs.get(n, "") for n in SHOWN_SIZES), *spread])
    print("\nNCCL's allreduce in µs, modelled / measured, and the error from 8 KiB up")
    print_table(["log", "GPUs", *map(format_size, SHOWN_SIZES), "median", "worst"], rows)


def published() -> None:
    """NVIDIA's guide gives no batch size, so a range of them is shown."""
    print(
        "\nLlama-3-70B with 8-bit weights on 4 × H100, modelled: user buffers against the fastest other strategy"
    )
    rows = []
    for batch in (1, 16, 64):
        estimate = cv.estimate_inference(MODEL, ranks=4, batch=batch, weight_bits=8)
        changes = [
            phase["user_buffers"].seconds
            / min(phase[name].seconds for name in phase if name != "user_buffers")
            - 1
            for phase in (estimate.prefill, estimate.decode)
        ]
        rows.append([f"batch {batch}", *(f"{change:+.1%}" for change in changes)])
    rows.append(["NVIDIA's measurement", f"{82.3 / 97.1 - 1:+.1%}", f"{12.70 / 12.55 - 1:+.1%}"])
    print_table(["", "first token", "each further token"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (strategies, crossover, logs, published)}
    for name in sys.argv[1:] or parts:
        parts.get(name, lambda: sys.exit(__doc__))()
