"""What one rank spends on a layer, on the head and on the optimiser, with the collectives that it must wait for."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from collviz.models import kernels
from collviz.models.attending import attention_kernels, attention_matrices
from collviz.models.kernels import (
    ACTIVATION_BYTES,
    Kernel,
    counted,
    memory_pass,
    narrowing,
    product,
)
from collviz.training.parallel.exchanges import exchanges, seconds_of
from collviz.training.parallel.layout import Job
from collviz.training.parallel.memory import OPTIMISER_BYTES
from collviz.training.parallel.weights import WEIGHT_BYTES, layer_weights, stage_weights

# Unfused, a score is written, read and written by softmax and by dropout, and read. Dropout's mask adds a byte.
_SCORE_TRAFFIC = 6 * ACTIVATION_BYTES + 1


class Calibration(NamedTuple):
    """Real time over modelled time. benchmarks/training.py fits these to published steps."""

    before_hopper: float  # of kernels, fitted on A100s
    from_hopper: float  # of kernels, fitted on H100s
    attention: float  # of fused attention that was written for the GPU, on top of that
    ported_attention: float  # of Ampere's attention kernels on a later GPU, as FSDP's published runs had them


CALIBRATED = Calibration(1.0, 0.93, 1.52, 2.39)


class Work(NamedTuple):
    """Seconds for which a GPU computes, or waits for each kind of communication."""

    compute: float = 0.0
    tensor: float = 0.0
    expert: float = 0.0
    pipeline: float = 0.0


class Costs:
    """The Work of each part of a micro-batch's pass, by "forward" and "backward"."""

    def __init__(self, job: Job, calibration: Calibration) -> None:
        self.job = job
        self._pace = calibration.from_hopper if job.gpu.sm >= 90 else calibration.before_hopper
        ported = job.gpu.sm >= 90 and not job.on_transformer_engine
        self._attention_pace = calibration.ported_attention if ported else calibration.attention
        self.layer, self.head, self.send = self._layer(), self._head(), self._waits("forward", "send")
        self.embedding = {direction: self._waits(direction, "embedding") for direction in self.layer}

    def optimiser(self, stage: int) -> float:
        """Adam reads the gradient, reads and writes its state, and writes the weight."""
        own = sum(held.own for held in stage_weights(self.job, stage))
        return self._seconds(memory_pass(own * 2 * (WEIGHT_BYTES + OPTIMISER_BYTES)))

    def _layer(self) -> dict[str, Work]:
        job, layout = self.job, self.job.layout
        products, others, gating, last = self._products()
        core = self._attention()
        forward = products + others + core
        # Backward has two products for each of forward's. A fused kernel also makes the scores again.
        backward = 2 * forward + core * job.fused_attention / 2 + self._accumulation()
        # PyTorch's checkpoint stops before the last product, whose result backward does not need.
        backward += job.recomputed * (forward - last * layout.in_pytorch)
        backward += (1 - job.recomputed) * (core + gating) * (layout.recompute == "selective")
        # FSDP copies weights out of each allgather's buffer, and gradients into the reduce-scatter's.
        sharded = sum(held.parameters for held in layer_weights(job) if held.shards.ranks > 1)
        copy = self._seconds(memory_pass(2 * WEIGHT_BYTES * sharded)) if sharded else 0.0
        forward += copy * job.gathers_every_pass
        backward += copy * (job.gathers_every_pass + job.reduces_every_pass)

        going, returning, again = (
            self._layer_waits(*which)
            for which in [("forward", "layer"), ("backward", "layer"), ("forward", "recomputed")]
        )

        def exposed(seconds: float, can_hide: bool) -> float:
            # Assumed: cut into one piece for each rank, all but the first hide behind the products.
            hides = can_hide and layout.overlap == "all"
            return max(seconds / layout.tensor, seconds - products) if hides else seconds

        # Forward's allreduce has nothing to hide behind. Backward's has the weights' gradients.
        return {
            "forward": Work(forward, exposed(going.tensor, layout.sequence_parallel), going.expert),
            "backward": Work(
                backward,
                exposed(returning.tensor, True)
                + job.recomputed * exposed(again.tensor, layout.sequence_parallel),
                returning.expert + job.recomputed * again.expert,
            ),
        }

    def _products(self) -> tuple[float, float, float, float]:
        """Forward's seconds: the products; the norms, activations and sums; an MLP's gate; and the last product."""
        job, model, tensor = self.job, self.job.model, self.job.layout.tensor
        *into, out = attention_matrices(model, tensor)
        products = sum(self._product(1, job.tokens, *matrix) for matrix in [*into, out])
        outputs = job.tokens * (sum(width for _, width in into) + 2 * model.hidden / job.sequence_split)
        sparse, split = model.expert_layers / model.layers, 1 if job.layout.expert > 1 else tensor
        routed = job.tokens * model.top_k * split / tensor
        outputs += sparse * routed * model.hidden
        gating = last = 0.0
        # The average layer has a share of each: the dense MLP, the shared experts, and this rank's routed experts.
        for share, local, rows, units in [
            (1 - sparse, 1, job.tokens, model.mlp_width(experts=False) / tensor),
            (sparse, 1, job.tokens, model.shared_intermediate / tensor),
            (sparse, model.experts // job.layout.expert, routed, model.intermediate / split),
        ]:
            if share and units:
                widened = (1 + model.gated) * units
                up = self._product(local, rows / local, model.hidden, widened)
                down = self._product(local, rows / local, units, model.hidden)
                products, last = products + share * (up + down), last + share * down
                outputs += share * rows * widened
                gating += share * (up + self._seconds(*counted(0, rows * widened))) / 2 * model.gated
        return products, self._seconds(*counted(0, outputs)), gating, last

    def _product(self, times: float, rows: float, inputs: float, outputs: float) -> float:
        bits = self.job.arithmetic_bits
        work = [product(rows, inputs, outputs, bits, bits), narrowing(rows, inputs, bits)]
        return self._seconds(*(kernel.repeated(times) for kernel in work))

    def _attention(self) -> float:
        job, model, tensor = self.job, self.job.model, self.job.layout.tensor
        heads, length = model.heads / tensor, job.sequence
        if not job.fused_attention:
            scores = job.tokens * length * heads
            return self._seconds(
                Kernel(4 * scores * model.head_size, launches=2), memory_pass(scores * _SCORE_TRAFFIC)
            )
        layers = attention_kernels(model, tensor, job.layout.micro_batch, length, length)
        return self._attention_pace * self._seconds(*layers) / model.layers

    def _accumulation(self) -> float:
        """Adding a layer's gradients to those of earlier micro-batches. Transformer Engine does it in its products."""
        if self.job.micro_batches == 1 or self.job.on_transformer_engine:
            return 0.0
        kept = sum(
            held.own if self.job.reduces_every_pass else held.parameters for held in layer_weights(self.job)
        )
        return self._seconds(memory_pass(3 * WEIGHT_BYTES * kept))

    def _head(self) -> dict[str, Work]:
        job, logits = self.job, self.job.model.vocabulary / self.job.layout.tensor
        forward = self._seconds(
            product(job.tokens, job.model.hidden, logits), *counted(0, job.tokens * logits)
        )
        return {
            "forward": self._waits("forward", "head", forward),
            "backward": self._waits("backward", "head", 2 * forward),
        }

    def _layer_waits(self, direction: str, part: str) -> Work:
        """Of the average layer. A mixture's dense layers send nothing to experts."""
        job, sparse = self.job, self._waits(direction, part)
        if not (share := len(job.model.dense_layers) / job.model.layers):
            return sparse
        dense = seconds_of(
            job, exchanges(replace(job, layout=job.layout._replace(expert=1)), direction, part), "tensor"
        )
        return Work(tensor=share * dense + (1 - share) * sparse.tensor, expert=(1 - share) * sparse.expert)

    def _waits(self, direction: str, part: str, compute: float = 0.0) -> Work:
        found = exchanges(self.job, direction, part)
        return Work(compute, *(seconds_of(self.job, found, kind) for kind in Work._fields[1:]))

    def _seconds(self, *work: Kernel) -> float:
        return self._pace * kernels.seconds(self.job.gpu, *work)
