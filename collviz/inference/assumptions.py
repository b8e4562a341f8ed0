"""The figures that the GPU model adds to those of the GPUs and the links. Each has its source."""

from typing import NamedTuple

US, GB = 1e-6, 1e9

# Assumed: starting one kernel inside a CUDA graph, and the share of the memory's peak that a kernel reaches.
LAUNCH = 2 * US
MEMORY_SHARE = 0.8
# Assumed: QKV, rotation and cache write, attention, output, gate and up, activation, down.
KERNELS_PER_LAYER = 7
# An allreduce reaches this share of a plain copy between peers: 366 of 396 GB/s (stas00/ml-engineering).
LINK_SHARE = 0.92
# Multicast reaches this share of that in turn, in NCCL's tuning model for Hopper.
MULTICAST_SHARE = 0.85
ACTIVATION_BYTES = 2


class Protocol(NamedTuple):
    """One column of NCCL's tuning model (src/graph/tuning.cc, 2.30). Pairs are for the ring and the tree."""

    name: str
    base: tuple[float, float]  # µs
    nvlink_hop: tuple[float, float]
    pcie_hop: tuple[float, float]
    network_hop: tuple[float, float]
    payload: tuple[float, float]  # the share of the bandwidth that is left for data


LL = Protocol("LL", (6.6, 6.8), (0.6, 0.6), (1.0, 1.0), (2.7, 5.0), (0.5, 0.92 / 3.8))
LL128 = Protocol("LL128", (14.0, 14.0), (1.9, 1.25), (2.5, 1.9), (4.0, 8.5), (0.92, 0.92 * 120 / 128))
SIMPLE = Protocol("Simple", (8.4, 8.4), (3.4, 4.0), (5.7, 4.0), (14.0, 14.0), (1.0, 0.92))
# From the same file: LL's cap on bus bandwidth by SM, and the latency of NVLS.
LL_CAP = {80: 87.7 * GB, 90: 141 * GB, 100: 282 * GB}
NVLS_LATENCY = 25 * US

# TensorRT-LLM: the workspace of its one-shot and two-shot kernels, on two ranks and on more.
WORKSPACE_OF_TWO, WORKSPACE = 16_000_000, 8_000_000
# TensorRT-LLM: user buffers take their own one-shot form up to this many elements × ranks.
UB_ONE_SHOT_ELEMENTS = 131_072

SUMMARY = (
    f"Assumed: 16-bit activations and KV cache, kernels that reach {MEMORY_SHARE:.0%} of the memory's bandwidth "
    f"and take {LAUNCH / US:g} µs to launch, and no overlap of allreduce with other work."
)
