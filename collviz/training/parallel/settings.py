"""A planned layout, in the words of each framework that can run it."""

from __future__ import annotations

import json

from collviz.training.parallel.layout import Job


def settings_for(job: Job) -> dict[str, list[str]]:
    """Lines by framework. Megatron shards only the optimiser, and torchtitan shards everything."""
    layout = job.layout
    found = {} if layout.in_pytorch else {"Megatron-LM": _megatron(job)}
    if layout.zero == 3:
        found["torchtitan 0.4"] = _torchtitan(job)
    if job.shards == job.ranks and not job.model.experts:
        found["DeepSpeed"] = _deepspeed(job)
    return found


def _megatron(job: Job) -> list[str]:
    layout, (layers, uneven) = job.layout, divmod(job.model.layers, job.chunks)
    modules = " ".join(["core_attn", *["moe" if job.model.experts else "mlp"] * job.model.gated])
    stages = "|".join(f"t*{len(job.layers_in(chunk))}" for chunk in range(job.chunks))
    lines = [
        f"--tensor-model-parallel-size {layout.tensor}" + " --sequence-parallel" * layout.sequence_parallel,
        "--tp-comm-overlap" * (layout.overlap == "all" and layout.sequence_parallel),
        f"--pipeline-model-parallel-size {layout.pipeline}",
        f"--num-layers-per-virtual-pipeline-stage {layers}" * (layout.virtual_stages > 1 and not uneven),
        f'--pipeline-model-parallel-layout "E{stages},L"' * bool(uneven),
        f"--expert-model-parallel-size {layout.expert} --expert-tensor-parallel-size 1" * (layout.expert > 1),
        f"--micro-batch-size {layout.micro_batch} --global-batch-size {job.global_batch} --seq-length {job.sequence}",
        "--bf16 --grad-reduce-in-bf16 --overlap-grad-reduce"
        + " --use-distributed-optimizer --overlap-param-gather" * layout.zero,
        "--recompute-granularity full --recompute-method uniform --recompute-num-layers 1"
        * (layout.recompute == "full"),
        f"--recompute-granularity selective --recompute-modules {modules}"
        * (layout.recompute == "selective"),
    ]
    return list(filter(None, lines))


def _torchtitan(job: Job) -> list[str]:
    layout = job.layout
    fields = {
        "parallelism.data_parallel_replicate_degree": job.data // job.shards,
        "parallelism.data_parallel_shard_degree": job.shards,
        "parallelism.tensor_parallel_degree": layout.tensor,
        "parallelism.expert_parallel_degree": layout.expert,
        "training.max_context_length": job.sequence,
        "training.num_tokens_per_microbatch_per_dp_rank": job.tokens,
        "training.num_tokens_per_train_step": job.global_batch * job.sequence,
        "training.mixed_precision_reduce": "bfloat16",
    }
    return [*(f"{name} = {json.dumps(value)}" for name, value in fields.items()), _checkpointing(job)]


def _deepspeed(job: Job) -> list[str]:
    config = {
        "train_batch_size": job.global_batch,
        "train_micro_batch_size_per_gpu": job.layout.micro_batch,
        "bf16": {"enabled": True},
        "zero_optimization": {"stage": job.layout.zero, "overlap_comm": True},
    }
    return [json.dumps(config), _checkpointing(job)]


def _checkpointing(job: Job) -> str:
    return f"# Activation checkpointing: {job.recomputation()}"
