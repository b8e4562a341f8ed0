"""What one rank spends on a layer, on the head and on the optimiser, with the collectives that it must wait for."""

from __future__ import annotations

from typing import NamedTuple

from collviz.models import kernels
from collviz.models.kernels import ACTIVATION_BYTES, Kernel, attention, counted, memory_pass, product
from collviz.models.splitting import kv_heads_each
from collviz.training.parallel.groups import Group
from collviz.training.parallel.layout import Job
from collviz.training.parallel.memory import OPTIMISER_BYTES
from collviz.training.parallel.weights import WEIGHT_BYTES, layer_weights, stage_weights

# Unfused, a score is written, read and written by softmax and by dropout, and read. Dropout's mask adds a byte.
_SCORE_TRAFFIC = 6 * ACTIVATION_BYTES + 1


class Calibration(NamedTuple):
    """Real time over modelled time. benchmarks/training.py fits these to published steps."""

    before_hopper: float  # of kernels, fitted on A100s
    from_hopper: float  # of kernels, fitted on H100s
    attention: float  # of fused attention, on top of that
    blocking: float  # of a collective between two kernels, which also waits for the slowest rank


CALIBRATED = Calibration(1.01, 0.98, 1.65, 1.05)


class Work(NamedTuple):
    """Seconds for which a GPU computes, or waits for each kind of communication."""

    compute: float = 0.0
    tensor: float = 0.0
    expert: float = 0.0
    pipeline: float = 0.0


class Costs:
    """The Work of each part of a micro-batch's pass, by "forward" and "backward"."""

    def __init__(self, job: Job, calibration: Calibration) -> None:
        self.job, self._calibration = job, calibration
        self._pace = calibration.from_hopper if job.gpu.sm >= 90 else calibration.before_hopper
        self._activations = ACTIVATION_BYTES * job.tokens * job.model.hidden
        self.layer, self.head, self.send = self._layer(), self._head(), Work(pipeline=self._send())

    def optimiser(self, stage: int) -> float:
        """Adam reads the gradient, reads and writes its state, and writes the weight."""
        own = sum(held.own for held in stage_weights(self.job, stage))
        return self._seconds(memory_pass(own * 2 * (WEIGHT_BYTES + OPTIMISER_BYTES)))

    def _layer(self) -> dict[str, Work]:
        job, layout = self.job, self.job.layout
        products, others, gating = self._products()
        core = self._attention()
        forward = products + others + core
        # Backward has two products for each of forward's. A fused kernel also makes the scores again.
        backward = 2 * forward + core * job.fused_attention / 2 + self._accumulation()
        backward += {"none": 0, "selective": core + gating, "full": forward}[layout.recompute]

        tensor, group = 0.0, Group(layout.tensor)
        for collective in ["allgather", "reduce_scatter"] if layout.sequence_parallel else ["allreduce"]:
            # Experts that are spread whole need none around the MLP.
            tensor += (1 if layout.expert > 1 else 2) * self._wait(group, collective, self._activations)
        if layout.overlap == "all":
            # Assumed: cut into one piece for each rank, all but the first hide behind the products.
            tensor = max(tensor / layout.tensor, tensor - products)
        routed = self._activations * job.model.top_k / layout.tensor
        expert = 2 * self._wait(Group(layout.expert), "alltoall", routed)
        again = 1 + (layout.recompute == "full")
        return {
            "forward": Work(forward, tensor, expert),
            "backward": Work(backward, again * tensor, again * expert),
        }

    def _products(self) -> tuple[float, float, float]:
        """Forward's seconds: of the products; of the norms, activations and sums; and of what follows an MLP's gate."""
        job, model, tensor = self.job, self.job.model, self.job.layout.tensor
        queries, keys = model.heads * model.head_size / tensor, kv_heads_each(model, tensor) * model.head_size
        split = 1 if job.layout.expert > 1 else tensor
        local, units = max(1, model.experts // job.layout.expert), model.intermediate / split
        rows, widened = job.tokens * model.top_k * split / tensor, (1 + model.gated) * units
        products = [
            product(job.tokens, model.hidden, queries + 2 * keys),
            product(job.tokens, queries, model.hidden),
            product(rows / local, model.hidden, widened).repeated(local),
            product(rows / local, units, model.hidden).repeated(local),
        ]
        outputs = job.tokens * (queries + 2 * keys + 2 * model.hidden / job.sequence_split)
        outputs += rows * (widened + model.hidden * bool(model.experts))
        gating = self._seconds(products[2], *counted(0, rows * widened)) / 2 * model.gated
        return self._seconds(*products), self._seconds(*counted(0, outputs)), gating

    def _attention(self) -> float:
        job, model, tensor = self.job, self.job.model, self.job.layout.tensor
        heads, length = model.heads / tensor, job.sequence
        if not job.fused_attention:
            scores = job.tokens * length * heads
            return self._seconds(
                Kernel(4 * scores * model.head_size, launches=2), memory_pass(scores * _SCORE_TRAFFIC)
            )
        widths = heads * model.head_size, kv_heads_each(model, tensor) * model.head_size
        whole, windowed = (
            self._seconds(attention(job.layout.micro_batch, length, length, *widths, window))
            for window in (None, model.window)
        )
        return self._calibration.attention * (
            whole + (windowed - whole) * model.windowed_layers / model.layers
        )

    def _accumulation(self) -> float:
        """Adding a layer's gradients to those of earlier micro-batches."""
        if self.job.micro_batches == 1:
            return 0.0
        kept = sum(
            held.own if self.job.layout.zero >= 2 else held.parameters for held in layer_weights(self.job)
        )
        return self._seconds(memory_pass(3 * WEIGHT_BYTES * kept))

    def _head(self) -> dict[str, Work]:
        job, logits = self.job, self.job.model.vocabulary / self.job.layout.tensor
        forward = self._seconds(
            product(job.tokens, job.model.hidden, logits), *counted(0, job.tokens * logits)
        )
        return {"forward": Work(forward), "backward": Work(2 * forward)}

    def _send(self) -> float:
        job, stages = self.job, self.job.layout.pipeline
        if stages == 1:
            return 0.0
        # The slowest boundary sets the pace, and it is between nodes if any is.
        pair = Group(2, max(job.ranks // stages, job.cluster.ranks_per_domain))
        return self._wait(pair, "sendrecv", self._activations / job.sequence_split)

    def _seconds(self, *work: Kernel) -> float:
        return self._pace * kernels.seconds(self.job.gpu, *work)

    def _wait(self, group: Group, collective: str, size: float) -> float:
        return self._calibration.blocking * group.seconds(self.job, collective, size)
