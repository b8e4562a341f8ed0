"""Published times of single allreduces on eight GPUs, to draw over the model's curves. The model never reads them."""

from __future__ import annotations

from typing import NamedTuple

KIB = 1024
RANKS = 8
# Both sources time rows of this many bytes, or one shorter row.
ROW_BYTES = 8192


class Published(NamedTuple):
    """`microseconds` has each strategy's times by the bytes of the message."""

    source: str
    normed: bool  # whether the times include the residual add and the norm
    microseconds: dict[str, dict[int, float]]


def _forced(**times: list[float | None]) -> Published:
    sizes = [256, 2560, 24_576, 253_952, 2_555_904, 25_600_000]
    table = {name: {n: t for n, t in zip(sizes, row, strict=True) if t} for name, row in times.items()}
    source = "NVIDIA/TensorRT-LLM, pull request 12887. It leaves out user buffers' copy in and final step."
    return Published(source, True, table)


def _chosen(version: str, one_shot: dict[int, float], two_shot: dict[int, float]) -> Published:
    """Sizes are KiB."""
    shots = {"one_shot": one_shot, "two_shot": two_shot}
    table = {name: {size * KIB: time for size, time in times.items()} for name, times in shots.items()}
    source = (
        f"NVIDIA's ai-dynamo/aiconfigurator, with {version}. The kernel is inferred from the engine's rule."
    )
    return Published(source, False, table)


# By GPU and engine.
PUBLISHED = {
    ("h200", "tensorrt-llm"): _forced(
        nccl=[18.08, 18.8, 23.86, 27.71, 47.4, 201.48],
        symmetric=[7.5, 7.69, 9.17, 13.46, 24.62, 152.62],
        one_shot=[3.26, 4.04, 5.62, 11.42, 68.14, 636.27],
        two_shot=[None, None, None, 60.88, 46.62, 224.0],
        user_buffers=[3.63, 3.61, 4.59, 6.34, 14.83, 88.24],
    ),
    ("h100", "tensorrt-llm"): _chosen(
        "TensorRT-LLM 1.3.0rc20",
        {1: 3.17, 8: 3.54, 32: 3.84, 128: 6.2, 256: 10.17},
        {2048: 35.49, 4096: 51.9},
    ),
    ("b200", "tensorrt-llm"): _chosen(
        "TensorRT-LLM 1.3.0rc20",
        {1: 5.38, 8: 5.64, 32: 6.09, 128: 6.34, 256: 7.93},
        {2048: 30.38, 4096: 39.42},
    ),
    ("a100", "vllm"): _chosen(
        "vLLM 0.14.0", {1: 5.78, 8: 6.32, 32: 6.91, 128: 11.35}, {256: 17.13, 1024: 21.71, 4096: 45.37}
    ),
    ("h100", "vllm"): _chosen(
        "vLLM 0.14.0", {1: 4.55, 8: 4.94, 32: 5.44, 128: 7.72}, {256: 14.71, 1024: 17.26, 4096: 34.49}
    ),
    ("b200", "vllm"): _chosen(
        "vLLM 0.24.0", {1: 8.22, 8: 7.82, 32: 8.22, 128: 9.36}, {256: 25.8, 512: 26.15}
    ),
}
