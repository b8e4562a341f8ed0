"""The inference strategies measured side by side, and the GPU model against rules and measurements from elsewhere.

./run python benchmarks/inference.py [strategies] [crossover] [published]
"""

import math
import sys

import collviz as cv
from collviz.basics.units import format_size, format_time
from collviz.cli.output import print_table

MODEL = "llama-3-70b"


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
        vllm, tensorrt = (
            cv.estimate_inference(MODEL, ranks=ranks, engine=e).crossover for e in ("vllm", "tensorrt-llm")
        )
        sizes = vllm.modelled, vllm.vllm, tensorrt.modelled, tensorrt.tensorrt_llm
        rows.append([ranks, *("always" if n == math.inf else format_size(n) for n in sizes)])
    print_table(["H100s", "vLLM, modelled", "its rule", "TensorRT-LLM, modelled", "its rule"], rows)


def published() -> None:
    """NVIDIA's guide gives no batch size, so a range of them is shown."""
    print("\nLlama-3-70B with 8-bit weights on 4 × H100, modelled: user buffers against NCCL, and one-shot")
    rows = []
    for batch in (1, 16):
        estimate = cv.estimate_inference(MODEL, ranks=4, batch=batch, weight_bits=8, engine="tensorrt-llm")
        changes = [
            phase["user_buffers"].seconds / phase[rival].seconds - 1
            for phase, rival in [(estimate.prefill, "ring"), (estimate.decode, "one_shot")]
        ]
        rows.append([f"batch {batch}", *(f"{change:+.1%}" for change in changes)])
    rows.append(["NVIDIA's measurement", f"{82.3 / 97.1 - 1:+.1%}", f"{12.70 / 12.55 - 1:+.1%}"])
    print_table(["", "first token", "each further token"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (strategies, crossover, published)}
    for name in sys.argv[1:] or parts:
        parts.get(name, lambda: sys.exit(__doc__))()
